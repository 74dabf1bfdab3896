"""How a running job reports its progress, and hands over partial answers."""

import threading
import time
from collections.abc import Callable
from typing import Any

from napari_egsis.engine.progress import Progress

_LEAST_SECONDS = 0.1
_PAUSE = 8
"""After a partial answer, the job works this many times as long as that answer took to make."""


class Stopped(BaseException):
    """Ends a cancelled job. It is no `Exception`, so that no job takes it for a failure."""


class Stream:
    """The `Progress` that a runner gives its job. `report` and `show` are called by `post`."""

    def __init__(
        self,
        post: Callable[[Callable[[], None]], None],
        report: Progress,
        show: Callable[[Any], None] | None,
    ) -> None:
        self._post, self._report, self._show = post, report, show
        self.stop = threading.Event()
        self._superseded = self._streaming = False
        self._due = 0.0

    def __call__(self, stage: str, share: float) -> None:
        self._check()
        self._post(lambda: None if self.stop.is_set() else self._report(stage, share))

    def supersede(self) -> None:
        """Mark the job as outdated. It may finish preparing, which the next job can reuse."""
        self._superseded = True

    def hand_over(self, make: Callable[[], Any], *, surely: bool = False) -> None:
        """Offer a partial answer. Calls of `make` are throttled, unless `surely` is set.

        From the first offer on, a newer request stops the job.
        """
        self._streaming = True
        self._check()
        if self._show and ((start := time.monotonic()) >= self._due or surely):
            answer, now = make(), time.monotonic()
            self._due = now + max(_PAUSE * (now - start), _LEAST_SECONDS)
            self._post(lambda: self._deliver(answer))

    def _check(self) -> None:
        if self.stop.is_set() or (self._superseded and self._streaming):
            raise Stopped

    def _deliver(self, answer: Any) -> None:
        if self._show and not (self.stop.is_set() or self._superseded):
            self._show(answer)
