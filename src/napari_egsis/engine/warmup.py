"""Compile the kernels that a method needs, or load them from the cache, ahead of a real image."""

import sys

import numpy as np

from napari_egsis.engine.classifier.features.filters import derivatives
from napari_egsis.engine.image.layout import layout_for
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import SHARED_PLANES
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.settings import Settings

NEEDS = ("refined", "thesis", "comatrix", "gabor", "objects")
"""The methods, features and jobs that have kernels of their own."""
READY: set[str] = set()
"""The entries of `NEEDS` that this process has compiled or loaded."""


def needs_of(settings: Settings, *, objects: bool = False) -> tuple[str, ...]:
    wanted = settings.method, settings.features, "objects" if objects else None
    return tuple(need for need in NEEDS if need in wanted)


def warm_up(needs: tuple[str, ...] = NEEDS) -> None:
    image = np.random.default_rng(0).random((40, 40, 3))
    trimap = np.pad(np.pad(np.full((16, 16), 2, np.uint8), 4), 8, constant_values=1)
    layout = layout_for(image, trimap, None, None, None)
    for need in sorted(set(needs) - READY):
        if need == "objects":
            heights = unet.run(np.zeros((SHARED_PLANES, 8, 8), np.float32), unet.shipped())[
                :1
            ].clip(0, 1)
            basins(heights, heights >= 0, 0.5)
        elif need == "refined":
            prepared = Prepared(image, layout, Settings(superpixels=30))
            prepared.solve(trimap)
            prepared.solve(trimap * (np.arange(40) % 10 == 5))  # These seeds go to the graph.
            derivatives(np.zeros((2, 2), np.float32), np.empty((2, 2, 2), np.float32))
        else:
            features = "color" if need == "thesis" else need
            Prepared(image, layout, Settings.thesis(30, features)).solve(trimap)
        READY.add(need)


if __name__ == "__main__":
    warm_up(tuple(sys.argv[1:]) or NEEDS)
