"""How a running job reports its progress, and hands over partial answers."""

import threading
import time
from collections.abc import Callable
from typing import Any

from napari_egsis.engine.progress import Progress

_LEAST_SECONDS = 0.1
_PAUSE = 8
"""The job works so many times as long as a partial answer takes to make, and so to show."""


class Stopped(BaseException):
    """Not an `Exception`, so that no job takes it for a failure of its own."""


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
        """A job that is still preparing goes on, since that is likely to serve the next one too."""
        self._superseded = True

    def hand_over(self, make: Callable[[], Any], *, surely: bool = False) -> None:
        """Offer a partial answer. `make` is called only as often as that pays, unless `surely`.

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
