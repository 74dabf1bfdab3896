"""The Segment dock's panel for a classifier: the least certain images, and 'Apply to all'."""

from functools import partial
from html import escape
from typing import Any, get_args

from magicgui.widgets import Container, LineEdit, ProgressBar
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QApplication, QListWidget

from napari_egsis.batch.resuming import Format
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.ranking import Finding
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import CHOSEN
from napari_egsis.plugin.widgets.parts import Choice, button, row, set_quietly, show_if, text_label
from napari_egsis.plugin.workspace.applying import Applying
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.plugin.workspace.members import Member
from napari_egsis.workflows.applying.folder import TABLE


class ClassifierPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, self._job, act = (
            controller.workspace,
            controller.applying,
            controller.action,
        )
        job, self._ranking = self._job, controller.ranking
        self.heading, self.caveat, self.news = text_label(), text_label(), text_label()
        self.images = QListWidget()
        self.images.setFixedHeight(62)
        self.images.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.images.setStyleSheet(f"QListWidget::item:selected {{ {CHOSEN} }}")
        self.images.itemClicked.connect(act(self._pick))
        self.images.itemActivated.connect(act(self._pick))
        self._entries: list[Any] = []
        self.apply = button(
            "Apply to all…",
            "Write every image's result, and a report, to a folder. Objects include your "
            f"proofreading, and {TABLE} has a row for each.",
            act(partial(ask_and_apply, job)),
        )
        self.apply.native.setStyleSheet("font-weight: bold")
        self.kind = Choice(
            "format", "The results' format.", lambda kind: setattr(job, "kind", kind)
        )
        self.kind.offer({f".{kind}": kind for kind in get_args(Format)}, job.kind)
        self.progress, self.cancel = ProgressBar(max=100), button("Cancel", "", job.cancel)
        self.command = LineEdit()
        self.command.native.setReadOnly(True)
        self.command.native.setPlaceholderText("Save, for the command")
        self.command.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.copy = button("Copy", "Copy the command that does the same.", self._copy)
        self.report = button("Report", "Open it in the browser.", self._open_report)
        self._actions = row(self.apply, self.kind)
        self._running, self._same = (
            row(self.progress, self.cancel),
            row(self.command, self.copy, self.report),
        )
        widgets = [self._actions, self._running, self.news, self._same, self.caveat, self.heading]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.native.layout().addWidget(self.images)
        self._ranking.changed.connect(self.refresh)
        self._links: list[tuple[Any, Any]] = [
            (job.changed, self.refresh),
            (job.writer.idled, self.refresh),
        ]
        self._links.append((job.writer.progressed, self._progressed))
        for signal, slot in self._links:
            signal.connect(slot)

    def release(self) -> None:
        """Stop listening to the run, which outlasts the dock."""
        for signal, slot in self._links:
            signal.disconnect(slot)

    def refresh(self) -> None:
        job = self._job
        show_if(self, self._workspace.choices.step.shared or job.writer.busy or bool(job.news))
        if self.native.isHidden():
            return
        self._rank(self._ranking.ranked())
        show_if(self._actions, not job.writer.busy)
        show_if(self._running, job.writer.busy)
        for label, text in ((self.news, job.news), (self.caveat, self._caveat())):
            set_quietly(label, text)
            show_if(label, bool(text))
        if self.command.tooltip != (tip := f"<p>{escape(job.command)}</p>"):
            self.command.value, self.command.tooltip = job.command, tip
            self.command.native.setCursorPosition(0)
        show_if(self._same, bool(job.command or job.report))
        self.copy.enabled = bool(job.command)
        show_if(self.report, job.report is not None)

    def _caveat(self) -> str:
        """Say if the user's proofreading would be missing from the results."""
        choices, project = self._workspace.choices, self._workspace.project.snapshot()
        lost = not choices.wants_objects and any(
            x.is_proofread for x in project.sharing(choices.set_name)
        )
        return "Tick 'Split into objects' to include kept objects." * (lost and choices.step.shared)

    def _rank(self, ranking: list[tuple[Member, Finding | None]]) -> None:
        project, shown, left = (
            self._workspace.project,
            len(ranking) > 1 and self._workspace.choices.step.shared,
            self._ranking.left,
        )
        self.images.setVisible(shown)
        show_if(self.heading, shown)
        set_quietly(self.heading, "Least certain first" + f" (looking at {left} more)" * bool(left))
        self._entries = [member.entry for member, _ in ranking]
        while self.images.count() > len(ranking):
            self.images.takeItem(len(ranking))
        self.images.addItems([""] * (len(ranking) - self.images.count()))
        for number, (member, found) in enumerate(ranking):
            item: Any = self.images.item(number)
            text = ", ".join(filter(None, (member.name, member.remark)))
            if found and found.uncertainty is None:
                text += ": does not fit"
            elif found and found.problem:
                text += ": unlike the painted images"
            elif found:
                text += f": {found.uncertainty:.0%} uncertain"
            if item.text() != text:
                item.setText(text)
                item.setToolTip(
                    f"<p>{escape(found.problem)}</p>" if found and found.problem else ""
                )
        present = project.present.id if project.present else None
        self.images.clearSelection()
        if present in self._entries:
            item = self.images.item(self._entries.index(present))
            item.setSelected(True)

    def _pick(self, item: Any) -> None:
        go_to(self._workspace, self._entries[self.images.row(item)])

    def _progressed(self, stage: str, share: float) -> None:
        self.progress.value = round(100 * share)
        self.progress.native.setFormat(stage)

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(self._job.command)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._job.report)))


def ask_and_apply(applying: Applying) -> None:
    if folder := dialogs.ask_for_folder("Choose or make a folder for the results"):
        applying.apply_to_all(folder)
