"""Open an image as a picture, or as labels: one value per pixel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, reading
from napari_egsis.io.folders.parts import Parts, open_parts
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import SeveralSeriesError, Source
from napari_egsis.io.source.palettes import as_labels, as_picture, is_grey


def open_image(path: PathLike, series: str | None = None, parts: Parts | None = None) -> Source:
    """Open an image. With `parts`, it is made of those files, of which `path` is the first."""
    return open_parts(Path(path), parts, series) if parts else as_picture(open_source(path, series))


def open_labels(path: PathLike, series: str | None = None, *, indices: bool = False) -> Source:
    """Read labels into memory, at the finest level. `series` applies if the file has several.

    With `indices`, a palette image gives its stored indices, never its grey levels.
    """
    try:
        source = open_source(path, None, "a label image")
    except SeveralSeriesError:
        source = open_source(path, series, "a label image")
    source = replace(source, levels=(source.read(),))
    axis = source.channel_axis
    rgba = source.names.endswith("C") and source.shape[-1] == 4 and source.geometry["C"].stated
    with reading(path, "a label image"):
        if axis is not None and (source.rgb or rgba):
            single_channel(np.moveaxis(source.levels[0], axis, -1))
            return source.without_channels()
        return source if indices else as_labels(source)


def single_channel(colors: Array) -> Array:
    if not is_grey(colors):
        raise InputError(
            "It holds colors where labels are expected. Save it as a grey or palette image, in "
            "which each class has one number."
        )
    return colors[..., 0].copy()
