"""Get the kernels compiled without freezing the window."""

import subprocess
import sys
import threading
from contextlib import suppress

from napari_egsis.engine import warmup
from napari_egsis.engine.progress import Progress
from napari_egsis.measuring import warmup as table_warmup
from napari_egsis.settings import Settings

COMPILING = "Getting ready"
SHAPES_COMPILED = threading.Event()
_TABLE_COMPILED = threading.Event()
_DRAW_SHAPES = """
import numpy as np
from napari.layers import Shapes
corners = np.array([[0, 0], [0, 9], [4, 4], [9, 9], [9, 0]], float)
layer = Shapes()  # An empty layer compiles more than one with shapes.
layer.add_polygons([corners, corners[:3]])
layer.add_rectangles([corners[[0, 3]]])
layer.selected_data = {0}
"""


def ensure_compiled(settings: Settings, progress: Progress, *, objects: bool = False) -> None:
    """Compile what these settings need in another process, then load its cache.

    Compiling here would hold numba's global lock, which napari needs to draw a Labels layer.
    """
    needs = warmup.needs_of(settings, objects=objects)
    if warmup.READY.issuperset(needs):
        return
    _run_python(["-m", warmup.__name__, *needs], progress)
    warmup.warm_up(needs)


def ensure_table_compiled(progress: Progress) -> None:
    """Likewise for the kernels of the table and of phenotypes."""
    if not _TABLE_COMPILED.is_set() and table_warmup.is_due():
        _run_python(["-m", table_warmup.__name__], progress)
    _TABLE_COMPILED.set()


def compile_shapes(progress: Progress) -> None:
    """Compile the kernels of napari's Shapes layer, which napari does in the window's thread.

    That takes seconds the first time, and far longer while PyTorch is being imported.
    """
    if not SHAPES_COMPILED.is_set():
        _run_python(["-c", _DRAW_SHAPES], progress)
        SHAPES_COMPILED.set()


def _run_python(arguments: list[str], progress: Progress) -> None:
    command = [sys.executable, "-P", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                progress(COMPILING, 0.0)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
        finally:
            child.kill()
