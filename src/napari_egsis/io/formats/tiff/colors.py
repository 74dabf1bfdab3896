"""Read a page's samples as colors if it is a photograph, and drop its alpha channel."""

from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_egsis.engine.image.intensity import is_alpha
from napari_egsis.io.source.image import Source

_ALPHA = ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def with_colors(source: Source, page: Any, *, may_be_photograph: bool) -> Source:
    """Convert a photograph to RGB. In a scientific file, a palette is only a lookup table."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
        if not may_be_photograph or page.colormap is None:
            return source
        shift = 8 if page.colormap.max() > 255 else 0
        return replace(source, palette=(page.colormap.T >> shift).astype(np.uint8))
    axis = source.channel_axis
    # An LSM file calls any two or three detectors red, green and blue.
    if axis is None or page.samplesperpixel != source.shape[axis] or page.parent.is_lsm:
        return source

    def samples(level: Any, index: Any) -> Any:
        return level[(slice(None),) * axis + (index,)]

    if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        top = np.iinfo(page.dtype).max

        def cmyk_to_rgb(level: Any) -> Any:
            colors, black = samples(level, slice(3)), samples(level, slice(3, 4))
            return ((top - colors) * (1 - black / top)).round().astype(page.dtype)

        return source.mapped(cmyk_to_rgb, rgb=True)
    if not source.geometry.axes[axis].stated:
        return source
    if page.extrasamples in _ALPHA:
        # tifffile calls any fourth sample alpha, so in its files the values must look like alpha.
        uncertain = page.samplesperpixel == 4 and page.software.startswith("tifffile")
        corner = samples(source.levels[-1], -1)[(slice(1024),) * (len(source.shape) - 1)]
        if uncertain and not is_alpha(np.asarray(corner[(0,) * (corner.ndim - 2)])):
            return source
        source = source.mapped(lambda level: samples(level, slice(-1)))
    if source.shape[axis] == 1:
        return source.without_channels()
    colored = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    return replace(source, rgb=colored and source.shape[axis] == 3)
