"""Compile every kernel, or load it from the cache, ahead of the first real image."""

from functools import cache

import numpy as np

from napari_egsis.engine.image.layout import layout_for
from napari_egsis.engine.prepared import Prepared
from napari_egsis.settings import Settings


@cache
def warm_up() -> None:
    image = np.random.default_rng(0).random((40, 40, 3))
    seeds = np.pad(np.pad(np.full((16, 16), 2, np.uint8), 4), 8, constant_values=1)
    layout = layout_for(image, seeds, None, None, None)
    prepared = Prepared(image, layout, Settings(superpixels=30))
    for dtype in (np.uint8, np.uint16, np.uint32, np.uint64):
        prepared.solve(seeds.astype(dtype))
    prepared.solve(None, seeds != 1)
    Prepared(image, layout, Settings(superpixels=4)).solve(seeds)  # Works at a reduced resolution.
    Prepared(image, layout, Settings.thesis(30, "comatrix")).solve(seeds)
    Prepared(image, layout, Settings.thesis(30, "gabor")).solve(seeds)


if __name__ == "__main__":
    warm_up()
