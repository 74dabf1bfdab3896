"""Join the classes of imported files with a project's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.io.outlines.reading.drawing import Category, Drawing
from napari_egsis.project.classes import Class, merged, usual_class
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.classes import class_ids

_MOST_CLASSES = 2**16
"""A file's numbers of classes are kept below this, and replaced from here on."""


@dataclass(frozen=True)
class FileClasses:
    """The classes of the files, and the id of the one for shapes without a class."""

    theirs: Mapping[str, Class]
    kind: int | None

    def merged_into(self, project: Snapshot) -> tuple[tuple[Class, ...], dict[str, int]]:
        """The project's classes with the new ones, and the id for each name in the files."""
        ids = {"": self.kind} if self.kind else {}
        used = set(ids.values()).union(*map(class_ids, project.annotations))
        classes, moves = merged(project.definitions.classes, self.theirs.values(), used)
        return classes, ids | {name: moves.get(one.id, one.id) for name, one in self.theirs.items()}


def classes_in(drawings: Sequence[Drawing], project: Snapshot, kind: int) -> FileClasses:
    """A class gets the id that makes an export give it the file's number again."""
    categories: dict[str, Category] = {}
    for own in {id(one.categories): one.categories for one in drawings}.values():
        categories = own | categories
    background, theirs = project.class_names()[BACKGROUND], dict[str, Class]()
    free = {
        one.number + BACKGROUND for one in categories.values() if 0 < one.number < _MOST_CLASSES
    }
    further = count(max(free, default=BACKGROUND) + 1)
    for name, category in sorted(categories.items(), key=lambda pair: (pair[1].number, pair[0])):
        label = category.number + BACKGROUND
        usual = usual_class(label if label in free else next(further))
        free.discard(label)
        own_name = f"{name} (imported)" if name == background else name
        theirs[name] = Class(usual.id, own_name, category.color or usual.color)
    unclassed = any(not shape.class_name for one in drawings for shape in one.shapes)
    return FileClasses(theirs, kind if unclassed else None)
