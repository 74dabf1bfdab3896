"""The objects of all a project's images, for one table, and what its reader has to know."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from napari_egsis.errors import InputError
from napari_egsis.plugin.objects.caveats import wants_a_run
from napari_egsis.plugin.objects.subject import Subject
from napari_egsis.plugin.objects.subjects import of_annotation
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Project
from napari_egsis.project.teaching import teachers

_NAMED = 5


@dataclass(frozen=True)
class Gathering:
    subjects: list[Subject]
    cover: str
    """Which images it has, and which it lacks."""

    @classmethod
    def of(cls, project: Project, further: Callable[[Annotation], Sequence[Any]]) -> Self:
        """`further` gives the layers that are measured with an annotation's own."""
        annotations = [one for one in project.annotations if one.has_objects]
        if not annotations:
            raise InputError("No image of the project has objects yet.")
        found, counts, taught = [], Counter[str](), teachers(project.annotations)
        for one in annotations:
            subject = of_annotation(one, further(one), taught, project.folder)
            name = subject.name
            while counts[name]:
                counts[subject.name] += 1
                name = f"{subject.name} ({counts[subject.name]})"
            counts[name] += 1
            found.append(replace(subject, name=name))
        count = len({one.image for one in annotations})
        cover = f"They are of {count} image{'s' * (count > 1)}"
        cover += ", or of the regions worked on" * any(one.is_region for one in annotations)
        said = f"{cover}.", *_left_out(project), _on_settings(found, annotations)
        return cls(found, " ".join(filter(None, said)))

    def remark(self) -> str:
        """It reads all their strokes, so it is for a worker."""
        names: dict[str, list[str]] = {}
        for subject in self.subjects:
            for caveat in subject.caveats():
                names.setdefault(caveat, []).append(subject.name)
        lines = [self.cover, *(f"{named(own)}: {caveat}" for caveat, own in names.items())]
        if wants_a_run(names):
            lines.append("Go to each of these, press Segment, and save again.")
        return "\n".join(lines)


def named(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(f"'{name}'" for name in names[:_NAMED]) + f" and {more} more" * (more > 0)


def _left_out(project: Project) -> list[str]:
    said, folder, annotations = [], project.folder, project.annotations
    if empty := [one for one in annotations if not one.has_objects]:
        names = [one.image.name + " (a region)" * one.is_region for one in empty]
        said.append(
            f"Left out, for lack of objects: {named(names)}. Go there, and find or keep some."
        )
    known = {folder.input_of(one.image) for one in annotations} if folder else set()
    if unseen := [one.name for one in (folder.inputs if folder else ()) if one not in known]:
        said.append(f"Left out of the folder: {named(unseen)}. 'Apply to all' covers those too.")
    return said


def _on_settings(subjects: Sequence[Subject], annotations: Sequence[Annotation]) -> str:
    """Outside the job "classify", each image has its own."""
    ways = {
        subject.name: (one.job, one.settings)
        for subject, one in zip(subjects, annotations, strict=True)
        if one.result.objects
    }
    first = next(iter(ways), "")
    others = [name for name, way in ways.items() if way != ways[first]]
    said = f"The job or the settings of {named(others)} differ from those of '{first}'."
    return f"{said} To compare them, make those equal." * bool(others)
