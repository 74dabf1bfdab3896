"""The pixels that a project stores of an image that has no file."""

import math
from collections.abc import Iterable

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.image.layout import MAX_PIXELS, check_size
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.source.image import is_small, lazy
from napari_egsis.project.images import Pixels, ProjectImage, Span


def fits_whole(image: ProjectImage) -> bool:
    pixels = image.pixels
    if pixels.levels is None or pixels.partial:
        return False
    in_memory = (
        isinstance(pixels.levels[0], np.ndarray) and math.prod(image.shapes[0]) <= MAX_PIXELS
    )
    return in_memory or is_small(pixels.nbytes)


def patches_of(image: ProjectImage, grids: Iterable[Grid]) -> tuple[dict[Span, Array], str]:
    """The patches to store, and a remark for the user. An unreadable image stops no save."""
    pixels, name = image.pixels, f"'{image.name}'"
    if pixels.partial:
        return dict(pixels.patches), ""
    spans: set[Span] = {(grid.level, grid.window) for grid in grids}
    patches, remark = {}, ""
    if fits_whole(image):
        spans = {(level, None) for level in range(len(pixels.shapes))}
    elif (0, image.whole(0, None).window) not in spans:
        remark = f"{name} is large and has no file, so only the regions are stored."
    for span in sorted(spans):
        try:
            patches[span] = _read(pixels, span, name)
        except InputError as error:
            remark = f"The work is stored without its image. {error}"
    return patches, remark


def _read(pixels: Pixels, span: Span, name: str) -> Array:
    """A lazy array is read once: when its files are gone, it would fail or give zeros."""
    if span in pixels.patches:
        return pixels.patches[span]
    assert pixels.levels
    level, window = pixels.levels[span[0]], span[1]
    index = tuple(slice(*ends) for ends in window or ())
    if isinstance(level, np.ndarray):
        return level[index]
    with reading(name, "an image"):
        part = lazy(level)[index]
        check_size("It", 1, math.prod(part.shape))
        pixels.patches[span] = np.asarray(part)
    return pixels.patches[span]
