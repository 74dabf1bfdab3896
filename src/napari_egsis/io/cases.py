"""A case is one image with its seeds and ground truths. Describe its files, and load them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.seeded.evidence.box_outlines import filled
from napari_egsis.engine.seeds import BACKGROUND, whole_numbers, without_erased
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.checksums import file_checksum, is_untouched
from napari_egsis.io.folders.parts import Parts, image_files
from napari_egsis.io.labels import open_image, open_labels
from napari_egsis.io.painted_on import check_painted_on
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import (
    align_labels,
    region_of_labels,
    with_axes_from_labels,
    with_dock_choices,
)
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.trimaps import Encoding, open_seeds, open_truth

NO_OVERRIDES = Overrides()


@dataclass(frozen=True)
class Case:
    name: str
    image: Path | None
    seeds: Path | None
    truths: tuple[Path, ...] = ()
    encoding: Encoding = "auto"
    box: bool = False
    """Whether the seeds file marks a box."""
    problem: str = ""
    """Why the case cannot be run, if listing its files already shows that."""
    instances: tuple[Path, ...] = ()
    """The file with the true objects. There are several only if their names clash."""
    parts: Parts | None = None
    """The image's files, if it was grouped from several by their names."""

    @property
    def key(self) -> str:
        """An id that is unique in the data set, and differs for each folder of seeds."""
        return f"{self.seeds.parent.name if self.seeds else ''}/{self.name}"

    def input_files(self) -> list[Path]:
        """All the files of the image and of the seeds."""
        files = (self.image, self.parts), (self.seeds, None)
        return [one for path, parts in files if path for one in image_files(path, parts)]

    def checksums(self) -> list[str]:
        return [file_checksum(path) for path in self.input_files()]


@dataclass(frozen=True)
class Inputs:
    """A loaded case. Its arrays have those axes of (T, Z, Y, X) that are longer than one."""

    image: Array
    channel_axis: int | None
    seeds: Array
    box: Array | None
    source: Source
    """The part of the image that the seeds cover, with its axes in the file's order."""
    frames: int = 0
    """How many leading axes index planes or volumes that are segmented separately."""
    assumptions: tuple[str, ...] = ()
    """Notes on what had to be assumed about the files, where that changes the result."""
    dock_settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that the dock had when it saved the seeds."""

    @property
    def spacing(self) -> tuple[float, ...]:
        return frame_spacing(self.source, self.frames)


@dataclass(frozen=True)
class GroundTruth:
    labels: Array
    background: int | None = None
    """The background's label, if the file's record gives it."""


def open_case_image(
    path: Path,
    labels: Source | None,
    overrides: Overrides,
    parts: Parts | None = None,
    inform: Callable[[Source], Source] = lambda image: image,
) -> Source:
    """Open an image. Its axes and pixel size come from `overrides`, else its file, else `labels`.

    `inform` may name axes that are still unknown. Seeds painted on another image are refused.
    """
    image = replace(open_image(path, overrides.series, parts), drawn=overrides.masks)
    with reading(path, "an image"):
        image = overrides.name_axes(image)
        if overrides.axes is None and overrides.channel_axis is None:
            image = with_axes_from_labels(image, labels)
            image = inform(with_dock_choices(image, labels) if labels else image)
        image = overrides.size_pixels(image)
    if labels:
        check_painted_on(labels, image)
    return image


def count_frame_axes(image: Source, stack: str | None) -> int:
    """Count the leading axes that index frames: T, and Z if `stack` takes planes one by one."""
    names = image.without_channels().arranged().names
    return len(names) - 2 if stack in ("each plane", "present plane") else int("T" in names)


def frame_spacing(image: Source, frames: int) -> tuple[float, ...]:
    space = image.without_channels().arranged()
    return space.geometry.spacing[frames - len(space.shape) :]


def load_inputs(case: Case, overrides: Overrides = NO_OVERRIDES) -> Inputs:
    """Load a case's image and seeds. The ground truth is not read."""
    if case.problem or case.image is None or case.seeds is None:
        raise InputError(case.problem or f"It has no {'seeds' if case.image else 'image'} file.")
    painted = open_seeds(case.seeds, case.encoding, overrides.series)
    if painted.record.get("role") == "objects":
        raise InputError(
            f"{case.seeds.name} has an id per object, where seeds need class ids. Paint 1 on the "
            "background and 2 on the objects."
        )
    source = region_of_labels(open_case_image(case.image, painted, overrides, case.parts), painted)
    source.check_size()
    seeds = align_labels(painted, source, case.seeds.name, case.image.name, strokes=True)
    image, frames = source.arranged(), count_frame_axes(source, painted.record.get("stack"))
    if case.box and BACKGROUND not in seeds:
        seeds = _around_outlines(seeds, frames)
    return Inputs(
        image=image.read(),
        channel_axis=image.channel_axis,
        seeds=seeds,
        box=seeds != BACKGROUND if case.box or painted.record.get("box") else None,
        source=source,
        frames=frames,
        assumptions=_assumptions(source.squeezed(), painted, frames),
        dock_settings=painted.record.get("settings") or {},
    )


