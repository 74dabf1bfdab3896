"""The one runner, which brings an annotation up to date for the window, the command and Python."""

from dataclasses import replace
from typing import TypeVar

from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.request import Answer, Mode, Request, ShowPartial
from napari_egsis.workflows.step import Step
from napari_egsis.workflows.steps.outlining import OutlineStep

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
        request = self._with_earlier_sets(request.with_fallback(), progress)
        step, old = self.step_for(request.annotation), request.annotation.result
        draft = step.draft(request, offer)
        outdated = bool(draft.due or draft.stale)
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

    def _with_earlier_sets(self, request: Request, progress: Progress) -> Request:
        """A set that has no work on this image yet is made with its shared model, if it has one."""
        annotation, project = request.annotation, request.project
        if not annotation.step.reads_earlier_sets:
            return request
        earlier = {}
        for name, own in project.earlier(annotation).items():
            if own := own or project.blank_in(name, annotation):
                earlier[name] = (
                    own if request.mode == Mode.CHECK else self.updated(own, project, progress)
                )
        others = [one for one in project.annotations if one.place != annotation.place]
        project = replace(project, annotations=(*earlier.values(), *others))
        return replace(request, project=project, earlier={n: a.objects for n, a in earlier.items()})
