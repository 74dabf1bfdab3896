"""The one runner, which brings an annotation up to date for the window, the command and Python."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.setup import with_window
from napari_egsis.workflows.request import Answer, Mode, Request, ShowPartial
from napari_egsis.workflows.step import Step
from napari_egsis.workflows.steps.outlining import OutlineStep

WHOLE_PIXELS = 2**24
"""A shared model labels up to so many pixels whole, and a larger image where it is seen."""
_Step = TypeVar("_Step", bound=Step)


class StepRunner:
    """Runs steps, and keeps one of each kind so that their caches last from stroke to stroke."""

    def __init__(self) -> None:
        self._steps: dict[type, Step] = {}

    def step(self, kind: type[_Step]) -> _Step:
        if kind not in self._steps:
            self._steps[kind] = kind()
        return self._steps[kind]  # type: ignore[return-value]

    def step_for(self, annotation: Annotation) -> Step:
        assert issubclass(annotation.step, Step)
        return self.step(annotation.step if annotation.uses_classifier else OutlineStep)

    def answer(
        self, request: Request, progress: Progress = silent, offer: ShowPartial | None = None
    ) -> Answer:
        """Run a request's step. If weights are missing, an up-to-date result is left as it is."""
        if request.fallback and request.mode != Mode.AFRESH:
            answer = self.answer(replace(request, mode=Mode.CHECK, fallback=None), progress)
            if not answer.outdated or request.mode == Mode.CHECK:
                return answer
        request, inputs = self._with_inputs(request.with_fallback(), progress)
        step, old = self.step_for(request.annotation), request.annotation.result
        draft = step.draft(request, offer)
        outdated = bool(draft.due or draft.stale)
        draft.answer.inputs = inputs
        if request.mode == Mode.CHECK and outdated:
            return replace(draft.answer, outdated=True)
        draft.begin()
        step.run(request, draft, progress)
        answer = draft.finish()
        own = answer.annotation
        if own.result.settings and own.result.labels is not old.labels:
            used = needed(own.result.settings, classifier=own.uses_classifier)
            weights = {one.network.setting: one.pinned() for one in used}
            answer.annotation = own.with_result(replace(own.result, weights=weights))
        return answer

    def updated(
        self, annotation: Annotation, project: Snapshot, progress: Progress = silent
    ) -> Annotation:
        """The annotation with all its planes or volumes up to date, also the marks set aside."""
        if annotation.searching is not annotation:
            annotation = self.updated(annotation.searching, project, progress).swapped(annotation)
        return self.answer(Request.of(annotation, project), progress).annotation

    def with_sets(
        self, project: Snapshot, annotation: Annotation, names: Iterable[str], progress: Progress
    ) -> Snapshot:
        """The project with some sets and their sources up to date on an annotation's image."""
        for name in project.definitions.in_order(names):
            if own := related(project, annotation, name):
                project = project.with_work(self.updated(own, project.with_work(own), progress))
        return project

    def _with_inputs(
        self, request: Request, progress: Progress
    ) -> tuple[Request, tuple[Annotation, ...]]:
        """Update the sets that the step reads, also on the other images that it learns from."""
        annotation, old = request.annotation, request.project
        if request.mode == Mode.CHECK or not (names := old.inputs(annotation)):
            return request, ()
        project, teaching = old, old.sharing(annotation.set_name) * annotation.step.keeps_ids
        for one in {one.id: one for one in (*teaching, annotation)}.values():
            project = self.with_sets(project, one, names, progress)
        known = set(map(id, old.annotations))
        changed = tuple(one for one in project.annotations if id(one) not in known)
        return replace(request, project=project), changed


def related(project: Snapshot, annotation: Annotation, name: str) -> Annotation | None:
    """The work of the set `name` that goes with an annotation. A shared model makes it anew.

    On a slide, that model's window moves to the annotation's. None if it would be too large.
    """
    own = project.on_image(annotation, name) or project.blank_in(name, annotation)
    if not (own and own.searching.step.shared):
        return own
    grid, whole = annotation.grid, own.image.whole(0, own.grid.channel_axis)
    if grid.level or math.prod(whole.shape) <= WHOLE_PIXELS:
        grid = whole
    if math.prod(grid.shape) > WHOLE_PIXELS and grid != annotation.grid:
        return None
    return own if not own.grid.level and own.grid.covers(grid) else with_window(own, grid)
