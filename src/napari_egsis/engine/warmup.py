"""Compile every kernel, or load it from the cache, ahead of the first real image."""

from functools import cache

import numpy as np

from napari_egsis.engine.segmenter import Segmenter, segment
from napari_egsis.engine.settings import Settings


@cache
def warm_up() -> None:
    image = np.random.default_rng(0).random((40, 40, 3))
    seeds = np.pad(np.pad(np.full((16, 16), 2, np.uint8), 4), 8, constant_values=1)
    segmenter = Segmenter(image, settings=Settings(superpixels=30))
    for dtype in (np.uint8, np.uint16, np.uint32, np.uint64):
        segmenter.segment(seeds.astype(dtype))
    segmenter.segment_box(seeds != 1)
    segment(image, seeds, settings=Settings(superpixels=4))  # Works at a reduced resolution.
    segment(image, seeds, settings=Settings.thesis(30, "comatrix"))
    segment(image, seeds, settings=Settings.thesis(30, "gabor"))


if __name__ == "__main__":
    warm_up()
