"""One background job at a time. The newest request wins, and stale answers are dropped."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from psygnal import Signal

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.streaming import Stopped, Stream

Call = Callable[[], None]


class Scheduler(Protocol):
    def background(self, call: Call) -> None:
        """Run on another thread."""

    def pause(self, until: threading.Event, seconds: float) -> None:
        """Block the window's thread until the event is set or the time is up."""

    def post(self, call: Call) -> None:
        """Run on the window's thread, after the present event. Any thread may ask."""

    def later(self, seconds: float, call: Call) -> None:
        """Run on the window's thread, after a while."""

    def lasting(self) -> "Scheduler":
        """A scheduler that outlives the dock."""


class Runner:
    progressed = Signal(str, float)
    failed = Signal(str)
    idled = Signal()

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._latest = 0
        self._waiting: Call | None = None
        self._stream: Stream | None = None
        """The stream of the running job."""
        self._done = threading.Event()
        self._endings: list[Call] = []

    @property
    def busy(self) -> bool:
        return self._stream is not None

    def submit(
        self,
        job: Callable[[Stream], Any],
        deliver: Callable[[Any], None],
        show: Callable[[Any], None] | None = None,
    ) -> None:
        """Queue a job. `deliver` gets its outcome, and `show` gets its partial answers."""
        self._latest += 1
        self._waiting = partial(self._start, self._latest, job, deliver, show)
        if self._stream:
            self._stream.supersede()
        self._next()

    def hurry(self, seconds: float) -> None:
        """Wait briefly for the job, since a repaint of the window would halve its speed."""
        if self.busy and not self._waiting:
            self._scheduler.pause(self._done, seconds)

    def finish(self) -> bool:
        """Wait for the running job and deliver its outcome now. Return whether there was one."""
        self.hurry(threading.TIMEOUT_MAX)
        ended = bool(self._endings)
        self._end()
        return ended

    def cancel(self) -> None:
        self._latest += 1
        self._waiting = None
        if self._stream:
            self._stream.stop.set()

    def _next(self) -> None:
        if self._waiting and not self.busy:
            start, self._waiting = self._waiting, None
            start()

    def _start(
        self,
        number: int,
        job: Callable[[Stream], Any],
        deliver: Callable[[Any], None],
        show: Callable[[Any], None] | None,
    ) -> None:
        progress = self._stream = Stream(self._scheduler.post, self.progressed.emit, show)
        done = self._done = threading.Event()

        def work() -> None:
            try:
                outcome: Call = partial(deliver, job(progress))
            except (Exception, Stopped) as error:
                outcome = partial(_raise, error)
            self._endings.append(partial(self._finish, number, outcome))
            self._scheduler.post(self._end)
            done.set()

        self._scheduler.background(work)

    def _end(self) -> None:
        if self._endings:
            self._endings.pop()()

    def _finish(self, number: int, outcome: Call) -> None:
        self._stream = None
        try:
            if number == self._latest:
                outcome()
        except InputError as error:
            self.failed.emit(str(error))
        except MemoryError:
            self.failed.emit("There is not enough memory. Use a region or a coarser level.")
        finally:
            self._next()
            if not self.busy:
                self.idled.emit()


def _raise(error: BaseException) -> None:
    raise error
