"""What every dock's control logic shares: a status line, a runner, and watched events."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.problems import Problems
from napari_egsis.plugin.jobs.runner import Runner, Scheduler

CONTENT = ("paint", "set_data", "data")
"""These events together cover every change of a layer's content."""


class Debouncer:
    """Calls a function once after a burst of events, when the arrays behind them are written."""

    def __init__(self, scheduler: Scheduler, call: Callable[[], None]) -> None:
        self._scheduler, self._call = scheduler, call
        self._emitters: list[Any] = []
        self.due = self._stopped = False

    def watch(self, emitters: Iterable[Any]) -> None:
        """Listen to these emitters instead of the ones before."""
        if (wanted := list(emitters)) == self._emitters:
            return
        for emitter in self._emitters:
            emitter.disconnect(self.trigger)
        self._emitters = wanted
        for emitter in self._emitters:
            emitter.connect(self.trigger)

    def trigger(self, event: Any = None) -> None:
        if not (self.due or self._stopped):
            self.due = True
            self._scheduler.post(self._fire)

    def stop(self) -> None:
        self.watch([])
        self.due, self._stopped = False, True

    def _fire(self) -> None:
        if self.due:
            self.due = False
            self._call()


def events_of(layers: Iterable[Layer | None], names: Iterable[str]) -> list[Any]:
    return [
        getattr(layer.events, name)
        for layer in layers
        if layer
        for name in names
        if name in layer.events.emitters
    ]


class Controller:
    changed = Signal()
    """The dock should show the new state."""
    said = Signal(str)

    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.viewer, self.status, self.problems = viewer, "", Problems()
        self._scheduler = scheduler
        self._runners: list[Runner] = []
        self._debouncers: list[Debouncer] = []
        self.runner = self._new_runner()

    @property
    def busy(self) -> bool:
        return any(runner.busy for runner in self._runners) or any(
            debouncer.due for debouncer in self._debouncers
        )

    def say(self, status: str) -> None:
        self.status = status
        self.said.emit(status)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Wrap a user's action, so that an `InputError` is shown as a refusal."""
        self.problems.refuse("")
        try:
            yield
        except InputError as error:
            self.problems.refuse(str(error))

    def cancel(self) -> None:
        self.runner.cancel()
        self.say("Cancelled.")

    def close(self) -> None:
        """Clean up after the dock has closed while its viewer stays open."""
        self.halt()

    def halt(self) -> None:
        """Stop all work, and touch no layer again."""
        for debouncer in self._debouncers:
            debouncer.stop()
        for runner in self._runners:
            runner.cancel()

    def _new_runner(self) -> Runner:
        self._runners.append(Runner(self._scheduler))
        return self._runners[-1]

    def _debounced(self, call: Callable[[], None]) -> Debouncer:
        self._debouncers.append(Debouncer(self._scheduler, call))
        return self._debouncers[-1]

    def _list_events(self) -> list[Any]:
        """The events of layers being added, removed, replaced, renamed or given other units."""
        layers = self.viewer.layers
        return [
            layers.events.inserted,
            layers.events.removed,
            layers.events.changed,
            *events_of(layers, ["name", "units"]),
        ]
