"""How unsure the classifier is of each image, found while the user pauses."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_egsis.batch.predicting.inputs import Input
from napari_egsis.batch.predicting.task import Task
from napari_egsis.batch.recipe import noting_failure
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Prediction, uncertainty
from napari_egsis.engine.classifier.windows import Window
from napari_egsis.engine.progress import Progress
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.specimens import Frame, frame_places, specimen_for
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.segment.classifying.lessons import Page
from napari_egsis.plugin.workspace.choosing import on_offer
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation

_PAUSE = 1.0
_PLANE, _VOLUME, _WINDOWS = (1, 1024, 1024), (8, 256, 256), 3
"""A larger image is judged by a few windows of this size, and a series by its middle frame."""


@dataclass(frozen=True)
class Finding:
    model: Model
    uncertainty: float | None
    problem: str = ""


class Survey:
    changed = Signal()

    def __init__(self, workspace: Workspace, runner: Runner, scheduler: Scheduler) -> None:
        self._workspace, self._runner, self._scheduler = workspace, runner, scheduler
        self._model: Model | None = None
        self._found: dict[Hashable, Finding] = {}
        self._turn = 0

    def ranking(self) -> list[tuple[str, Any, Finding | None]]:
        """Each entry of `on_offer` that the classifier is for, by name: the least sure first."""
        rows = [
            (name, entry, self._found.get(key) if self._model else None)
            for name, entry, key, _ in self._entries()
        ]
        return sorted(rows, key=lambda row: -_rank(row[2]))

    @property
    def left(self) -> int:
        """How many images the present classifier has yet to see."""
        return sum(not (one and one.model is self._model) for *_, one in self.ranking()) * bool(
            self._model
        )

    def pause(self) -> None:
        """The user's stroke comes first."""
        self._turn += 1
        self._runner.cancel()

    def resume(self, model: Model | None) -> None:
        self.pause()
        self._model = model
        if model:
            self._scheduler.later(_PAUSE, partial(self._next, self._turn))
        self.changed.emit()

    def _entries(self) -> list[tuple[str, Any, Hashable, Input | Annotation]]:
        """An image keeps its key as it is opened and left."""
        project = self._workspace.project
        entries: list[tuple[str, Any, Hashable, Input | Annotation]] = []
        annotations = {a.id: a for a in project.annotations if a.job == "classify"}
        for name, entry in on_offer(self._workspace).items():
            if isinstance(entry, Input):
                entries.append((name, entry, entry, entry))
            elif isinstance(entry, str) and (own := annotations.get(entry)):
                key = project.folder and project.folder.input_of(own.image)
                entries.append((name, entry, key or entry, own))
        return entries

    def _next(self, turn: int) -> None:
        if turn != self._turn or not (model := self._model):
            return
        entries = self._entries()
        due = [e for e in entries if not (e[2] in self._found and self._found[e[2]].model is model)]
        if due and len(entries) > 1:
            *_, key, image = max(
                due, key=lambda e: _rank(self._found[e[2]]) if e[2] in self._found else 2
            )
            read = (
                partial(_of_file, image, model)
                if isinstance(image, Input)
                else partial(_of_page, Page.of(image))
            )
            self._runner.submit(partial(_judge, model, read), partial(self._note, turn, key))

    def _note(self, turn: int, key: Hashable, finding: Finding) -> None:
        self._found[key] = finding
        self.changed.emit()
        self._next(turn)


def _rank(finding: Finding | None) -> float:
    return -1 if finding is None else -2 if finding.uncertainty is None else finding.uncertainty


def _of_file(image: Input, model: Model) -> Frame:
    source, ndim = Task(image, Path(), model, Overrides()).open(), model.domain.ndim
    places = frame_places(source, ndim)
    middle = places[len(places) // 2]
    return Frame.of(source, len(source.without_channels().arranged().shape) - len(middle), middle)


def _of_page(page: Page) -> Frame:
    held = set(page.whole.space) - set(page.free)
    return page.frame(page.whole.at({a: page.whole.window[a][1] // 2 for a in held}))


def _judge(model: Model, read: Callable[[], Frame], progress: Progress) -> Finding:
    row: dict[str, Any] = {}
    with noting_failure(row):
        specimen, _ = specimen_for(read(), model.domain)
        scene = model.domain.scene(specimen.pixels, specimen.spacing)
        prediction, doubt = Prediction.of(model, scene), np.zeros(3)
        size = _VOLUME if model.domain.ndim == 3 else _PLANE
        windows = list(Window.whole(scene.native_shape).tiles(size))
        for number in np.random.default_rng(0).permutation(len(windows))[:_WINDOWS]:
            doubt += prediction.tile(windows[number], None, lambda: progress("", 0)).doubt()
        return Finding(model, uncertainty(doubt))
    return Finding(model, None, row["problem"])