def _around_outlines(seeds: Array, frames: int) -> Array:
    """In each frame whose seeds are a closed outline, replace it by background outside it."""
    seeds = seeds.copy()
    for own in (seeds[place] for place in np.ndindex(seeds.shape[:frames])):
        if (inside := filled(own > 0)).sum() > np.count_nonzero(own):
            own[...] = ~inside * BACKGROUND
    return seeds


def assumed_axes(image: Source) -> list[str]:
    """The reader's assumptions, and a note if the file does not name its axes."""
    note = f"The file leaves its axes open, and they were taken as {image.names}."
    notes = [] if image.geometry.stated else [f"{note} If that is wrong, give --axes."]
    return [*image.assumptions, *notes]


def assumed_spacing(image: Source, frames: int) -> list[str]:
    geometry, space = image.geometry, "ZYX"[frames - len(image.without_channels().shape) :]
    lacking = [name for name in space if not geometry[name].step]
    if lacking and ("Z" in space or len(lacking) < len(space)):
        return [
            f"The file gives no pixel size along {', '.join(lacking)}, so it was taken as "
            f"{geometry.pixel_size()}. If that is wrong, give --spacing."
        ]
    return []


def _assumptions(image: Source, painted: Source, frames: int) -> tuple[str, ...]:
    notes, frame_shape = assumed_axes(image), image.without_channels().arranged().shape[1:]
    if "C" in image.names and painted.squeezed().shape == image.shape:
        notes.append(
            f"The image's axes are {image.names}, so the seeds on its {image.length('C')} channels "
            "were joined. If those are slices or frames, give --axes."
        )
    if image.length("T") > 1 and painted.squeezed().shape == frame_shape:
        notes.append(
            "The seeds have no time axis, so they mark the same pixels on every frame. To follow "
            "objects that move, give seeds with all the frames, and mark one of them."
        )
    if unsaved := painted.record.get("unsaved"):
        notes.append(f"The dock also used {' and '.join(unsaved)}, which the seeds' file lacks.")
    return (*notes, *assumed_spacing(image, frames))


def load_truths(case: Case, image: Source, series: str | None = None) -> list[GroundTruth]:
    return [_load_truth(case, path, image, series) for path in case.truths]


def load_instances(case: Case, image: Source, series: str | None = None) -> Array:
    """The true objects: 0 for the background, and an id for each."""
    if not case.instances:
        raise InputError("It has no file in the folder instances.")
    if len(case.instances) > 1:
        names = " and ".join(path.name for path in case.instances)
        raise InputError(f"In instances, {names} have the same name. Rename or remove one.")
    return _load_truth(case, case.instances[0], image, series).labels


def _load_truth(case: Case, path: Path, image: Source, series: str | None) -> GroundTruth:
    name, objects = f"{path.parent.name}/{path.name}", path in case.instances
    stored = open_labels(path, series, indices=True) if objects else open_truth(path, series)
    if is_untouched(stored) and stored.record["sha256"] == case.checksums():
        raise InputError(
            f"{name} is this case's own result, so it cannot be its truth. Move it away or, "
            "to accept it, save it anew from napari."
        )
    labels, role = (
        np.asarray(align_labels(stored, image, name, "the image")),
        stored.record.get("role"),
    )
    if objects:
        remedy = "Give 0 for the background, and an id per object."
        if role in ("result", "seeds"):
            raise InputError(f"{name} was saved as class ids. {remedy}")
        if role not in ("objects", "kept"):
            refuse_classes(labels, name)
        return GroundTruth(whole_numbers(labels, name, remedy), 0)
    if role == "objects":
        return GroundTruth((labels > 0).astype(np.uint8), 0)
    labels = without_erased(labels) if role == "result" else labels
    return GroundTruth(labels, {"kept": 0, "seeds": BACKGROUND}.get(role or ""))
