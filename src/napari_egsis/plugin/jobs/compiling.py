"""Get the kernels compiled without freezing the window."""

import subprocess
import sys
from contextlib import suppress

from napari_egsis.engine import warmup
from napari_egsis.engine.progress import Progress


def ensure_compiled(progress: Progress) -> None:
    """Compile in another process, then load its cache.

    Compiling here would hold numba's global lock, which napari needs to draw a Labels layer.
    """
    if warmup.warm_up.cache_info().currsize:
        return
    command = [sys.executable, "-P", "-m", warmup.__name__]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                progress("Getting ready (up to a minute)", 0.0)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
        finally:
            child.kill()
    warmup.warm_up()
