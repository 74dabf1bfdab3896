"""All that the tables of a project's images share, as a value that can go to a worker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.project.document import Definitions, Snapshot
from napari_egsis.project.edits.definitions import set_class_of
from napari_egsis.workflows.analysis.phenotypes import Examples, Phenotypes
from napari_egsis.workflows.steps.tiled import TiledStep

TOO_FEW_EXAMPLES = (
    "To classify the other objects, set the class of examples of at least two classes."
)


@dataclass(frozen=True)
class Analysis:
    definitions: Definitions
    class_names: Mapping[int, str]
    listed: Mapping[str, tuple[int, ...]]
    """The classes that each set can have, which are counted also where they are absent."""
    same_ids: frozenset[str]
    """The sets whose objects have the ids of their parents."""
    phenotypes: Mapping[str, Phenotypes]

    @classmethod
    def of(
        cls,
        project: Snapshot,
        names: Iterable[str],
        progress: Progress,
        examples: Examples | None = None,
    ) -> Self:
        """The analysis of the sets `names`. Phenotypes are learned here."""
        definitions, examples, names = project.definitions, examples or Examples(), list(names)
        tick = partial(progress, "Learning the phenotypes", 0.0)
        fits = {n: examples.fit(project, n, tick) for n in names if definitions.of(n).phenotypes}
        listed = {name: tuple(listed_classes(project, name)) for name in names}
        return cls(
            definitions,
            project.class_names(set[int]().union(*listed.values())),
            listed,
            frozenset(n for n in names if any(x.step.keeps_ids for x in project.sharing(n))),
            {name: fit for name, fit in fits.items() if fit},
        )

    def covers(self, name: str) -> bool:
        return is_analysed(self.definitions, name)

    def inside(self, name: str) -> int | None:
        return None if name in self.same_ids else self.definitions.of(name).inside

    def follows_parent(self, name: str) -> bool:
        """Whether a set's objects are made from their parents, or sought only inside them."""
        return name in self.same_ids or self.inside(name) is not None

    def leaves_out(self, name: str) -> bool:
        """Whether some of a set's objects may not count."""
        options = self.definitions.of(name)
        follows = options.parent and self.follows_parent(name) and self.leaves_out(options.parent)
        return bool(options.filters or self.inside(name) is not None or follows)

    def neighbours(self, name: str) -> list[str]:
        """The sets that give columns to a set's table."""
        return list(
            filter(None, [self.definitions.of(name).parent, *self.definitions.children(name)])
        )

    def classes_of(self, name: str) -> dict[int, str]:
        return {label: self.class_names[label] for label in self.listed.get(name, ())}

    def notes(self, name: str) -> list[str]:
        untaught = self.definitions.of(name).phenotypes and name not in self.phenotypes
        return [TOO_FEW_EXAMPLES] * untaught


def is_analysed(definitions: Definitions, name: str) -> bool:
    """Whether a set's table has more than its own measurements."""
    options = definitions.of(name)
    return bool(
        options.parent or options.classifies or options.ratios or definitions.children(name)
    )


def listed_classes(project: Snapshot, name: str) -> dict[int, str]:
    """The name of each class that a set's objects can have on any image."""
    work, options = project.in_set(name), project.definitions.of(name)
    ids = {label for one in work for label in one.objects.examples.values()}
    if not (options.phenotypes and len(ids) > 1):
        ids |= {row.class_id for one in work for row in one.objects.rows.values()}
        for own in project.sharing(name)[:1]:
            tiled = issubclass(own.step, TiledStep)
            ids |= (
                {set_class_of(project.definitions.classes, name)}
                if tiled
                else own.step.painted_ids(own, project)
            )
    ids = (ids | {one.class_id for one in options.thresholds}) - {BACKGROUND}
    return {label: text for label, text in project.class_names(ids).items() if label in ids}
