"""The one way that hot loops are compiled.

Every kernel costs each new user compile time, most of which would go into memory management. So
kernels allocate nothing: callers pass outputs and scratch space, as writable C-ordered arrays of
fixed types, since every other form would be compiled anew.

Kernels are serial and release the GIL: numba's default thread pool aborts the process when two
threads enter it, and napari uses it too. A kernel calls only helpers of its own file, because the
cache does not notice edits elsewhere.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Index = Any
"""The type of an integer in a kernel, of any width, Python's or numpy's."""
_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {
    "nogil": True,
    "fastmath": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: _Function) -> _Function:
    """Compile on first call, and keep the machine code on disk for later processes."""
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(_Function, numba.njit(**_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call, which saves compiling a wrapper for Python."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def awaits_caching(function: Any) -> bool:
    """Whether a kernel has yet to be compiled, and will then be kept on disk."""
    if numba.config.DISABLE_JIT or function.signatures or not function.stats.cache_path:
        return False
    source = Path(function.py_func.__code__.co_filename)
    kept = Path(function.stats.cache_path).glob(f"{source.stem}.{function.__name__}-*.nbi")
    return all(index.stat().st_mtime < source.stat().st_mtime for index in kept)
