"""What every worker's answer has in common: no download behind the user's back, and a record."""

from dataclasses import replace
from typing import Protocol

from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.segment.request import Request
from napari_egsis.plugin.segment.solver import Answer
from napari_egsis.project.objects.completeness import finds_objects


class Worker(Protocol):
    def answer(self, request: Request, progress: Progress) -> Answer: ...


def answer_with(worker: Worker, request: Request, progress: Progress) -> Answer:
    """While weights are lacking, a result that is up to date stays, and others are makeshifts."""
    answer = None
    if request.makeshift and not request.afresh:
        answer = worker.answer(replace(request, solve=False, overlays=frozenset()), progress)
    if not answer or (answer.outdated and request.solve):
        answer = worker.answer(request.usable(), progress)
    result = replace(answer.result, partial=answer.result.partial and answer.outdated)
    if result.settings and result.labels is not request.result.labels:
        classifier = bool(request.course) or finds_objects(request.annotation)
        used = needed(result.settings, classifier=classifier)
        result = replace(result, weights={one.network.setting: one.pinned() for one in used})
    return replace(answer, result=result)
