"""Train a network in the background, and put each better model to use as it comes."""

from functools import partial
from typing import NamedTuple

from psygnal import Signal

from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.training.rounds import without_pytorch
from napari_egsis.extras import is_installed
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.jobs.streaming import Stream
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.document import Document
from napari_egsis.project.edits.training import TRAINED, going_back
from napari_egsis.settings import Settings
from napari_egsis.workflows.training import STEP, Training

_PATIENCE = 0.1
"""A model waits for the end of a stroke, which is looked for after so many seconds."""


class _Round(NamedTuple):
    project: Document
    training: Training
    model: Model
    last: bool = False


class TrainingRuns:
    told = Signal(str)
    """Emitted with a message about what was just done."""

    def __init__(self, workspace: Workspace, runner: Runner, scheduler: Scheduler) -> None:
        self._workspace, self.runner, self._scheduler = workspace, runner, scheduler
        self._shown: Model | None = None
        """The model of the running training that the project uses."""
        self._news = ""
        self._waiting: _Round | None = None
        runner.failed.connect(self._refuse)
        runner.idled.connect(lambda: self.told.emit(self._news))

    def start(self) -> None:
        workspace = self._workspace
        workspace.settle()
        project, lead = workspace.project, workspace.needed()[0]
        project.hold(lead)
        training, self._shown, self._news = Training(project.snapshot(), lead), None, ""

        def work(stream: Stream) -> _Round:
            ensure_compiled(Settings(), stream, objects=True)
            for model in training.models(stream):
                stream.hand_over(partial(_Round, project, training, model), surely=True)
            return _Round(project, training, model, last=True)

        self.runner.submit(work, self._offer, self._offer)
        self.told.emit(f"{training.summary} You can go on working.")

    def cancel(self) -> None:
        self.runner.cancel()
        kept = (
            "The last model stays, and 'Train again' goes on from it."
            if self._shown
            else "Nothing has changed."
        )
        self._news = f"Training was cancelled. {kept}"

    def go_back(self) -> None:
        self.runner.cancel()
        workspace, self._news = self._workspace, ""
        own = workspace.needed()[0]
        workspace.edit(
            lambda project: project.change("a change of model", going_back(project.snapshot(), own))
        )
        back = own.searching.job == TRAINED and not own.searching.earlier_classifier
        self.told.emit(
            f"The {'classifier of your strokes' if back else 'other model'} is in use now."
        )

    def _refuse(self, text: str) -> None:
        """A user who lacks examples is also told about PyTorch, before they label more."""
        if not is_installed("torch") and without_pytorch() not in text:
            text = f"{text}\n{without_pytorch()}"
        self._workspace.problems.refuse(text)

    def _offer(self, new: _Round) -> None:
        self._waiting = new
        self._use()

    def _use(self) -> None:
        """An undo, another model or another project ends the training."""
        workspace, shown = self._workspace, self._shown
        if not self._waiting:
            return
        if workspace.layers and workspace.layers.is_dragged():
            self._scheduler.later(_PATIENCE, self._use)
            return
        (project, training, model, last), self._waiting = self._waiting, None
        work = project.snapshot().in_set(training.lead.set_name)
        users = [one for one in work if one.searching.job == TRAINED]
        used = any(one.searching.classifier is shown for one in users)
        if workspace.project is not project or (shown and not used):
            self.runner.cancel()
            self._news = "Training has stopped, since its model is no longer in use." * bool(shown)
            return
        # The user who has gone on to outline objects is not interrupted before the end.
        if model is not shown and (last or not shown or all(one.job == TRAINED for one in work)):
            self._shown, change = model, project.amend if shown else project.change
            workspace.edit(lambda _: change(STEP, training.changes(project.snapshot(), model)))
        if last:
            self._news = "Training has finished."
