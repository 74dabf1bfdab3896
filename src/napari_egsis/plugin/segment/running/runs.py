"""Ask the worker about the present annotation, and show its answers as they come."""

from dataclasses import replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.compiling import COMPILING, ensure_compiled
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.classifying.controller import Classifying
from napari_egsis.plugin.segment.objects.finder import Finder
from napari_egsis.plugin.segment.overlay_layers import remove_overlays, show_overlays
from napari_egsis.plugin.segment.request import Request, request_for
from napari_egsis.plugin.segment.running.answering import answer_with
from napari_egsis.plugin.segment.running.downloads import Downloads
from napari_egsis.plugin.segment.running.keeps import Keeps
from napari_egsis.plugin.segment.solver import Answer, Solver
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.objects.completeness import finds_objects

_PATIENCE = 0.2
"""After so many seconds without an answer, the status line says that it is awaited."""
_INSTANT = 0.06
"""A pause of so many seconds after a stroke is not felt."""
_MERGED = " Any marks of the next objects now count as part of it, until you undo them."


class Runs:
    changed = Signal()

    def __init__(
        self,
        session: Session,
        scheduler: Scheduler,
        runner: Runner,
        tools: Tools,
        classifying: Classifying,
        downloads: Downloads,
    ) -> None:
        self._session, self._workspace, self._scheduler = session, session.workspace, scheduler
        self._runner, self._tools = runner, tools
        self._classifying, self._downloads = classifying, downloads
        self._solver = Solver()
        self._finder = Finder(self._solver)
        self.situation = advice.Situation()
        self._last: Request | None = None
        self._request: Request | None = None
        """What the last one amounts to now, unless it has to be made again."""
        self._wish: tuple[str, Annotation | None] = "", None
        """What the user has asked for beyond 'Live'. It lapses when the annotation changes.

        The wish to keep outlasts further marks, which are those of the next object.
        """
        self._keeps = Keeps()
        self._replacing: Annotation | None = None
        """Its result is being made afresh and may not be had again, so the next one is a step."""
        self._anticipated: Any = None
        runner.failed.connect(self._failed)
        runner.progressed.connect(self._progressed)
        runner.idled.connect(partial(self._progressed, ""))

    def renew(self) -> None:
        """Compute the result afresh, even if it is up to date."""
        if not self._keeps.waiting:
            self._replacing = self._workspace.present
            self._want("renew")

    def finish(self) -> None:
        if not self._keeps.waiting:
            self._want("finish")

    def keep(self) -> None:
        """As soon as the result is up to date. The next object can be marked at once."""
        annotation, now = self._workspace.needed()[0], self.situation
        if not self._keeps.waiting:
            self._want("keep")
        self._keeps.add(annotation)
        if now.solvable or now.awaited or annotation.result.labels or annotation.edits:
            self._tools.start_afresh()

    def cancel(self) -> None:
        """What is there of a result stays, and moving through its planes does not resume it."""
        self._runner.cancel()
        self.give_up_keeping("you cancelled")
        present = self._workspace.present
        self._settle_for("pause" if present and present.result.partial else "")
        self.tell(awaited=False, waiting=False, compiling=False, streaming=False, cancelled=True)

    def give_up_keeping(self, reason: str) -> None:
        self._refuse(self._keeps.follow(None), reason)

    def invalidate(self) -> None:
        self._request = None

    def follow(self) -> None:
        wisher, present = self._wish[1], self._workspace.present
        if wisher and wisher != present:
            self._refuse(self._keeps.follow(present), "the work changed before its result came")
            self._wish = ("keep", present) if self._keeps.waiting else ("", None)
        self._downloads.follow(self._workspace.choices)
        if self._workspace.present and not self._session.storage.missing:
            self._ask()
        else:
            self._rest()

    def anticipate(self) -> None:
        """Have SAM read the plane on screen before it is clicked, unless there is other work."""
        request, axes = self._request, self._workspace.axes
        if not (request and axes and request.usable().annotation.uses_sam) or self._runner.busy:
            return
        part = request.present
        index = axes.sliders(part)[part.space[0]] - part.window[part.space[0]][0]
        plane = request.usable().source, part, index if len(part.space) > 2 else 0
        if plane != self._anticipated:
            self._anticipated = plane
            self._runner.submit(partial(self._solver.anticipate, *plane), _ignore)

    def tell(self, **changes: Any) -> None:
        self.situation = replace(self.situation, keeping=len(self._keeps.waiting), **changes)
        if self.situation.news[1] != self._workspace.present:  # Or it would come back with that.
            self.situation = replace(self.situation, news=("", None))
        self.changed.emit()

    def _want(self, wish: str) -> None:
        annotation = self._workspace.needed()[0]
        if self._session.storage.missing:
            raise InputError("Nothing can be computed without the image.")
        self._wish, self._request = (wish, annotation), None
        self._ask()

    def _settle_for(self, wish: str) -> None:
        """Without asking again for that alone."""
        before, self._wish = self._wish[0], (wish, self._workspace.present)
        if before != wish and self._request:
            self._request = self._next_request()

    def _rest(self) -> None:
        if self._last or not self._runner.busy:
            self._runner.cancel()
            self._runner.submit(partial(ensure_compiled, self._workspace.choices.settings), _ignore)
        self._request = self._last = None
        self._wish, self._keeps.waiting = ("", None), []
        self._classifying.survey.pause()
        self._forget_answer()

    def _forget_answer(self) -> None:
        now, self._tools.painted = self.situation, frozenset()
        self.situation = advice.Situation(compiling=now.compiling, news=now.news)
        remove_overlays(self._workspace.viewer)

    def _next_request(self) -> Request:
        (annotation, axes, _), wish = self._workspace.needed(), self._wish[0]
        if wish == "keep" and self._keeps.waiting:
            annotation = self._keeps.first(annotation)
        controls = self._workspace.project.controls
        request = request_for(
            annotation, axes, controls, afresh=wish == "renew", keeping=wish == "keep"
        )
        return replace(
            request,
            solve=wish != "pause" if wish else controls.live,
            course=self._classifying.course(),
            makeshift=self._downloads.makeshift(annotation),
        )

    def _ask(self) -> None:
        annotation, axes, layers = self._workspace.needed()
        request, last = self._next_request(), self._last
        if request == self._request or self._is_under_way(request):
            return
        same_source = last is not None and last.source == request.source
        if not same_source:
            self._runner.cancel()
        if not last or last.annotation.id != annotation.id:
            self._forget_answer()
        self._request = self._last = request
        self._classifying.survey.pause()
        solver: Any = self._finder if finds_objects(annotation) else self._solver
        solver = self._classifying.tutor if request.course else solver
        self._runner.submit(
            partial(answer_with, solver, request),
            partial(self._show, request),
            partial(self._show_so_far, request),
        )
        self.situation = replace(
            self.situation, error="", cancelled=False, awaited=True, streaming=False
        )
        self._scheduler.later(_PATIENCE, partial(self._overdue, request))
        if last and same_source and last.annotation != annotation and solver is self._solver:
            self._runner.hurry(_INSTANT)
        if seeds := layers.get("seeds"):
            note(seeds, unsaved=advice.beyond_seeds(annotation, axes))

    def _is_under_way(self, request: Request) -> bool:
        """The user may look through the frames while a run goes through them all."""
        known = self._request
        if not (known and self.situation.streaming) or request.overlays or request.course:
            return False
        return replace(request, present=known.present) == known

    def _is_due(self, request: Request) -> bool:
        self._workspace.sync_if_due()
        return request is self._last and self._request is not None

    def _show_so_far(self, request: Request, answer: Answer) -> None:
        if self._is_due(request) and not self._workspace.needed()[2].is_dragged("result", "kept"):
            if request.afresh:  # From here on, the result itself says what is left to do.
                self._settle_for("finish")
            self._note(answer, streaming=True)
            self._put(replace(answer.result, partial=True))

    def _show(self, request: Request, answer: Answer) -> None:
        if not self._is_due(request):
            return
        (_, axes, layers), wish = self._workspace.needed(), self._wish[0]
        if layers.is_dragged(*() if wish == "keep" else ("result", "kept")):
            self._request = None  # It is asked for again when the stroke ends.
            return
        self._settle_for("pause" if wish == "pause" else "")
        self._note(answer, streaming=False)
        self._classifying.survey.resume(answer.model)
        if not answer.prepared:
            source = request.usable().source
            self._runner.submit(partial(self._solver.prepare, source, request.present), _ignore)
        self._put(answer.result)
        self._replacing = None
        seeds = layers.get("seeds")
        show_overlays(axes, self._tools.classes, seeds, answer.overlays, request.present)
        if wish == "keep":
            self._keep()

    def _keep(self) -> None:
        workspace, self._request = self._workspace, None
        merged = self._keeps.waiting[0] != workspace.present
        try:
            annotation, ids = self._keeps.take(workspace.needed()[0])
        except InputError as error:
            workspace.problems.refuse(str(error) + _MERGED * merged)
            workspace.sync()
            return
        self._wish = ("keep", annotation) if self._keeps.waiting else ("", None)
        workspace.change("keeping", annotation)
        self.tell(news=(f"Kept {advice.objects(ids)}.", annotation))

    def _refuse(self, dropped: list[Annotation], reason: str) -> None:
        if dropped:
            merged = dropped[0] != self._wish[1]
            self._workspace.problems.refuse(f"Nothing was kept, since {reason}." + _MERGED * merged)

    def _note(self, answer: Answer, *, streaming: bool) -> None:
        self._tools.painted = answer.ids
        self.situation = replace(
            self.situation,
            ids=answer.ids,
            solvable=answer.solvable,
            outdated=answer.outdated,
            warning=answer.warning,
            stray=answer.stray,
            bounded=answer.bounded,
            awaited=False,
            waiting=False,
            streaming=streaming,
        )

    def _put(self, result: Result) -> None:
        assert self._request
        annotation = self._workspace.needed()[0]
        old, self._request = annotation.result, replace(self._request, result=result)
        differs = (old.labels, old.objects) != (result.labels, result.objects)
        if self._replacing == annotation and old.labels and differs:
            self._replacing = None
            self._workspace.change("segmenting", replace(annotation, result=result))
        else:
            self._workspace.set_result(result)

    def _overdue(self, request: Request) -> None:
        if request is self._last and self.situation.awaited:
            self.tell(waiting=True)

    def _progressed(self, stage: str, _share: float = 0.0) -> None:
        if (stage == COMPILING) != self.situation.compiling:
            self.tell(compiling=stage == COMPILING)

    def _failed(self, text: str) -> None:
        self.give_up_keeping("its result could not be made")
        self._settle_for("")
        self.tell(error=text, awaited=False, waiting=False, streaming=False)


def _ignore(_outcome: Any) -> None:
    """For a job that only gets something ready."""
