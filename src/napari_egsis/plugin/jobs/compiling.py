"""Get the kernels compiled without freezing the window."""

import subprocess
import sys
from contextlib import suppress

from napari_egsis.engine import warmup
from napari_egsis.engine.progress import Progress
from napari_egsis.settings import Settings

COMPILING = "Getting ready"


def ensure_compiled(settings: Settings, progress: Progress, *, objects: bool = False) -> None:
    """Compile what these settings need in another process, then load its cache.

    Compiling here would hold numba's global lock, which napari needs to draw a Labels layer.
    """
    needs = warmup.needs_of(settings, objects=objects)
    if warmup.READY.issuperset(needs):
        return
    command = [sys.executable, "-P", "-m", warmup.__name__, *needs]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                progress(COMPILING, 0.0)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
        finally:
            child.kill()
    warmup.warm_up(needs)
