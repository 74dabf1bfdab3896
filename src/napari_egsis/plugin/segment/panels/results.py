"""The step Results: the table, the scores, the Export menu and 'Apply to all'."""

from functools import partial
from html import escape
from typing import Any, get_args

from magicgui.widgets import Container, Label, LineEdit, ProgressBar
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QApplication

from napari_egsis.batch.resuming import Format
from napari_egsis.io import classifier_file
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.proofreading import has_objects_to_review
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.export import export_button
from napari_egsis.plugin.widgets.parts import (
    Choice,
    button,
    even_row,
    row,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.widgets.tracks import export_tracks_button
from napari_egsis.plugin.widgets.window import (
    DATA_SET,
    LINEAGE,
    METRICS,
    OBJECTS,
    SUMMARY,
    open_dock,
)
from napari_egsis.plugin.workspace.tracks import has_tracks
from napari_egsis.workflows.applying.folder import TABLE


class ResultsStep(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, act = controller.workspace, controller.action
        job = self._job = controller.applying
        self._exporting = controller.session.exporting
        show = partial(partial, open_dock, controller.viewer)
        self.total, self.caveat, self.news = Label(), text_label(), text_label()
        self.table = button("Table", "Measure the objects or regions.", show(OBJECTS))
        self.summary = button(
            "Summary", "See tables and plots of all images and wells.", show(SUMMARY)
        )
        self.metrics = button("Metrics", "Score the result against ground truth.", show(METRICS))
        self.dataset = button("Data set", "Score all cases of a data set.", show(DATA_SET))
        self.export = export_button(controller.session)
        self.lineage = button("Lineage", "See the family tree of the tracks.", show(LINEAGE))
        self.export_tracks = export_tracks_button(controller.session)
        self._tracks = even_row(self.lineage, self.export_tracks)
        self.classifier = button(
            "Save the classifier…",
            "Write a file for another project, Python or the command line.",
            act(self._save_classifier),
        )
        self.apply = button(
            "Apply to all…",
            "Segment every image, and write its labels and a report to a folder. Your corrections "
            f"are included, and {TABLE} has a row for each object.",
            act(self._apply),
        )
        self.kind = Choice(
            "format", "The format of the label files.", lambda kind: setattr(job, "kind", kind)
        )
        self.kind.offer({f".{kind}": kind for kind in get_args(Format)}, job.kind)
        self.progress, self.cancel = ProgressBar(max=100), button("Cancel", "", job.cancel)
        self.command = LineEdit()
        self.command.native.setReadOnly(True)
        self.command.native.setPlaceholderText("Save the project to see the command")
        self.command.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.copy = button("Copy", "Copy the command that does the same.", self._copy)
        self.report = button("Report", "Open it in the browser.", self._open_report)
        self._actions = row(self.apply, self.kind)
        self._running, self._same = (
            row(self.progress, self.cancel),
            row(self.command, self.copy, self.report),
        )
        widgets = [
            self.total,
            even_row(self.table, self.summary, self.metrics, self.dataset),
            self._tracks,
            self.export,
            self._actions,
            self.classifier,
            self._running,
            self.news,
            self._same,
            self.caveat,
        ]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addStretch(1)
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
        job, choices = self._job, self._workspace.choices
        total, self.total.tooltip = advice.total(choices)
        set_quietly(self.total, total)
        show_if(self.total, has_objects_to_review(choices))
        show_if(
            self.classifier,
            choices.searching.uses_classifier and "training" in choices.searching.step.controls,
        )
        show_if(self._tracks, has_tracks(choices))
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
        return "To include the kept objects, tick 'Split into objects' under Segment." * (
            lost and choices.step.shared
        )

    def _apply(self) -> None:
        if folder := dialogs.ask_for_folder("Choose or make a folder for the results"):
            self._exporting.apply_to_all(folder)

    def _save_classifier(self) -> None:
        if path := dialogs.ask_to_save("Save the classifier", "objects", classifier_file.SUFFIX):
            self._job.save_classifier(path)

    def _progressed(self, stage: str, share: float) -> None:
        self.progress.value = round(100 * share)
        self.progress.native.setFormat(stage)

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(self._job.command)

    def _open_report(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._job.report))):
            self._workspace.problems.refuse(f"No browser opened. The report is {self._job.report}.")
