"""Limit BLAS to one thread. Its threads spin after a product, which slows the steps that follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (It brings a BLAS of its own, which must be loaded by now.)

    return ThreadpoolController()
