"""The objects of all a project's images, for one table, and what its reader has to know."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.caveats import wants_a_run
from napari_egsis.workflows.exports.measurement import Measurement

_NAMED = 5


@dataclass(frozen=True)
class ProjectTable:
    measurements: list[Measurement]
    cover: str
    """A text that says which images the table covers, and which it lacks."""

    @classmethod
    def of(
        cls,
        project: Snapshot,
        set_name: str,
        further: Callable[[Annotation], Sequence[Channels]] = lambda _: (),
    ) -> Self:
        """Gather one set's objects. `further` gives more channels to measure on an image."""
        others = training_only(project, set_name)
        annotations = [a for a in project.in_set(set_name) if a.objects and not a.image.only_trains]
        if not annotations:
            raise InputError(" ".join(["No image of the project has objects yet.", *others]))
        found, counts = [], Counter[str]()
        for one in annotations:
            measurement = Measurement.of(one, project, further(one))
            found.append(replace(measurement, name=unique_name(measurement.name, counts)))
        count = len({one.image for one in annotations})
        cover = f"They are of {count} image{'s' * (count > 1)}"
        cover += ", or of the regions worked on" * any(one.place[1] for one in annotations)
        said = f"{cover}.", *others, *_left_out(project, set_name)
        return cls(found, " ".join([*said, _on_settings(found, annotations)]).strip())

    def remark(self) -> str:
        """What the table covers, and each image's caveats. Finding those may take a while."""
        names: dict[str, list[str]] = {}
        for measurement in self.measurements:
            for caveat in measurement.caveats():
                names.setdefault(caveat, []).append(measurement.name)
        lines = [self.cover, *(f"{named(own)}: {caveat}" for caveat, own in names.items())]
        if wants_a_run(names):
            lines.append("Go to each of these, press Segment, and save again.")
        return "\n".join(lines)


def unique_name(name: str, counts: Counter[str]) -> str:
    """`name`, with a number after it if `counts` has seen it in any case."""
    unique = name
    while counts[unique.casefold()]:
        counts[name.casefold()] += 1
        unique = f"{name} ({counts[name.casefold()]})"
    counts[unique.casefold()] += 1
    return unique


def named(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(f"'{name}'" for name in names[:_NAMED]) + f" and {more} more" * (more > 0)


def training_only(project: Snapshot, set_name: str) -> list[str]:
    """Name the images that only train the classifier, with their folder: plates share names."""
    images = dict.fromkeys(one.image for one in project.in_set(set_name) if one.image.only_trains)
    names = [f"{x.pixels.path.parent.name}/{x.name}" if x.pixels.path else x.name for x in images]
    return [f"Left out, since another folder was opened after them: {named(names)}."] * bool(names)


def _left_out(project: Snapshot, set_name: str) -> list[str]:
    annotations = [one for one in project.in_set(set_name) if not one.image.only_trains]
    folder, said = project.folder, []
    if slides := [one.image.name for one in annotations if one.is_region and not one.place[1]]:
        said.append(f"Of {named(slides)}, it has only the part in view. Use 'Apply to all'.")
    if empty := [one for one in annotations if not one.objects]:
        names = [one.image.name + " (a region)" * one.is_region for one in empty]
        said.append(
            f"Left out, for lack of objects: {named(names)}. Go there, and find or keep some."
        )
    known = {folder.input_of(one.image) for one in annotations} if folder else set()
    if unseen := [one.name for one in (folder.inputs if folder else ()) if one not in known]:
        said.append(f"Left out of the folder: {named(unseen)}. 'Apply to all' covers those too.")
    return said + (folder.absence() if folder else [])


def _on_settings(measurements: Sequence[Measurement], annotations: Sequence[Annotation]) -> str:
    """Name the images whose objects were found with another job or other settings."""
    ways = {
        measurement.name: (one.searching.job, one.searching.settings)
        for measurement, one in zip(measurements, annotations, strict=True)
        if one.objects.predicted
    }
    first = next(iter(ways), "")
    others = [name for name, way in ways.items() if way != ways[first]]
    said = f"The job or the settings of {named(others)} differ from those of '{first}'."
    return f"{said} To compare them, make those equal." * bool(others)
