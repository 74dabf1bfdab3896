"""On an installation's first use, compile the solver's kernels on a second core.

They take about as long as the superpixels' kernels, which the first core compiles meanwhile. numba
holds one lock for all threads, so a second process does it and fills numba's disk cache.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from napari_egsis.engine.compiled import awaits_caching
from napari_egsis.engine.graph import mincut
from napari_egsis.engine.graph.adjacency import Adjacency
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.seeded.features.palette import Palette


@contextmanager
def compiling_solver() -> Iterator[None]:
    """Compile in a child process. If that fails, each kernel is compiled on its first call."""
    if not awaits_caching(mincut._cut) or (os.cpu_count() or 1) == 1:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            yield
            child.wait()
        finally:
            child.kill()


def _use_solver() -> None:
    colors, labels = np.zeros((1, 1, 1, 2), np.float32), np.zeros(2, np.uint16)
    moves, ones = np.array([[0, 0, -1], [0, 0, 1]]), np.ones(2)
    cut_pixels(colors, labels, np.arange(2, dtype=np.int32), Unary.of(np.eye(2)), moves, ones, 1)
    Palette.fit(colors.reshape(1, 2)).entries(colors, labels)
    adjacency = Adjacency.of(np.array([[0], [1]]), 2)
    adjacency.distances(np.eye(2), ones[:1])
    steady_state(adjacency, ones[:1], 2 * ones, np.eye(2), np.eye(2), 1)


if __name__ == "__main__":
    gc.disable()
    _use_solver()
    os._exit(0)  # Python's normal shutdown would take longer than compiling a kernel.
