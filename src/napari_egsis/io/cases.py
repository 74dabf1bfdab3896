"""One image with its seeds and references, as paths and as arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.pictures import Stored, read_image
from napari_egsis.io.trimaps import Encoding, read_seeds_file, read_truth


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
    """Why the case cannot be run, if its files show that already."""


@dataclass(frozen=True)
class Inputs:
    image: Array
    channel_axis: int | None
    seeds: Array
    box: Array | None


def load_inputs(case: Case, channel_axis: int | None = None) -> Inputs:
    """What the segmenter may see, which excludes the truth."""
    if case.problem or case.image is None or case.seeds is None:
        raise InputError(case.problem or f"It has no {'seeds' if case.image else 'image'} file.")
    stored, seeds = read_image(case.image), read_seeds_file(case.seeds, case.encoding)
    axis = channels_of(stored, seeds.shape) if channel_axis is None else channel_axis
    if axis is None or -stored.pixels.ndim <= axis < stored.pixels.ndim:
        space = space_of(Stored(stored.pixels, axis))
        check_same_shape(case.seeds.name, seeds.shape, case.image.name, space)
    if not case.box:
        return Inputs(stored.pixels, axis, seeds, None)
    return Inputs(stored.pixels, axis, seeds, seeds != BACKGROUND)


def load_truths(case: Case, shape: tuple[int, ...] | None) -> list[Array]:
    truths = [read_truth(path) for path in case.truths]
    for path, truth in zip(case.truths, truths, strict=True):
        check_same_shape(
            f"{path.parent.name}/{path.name}", truth.shape, "the image", shape or truth.shape
        )
    return truths


def space_of(stored: Stored) -> tuple[int, ...]:
    """The shape without the channels."""
    pixels, axis = stored
    return pixels.shape if axis is None else np.moveaxis(pixels, axis, 0).shape[1:]


def channels_of(stored: Stored, shape: tuple[int, ...] | None) -> int | None:
    """The file's own word on its channels, unless the seeds' `shape` shows otherwise."""
    if shape == stored.pixels.shape:
        return None
    if stored.channel_axis is None and shape == stored.pixels.shape[:-1]:
        return len(shape)
    return stored.channel_axis
