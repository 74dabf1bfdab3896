"""The one way that hot loops are compiled.

Kernels are serial and release the GIL: numba's default thread pool aborts the process when two
threads enter it, and napari uses it too. A kernel calls only kernels of its own file, because the
cache does not notice edits elsewhere. Callers pass writable C-ordered arrays of fixed types, since
every other form would be compiled anew.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call, and keep the machine code on disk for later processes."""
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(_Function, compiled)
