"""Rank the images by the classifier's uncertainty, while the user pauses."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_egsis.batch.jobs import noting_failure
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Prediction, uncertainty
from napari_egsis.engine.instances.finding import find_objects
from napari_egsis.engine.progress import Progress
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.frames import Frame, classifier_image, frame_places
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.workspace.members import Member, members
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.fitting import TrainingImage

_PAUSE, _UPDATE = 1.0, 1.0
"""The seconds before the ranking begins, and between its updates of the dock."""
_PLANE, _VOLUME, _WINDOWS = (1, 1024, 1024), (8, 256, 256), 3
"""A larger image is judged by a few windows of this size, and a series by its middle frame."""


@dataclass(frozen=True)
class Finding:
    model: Model
    uncertainty: float | None
    problem: str = ""
    """Why the image does not fit the classifier, or why its result may be wrong."""
    objects: bool = False


class Ranking:
    changed = Signal()

    def __init__(self, workspace: Workspace, runner: Runner, scheduler: Scheduler) -> None:
        self._workspace, self._runner, self._scheduler = workspace, runner, scheduler
        self._model: Model | None = None
        self._found: dict[Hashable, Finding] = {}
        self._due: list[Member] = []
        self._turn, self._updated, self._folder = 0, 0.0, workspace.project.folder

    @property
    def left(self) -> int:
        """How many images the present classifier has yet to see."""
        return len(self._due)

    def ranked(self) -> list[tuple[Member, Finding | None]]:
        """The images with their findings, the least certain first."""
        found = self._found if self._model else {}
        rows = ((member, found.get(member.key)) for member in members(self._workspace))
        return sorted(rows, key=lambda row: -_rank(row[1]))

    def follow(self) -> None:
        """Begin anew if another folder has been opened."""
        if self._workspace.project.folder is not self._folder:
            self.resume(self._model)

    def pause(self) -> None:
        """Stop ranking, so that the user's stroke is computed first."""
        self._turn += 1
        self._runner.cancel()

    def resume(self, model: Model | None) -> None:
        self.pause()
        if not (model or self._model):
            return
        self._model, self._folder = model, self._workspace.project.folder
        ranking = self.ranked() if model else []
        due = [
            (found is not None, one)
            for one, found in ranking
            if not found
            or found.model is not model
            or found.objects != self._workspace.choices.wants_objects
        ]
        self._due = [one for _, one in sorted(due, key=itemgetter(0))] if len(ranking) > 1 else []
        if self._due:
            self._scheduler.later(_PAUSE, partial(self._next, self._turn))
        self.changed.emit()

    def _next(self, turn: int) -> None:
        if turn != self._turn or not (self._due and (model := self._model)):
            return
        member = self._due[0]
        work = member.work(self._workspace)
        read = (
            partial(_of_work, TrainingImage.of(work))
            if work
            else partial(_of_file, member.file, model)
        )
        job = partial(_rate, model, read, objects=self._workspace.choices.wants_objects)
        self._runner.submit(job, partial(self._note, turn))

    def _note(self, turn: int, finding: Finding) -> None:
        self._found[self._due.pop(0).key] = finding
        if not self._due or time.monotonic() > self._updated + _UPDATE:
            self._updated = time.monotonic()
            self.changed.emit()
        self._next(turn)


def _rank(finding: Finding | None) -> float:
    """An image that is unlike the painted ones comes first, and one that does not fit last."""
    if finding is None or finding.uncertainty is None:
        return -2 if finding else -1
    return finding.uncertainty + bool(finding.problem)


def _of_file(image: Input | None, model: Model) -> Frame:
    assert image
    source = Task(image.name, Path(), False, image, model, Overrides()).open()
    places = frame_places(source, model.domain.ndim)
    middle = places[len(places) // 2]
    return Frame.of(source, len(source.without_channels().arranged().shape) - len(middle), middle)


def _of_work(image: TrainingImage) -> Frame:
    whole = image.bounds
    held = set(whole.space) - set(image.axes)
    return image.frame(whole.at({a: whole.window[a][1] // 2 for a in held}))


def _rate(model: Model, read: Callable[[], Frame], progress: Progress, *, objects: bool) -> Finding:
    row: dict[str, Any] = {}
    with noting_failure(row):
        image, _ = classifier_image(read(), model.domain)
        scene = model.domain.scene(image.pixels, image.spacing)
        prediction, counts = Prediction.of(model, scene), []
        size = _VOLUME if model.domain.ndim == 3 else _PLANE
        windows = list(Window.whole(scene.native_shape).tiles(size))
        for number in np.random.default_rng(0).permutation(len(windows))[:_WINDOWS]:
            if objects:
                counts.append(find_objects(prediction, windows[number], None, progress).doubt)
            else:
                counts.append(
                    prediction.tile(windows[number], None, lambda: progress("", 0)).doubt()
                )
        return Finding(model, uncertainty(counts), prediction.warning, objects)
    return Finding(model, None, row["problem"], objects)
