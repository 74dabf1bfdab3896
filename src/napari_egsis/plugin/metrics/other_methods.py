"""Compute the methods that are not on screen, one at a time in the background, and keep them."""

from collections.abc import Mapping, Sequence
from functools import partial

from psygnal import Signal

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.methods import METHODS
from napari_egsis.evaluation.same_marks import SameMarks
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.workflows.runner import StepRunner

Outcomes = Mapping[str, Array | str]
"""Each method's labels, or the reason why it gave none."""
_CANCELLED = "The comparison was cancelled."
_LARGE = "This image is large, so the other methods do not start by themselves."


class OtherMethods:
    finished = Signal()
    """A method has a new outcome."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self._steps = runner, StepRunner()
        self.marks: SameMarks | None = None
        self.outcomes: Outcomes = {}
        self._wanted: Sequence[str] = ()
        self._running = self._paused = ""
        self._large_allowed = ""
        """The id of the large annotation for which the user has asked to compare."""
        self._in_sight = True
        runner.failed.connect(self.pause)

    @property
    def due(self) -> list[str]:
        return [name for name in self._wanted if name not in self.outcomes]

    @property
    def paused(self) -> str:
        """Why the methods that are due wait for the user. It is empty if they do not."""
        return self._paused * bool(self.due)

    def follow(self, marks: SameMarks | None, wanted: Sequence[str] = ()) -> None:
        """Have the `wanted` methods computed. Other marks make the known outcomes useless."""
        if marks is not None and marks != self.marks:
            self._stop()
            self.marks, self.outcomes = marks, {}
            self._paused = _LARGE * (marks.is_large and marks.annotation.id != self._large_allowed)
        self._wanted = wanted
        self._next()

    def pause(self, reason: str = _CANCELLED) -> None:
        """Stop until the marks change, or until the user asks to resume."""
        self._paused = reason
        self._next()

    def resume(self) -> None:
        self._paused, self._large_allowed = "", self.marks.annotation.id if self.marks else ""
        self._next()

    def set_in_sight(self, in_sight: bool) -> None:
        """A dock that is hidden starts nothing, so that it does not slow the painting."""
        self._in_sight = in_sight
        self._next()

    def _next(self) -> None:
        due = [] if self._paused else self.due
        if self._running not in due:
            self._stop()
        if due and self.marks and self._in_sight and not self._running:
            # The default method comes last, since the Segment dock is often about to show it.
            self._running = name = due[-1]
            self.runner.submit(partial(self._segment, self.marks, name), partial(self._take, name))

    def _stop(self) -> None:
        self._running = ""
        self.runner.cancel()

    def _segment(self, marks: SameMarks, name: str, progress: Progress) -> Array | str:
        def report(_stage: str, share: float) -> None:
            progress(f"Computing the {name.lower()}", share)

        try:
            report("", 0.0)
            ensure_compiled(METHODS[name], progress)
            return marks.segment(METHODS[name], self._steps, report)
        except InputError as error:
            return f"The {name.lower()} gave no result. {error}"

    def _take(self, name: str, outcome: Array | str) -> None:
        """The next method waits for `follow`, since it may have come on screen meanwhile."""
        self.outcomes, self._running = {**self.outcomes, name: outcome}, ""
        self.finished.emit()
