"""A cache of the latest embeddings, which are computed on one background thread."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent import futures
from typing import Generic, TypeVar

from napari_egsis.engine.progress import Progress

T = TypeVar("T")
_POLL_SECONDS = 0.1


class EmbeddingPending(Exception):
    """An embedding is needed that is still being computed."""

    def __init__(self, future: futures.Future[object]) -> None:
        self.future = future


class EmbeddingCache(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._futures: OrderedDict[Hashable, futures.Future[T]] = OrderedDict()
        self._worker = futures.ThreadPoolExecutor(1, "egsis-embedding")

    def request(self, key: Hashable, compute: Callable[[], T]) -> futures.Future[T]:
        """Start computing `key`, and cancel requests that have not started: the user moved on."""
        with self._lock:
            passed = []
            if key not in self._futures:
                passed = [k for k, f in self._futures.items() if not (f.running() or f.done())]
                self._futures[key] = self._worker.submit(compute)
            dropped = [self._futures.pop(k) for k in passed]
            self._futures.move_to_end(key)
            while len(self._futures) > self._size:
                self._futures.popitem(last=False)
            future = self._futures[key]
        for other in dropped:
            other.cancel()
        return future

    def get(self, key: Hashable, compute: Callable[[], T], progress: Progress, *, wait: bool) -> T:
        """Get an embedding, or raise `EmbeddingPending`. A failure is raised once, then retried."""
        while not (future := self.request(key, compute)).done() or future.cancelled():
            if not wait:
                raise EmbeddingPending(future)  # type: ignore[arg-type]
            progress("Computing SAM's embedding", 0.1)
            futures.wait([future], _POLL_SECONDS)
        if future.exception() is not None:
            with self._lock:
                self._futures.pop(key, None)
        return future.result()
