"""What the docks share: a status line, errors, progress with Cancel, and a clean end."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from magicgui.widgets import Container, ProgressBar, Widget
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.widgets.buttons import Notice
from napari_egsis.plugin.widgets.canvas_guard import disable_vertex_attributes
from napari_egsis.plugin.widgets.parts import button, group, row, set_quietly, show_if, text_label
from napari_egsis.plugin.widgets.scheduler import QtScheduler
from napari_egsis.plugin.widgets.window import Fields, Lifetime, guard_work, place_dock
from napari_egsis.plugin.workspace.session import Session

_WIDTH = 330
_PROGRESS_MS = 200
"""Quicker jobs show no progress: it would flicker, and repainting the window would slow them."""


class Dock(Container[Any]):
    below = False
    """Whether the dock opens under the canvas, where it can be seen with the Segment dock."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.scheduler = QtScheduler(self.native)
        self.status, self.progress = text_label(), ProgressBar(max=100)
        self.cancel = button(
            "Cancel", "Stop the work under way.", lambda: self._controller.cancel()
        )
        self.activity = row(self.progress, self.cancel)
        self.dismiss = button("Dismiss", "", lambda: self._controller.problems.dismiss())
        self.problem = Notice("#e5484d", self.dismiss)
        self._watched: list[Runner] = []
        self._stage, self._timer = ("", 0.0), QTimer(self.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._show_progress)

    def build(
        self,
        controller: Controller,
        *widgets: Widget,
        stretch: bool = True,
        head: Sequence[Widget] = (),
        foot: Sequence[Widget] = (),
    ) -> None:
        """Lay the widgets out in a scroll area, between a head and a foot that stay in sight."""
        self._controller, self._body = controller, group(*widgets)
        self._head, self._foot = group(*head), group(self.problem, self.activity, *foot)
        self._body.margins = 6, 4, 6, 0
        self._head.margins = self._foot.margins = 6, 0, 6, 0
        self.native.layout().setSpacing(2)
        if head:
            self.native.layout().addWidget(self._head.native)
        if stretch:
            self._body.native.layout().addStretch(1)
        scroll = QScrollArea()
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        scroll.setWidget(self._body.native)
        scroll.setMinimumWidth(_WIDTH)
        # Or the dock would open as wide as the widest state that any of its parts has had.
        scroll.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.native.layout().addWidget(scroll, 1)
        self.native.layout().addWidget(self._foot.native)
        controller.changed.connect(self.refresh)
        controller.said.connect(self._say)
        controller.problems.changed.connect(self._show_problem)
        self.show_progress_of(controller.runner)
        self.native.installEventFilter(Lifetime(self.native, self.shut, self._gone))
        self._fields = Fields(self.native)
        controller.viewer.layers.events.removed.connect(self._guard_canvas)
        if self.below:  # napari adds every dock at the right, which this one would widen.
            scroll.hide()
        self.scheduler.post(lambda: place_dock(self.native, controller.viewer, below=self.below))
        self.scheduler.post(scroll.show)
        self._say(controller.status)
        self._show_problem()
        self._idled()
        self.refresh()

    def show_progress_of(self, runner: Runner) -> None:
        runner.progressed.connect(self._progressed)
        runner.idled.connect(self._idled)
        self._watched.append(runner)

    def guard_work(self, session: Session) -> None:
        """Protect the session's unsaved work when the window closes."""
        self.scheduler.post(lambda: guard_work(self.native, session))

    def refresh(self) -> None:
        """Show the controller's state."""

    def shut(self) -> None:
        """Clean up after the dock has been closed."""
        self._release()
        self._controller.close()

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Callable[[], None]:
        """The action as a callback that shows bad input as an error."""

        def callback() -> None:
            with self._controller.explaining():
                action(*arguments)

        return callback

    def _gone(self) -> None:
        self._release()
        self._controller.halt()

    def _release(self) -> None:
        """Stop listening to what outlasts the dock."""
        self._controller.problems.changed.disconnect(self._show_problem)
        for runner in self._watched:
            runner.progressed.disconnect(self._progressed)
            runner.idled.disconnect(self._idled)

    def _guard_canvas(self, _event: Any) -> None:
        with suppress(RuntimeError):  # The dock has been deleted.
            disable_vertex_attributes(self.native)

    def _say(self, text: str) -> None:
        set_quietly(self.status, text)

    def _show_problem(self) -> None:
        self.problem.tell(self._controller.problems.text)

    def _progressed(self, stage: str, share: float) -> None:
        self._stage = stage, share
        if not self._timer.isActive():
            self._timer.start(_PROGRESS_MS)

    def _idled(self) -> None:
        self._stage = "", 0.0
        self._timer.stop()
        self._show_progress()

    def _show_progress(self) -> None:
        stage, share = self._stage
        self.progress.value = round(100 * share)
        self.progress.native.setFormat(stage)
        show_if(self.activity, bool(stage))
