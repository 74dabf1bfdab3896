"""Ask the runner about the present annotation, and show its answers as they come."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.compiling import COMPILING, ensure_compiled
from napari_egsis.plugin.jobs.memory import release_memory
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.jobs.streaming import Stream
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.layers.views.annotation import DRAWING
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.overlay_layers import remove_overlays, show_overlays
from napari_egsis.plugin.segment.ranking import Ranking
from napari_egsis.plugin.segment.running.downloads import Downloads
from napari_egsis.plugin.segment.running.keeps import Keeps
from napari_egsis.plugin.segment.running.state import Pending, Phase, Situation
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.keeping import begins_next_object
from napari_egsis.settings import Settings
from napari_egsis.workflows.request import Answer, Mode, Request
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.outlining import OutlineStep

_PATIENCE = 0.2
"""After so many seconds without an answer, the status line says that it is awaited."""
_INSTANT = 0.06
"""A pause of so many seconds after a stroke is not felt."""
_DISTURBED = ("result", "kept", "shapes")
"""A result waits for a drag in these layers. It would wipe a stroke, or cut a box short."""
_MERGED = " Any marks of the next objects now count as part of it, until you undo them."


class Runs:
    changed = Signal()

    def __init__(
        self,
        session: Session,
        scheduler: Scheduler,
        runner: Runner,
        tools: Tools,
        ranking: Ranking,
        downloads: Downloads,
    ) -> None:
        self._session, self._workspace, self._scheduler = session, session.workspace, scheduler
        self._runner, self._tools = runner, tools
        self._ranking, self._downloads = ranking, downloads
        self._steps, self._keeps, self.situation = StepRunner(), Keeps(), Situation()
        self._sent: Request | None = None
        self._request: Request | None = None
        """The last request, updated with its result. None when it must be sent again."""
        self._pending = Pending.NOTHING
        self._pending_for: Annotation | None = None
        self._replacing: Annotation | None = None
        """The annotation whose result is made afresh, so that its next result can be undone."""
        self._anticipated: Any = None
        self._seen: Annotation | None = None
        self._after_keeps: list[Callable[[], None]] = []
        runner.failed.connect(self._failed)
        runner.progressed.connect(self._progressed)
        runner.idled.connect(partial(self._progressed, ""))

    def renew(self) -> None:
        """Compute the result afresh, even if it is up to date."""
        if not self._keeps.waiting:
            self._replacing = self._workspace.present
            self._ask_for(Pending.RECOMPUTE)

    def finish(self) -> None:
        if not self._keeps.waiting:
            self._ask_for(Pending.FINISH)

    def keep(self) -> None:
        """Keep as soon as the result is up to date. The next object can be marked at once."""
        annotation, now = self._workspace.needed()[0], self.situation
        if not self._keeps.waiting:
            self._ask_for(Pending.KEEP)
        self._keeps.add(annotation)
        if now.solvable or now.awaited or annotation.result.labels or annotation.edits:
            self._tools.start_afresh()

    def after_keeps(self, call: Callable[[], None]) -> None:
        """Call a function once no keep is waiting. It is dropped if one of those fails."""
        if self._keeps.waiting:
            self._after_keeps.append(call)
        else:
            call()

    def cancel(self) -> None:
        """Stop the run. What there is of its result stays."""
        self._runner.cancel()
        self.give_up_keeping("you cancelled")
        present = self._workspace.present
        self._settle_for(Pending.PAUSE if present and present.result.partial else Pending.NOTHING)
        self.tell(phase=Phase.CANCELLED, compiling=False)

    def give_up_keeping(self, reason: str) -> None:
        self._refuse(self._keeps.follow(None), reason)

    def invalidate(self) -> None:
        self._request = None

    def follow(self) -> None:
        """Bring the pending action and the request in line with the present annotation."""
        present = self._workspace.present
        if self._pending_for and self._pending_for != present:
            self._refuse(self._keeps.follow(present), "the work changed before its result came")
            self._set_pending(Pending.KEEP if self._keeps.waiting else Pending.NOTHING)
        self._keep_before_next_box(present)
        self._downloads.follow(self._workspace.choices)
        if present and not self._session.storage.missing:
            self._ask()
        else:
            self._rest()

    def anticipate(self) -> None:
        """Have SAM read the plane on screen before it is clicked, unless there is other work."""
        request, axes = self._request and self._request.with_fallback(), self._workspace.axes
        if not (request and axes and request.annotation.uses_sam) or self._runner.busy:
            return
        part = request.present
        index = axes.sliders(part)[part.space[0]] - part.window[part.space[0]][0]
        index *= len(part.space) > 2
        if (plane := (request.image, request.settings, part, index)) != self._anticipated:
            self._anticipated = plane
            self._runner.submit(
                lambda stream: self._prepare(request, stream).anticipate(index), _ignore
            )

    def tell(self, **changes: Any) -> None:
        self.situation = replace(self.situation, keeping=len(self._keeps.waiting), **changes)
        if self.situation.news[1] != self._workspace.present:  # Or an undo would bring it back.
            self.situation = replace(self.situation, news=("", None))
        self.changed.emit()

    def _keep_before_next_box(self, present: Annotation | None) -> None:
        """A box that is drawn around another object keeps the last one. A redo never does."""
        before, self._seen, project = self._seen, present, self._workspace.project
        if not (before and present) or project.redoable or project.undoable != DRAWING:
            return
        shapes, old = present.shapes, len(before.shapes)
        if before != replace(present, shapes=shapes[:old]):
            return
        first = len(self._keeps.waiting[-1].shapes) if self._keeps.waiting else 0
        for count in range(old, len(shapes)):  # A quick user draws several between two looks.
            if begins_next_object(replace(before, shapes=shapes[first:count]), shapes[count]):
                self._keeps.add(replace(before, shapes=shapes[:count]))
                self._set_pending(Pending.KEEP)
                first = count

    def _set_pending(self, pending: Pending) -> None:
        self._pending, self._pending_for = pending, self._workspace.present

    def _ask_for(self, pending: Pending) -> None:
        self._workspace.needed()
        if self._session.storage.missing:
            raise InputError("Nothing can be computed without the image.")
        self._set_pending(pending)
        self._request = None
        self._ask()

    def _settle_for(self, pending: Pending) -> None:
        """Change the pending action without sending a request for that alone."""
        before = self._pending
        self._set_pending(pending)
        if before != pending and self._request:
            self._request = self._next_request()

    def _rest(self) -> None:
        if self._sent or not self._runner.busy:
            self._runner.cancel()
            self._runner.submit(partial(ensure_compiled, self._workspace.choices.settings), _ignore)
        self._request = self._sent = None
        self._keeps.waiting, self._after_keeps = [], []
        self._set_pending(Pending.NOTHING)
        self._ranking.pause()
        self._forget_answer()

    def _forget_answer(self) -> None:
        now, self._tools.painted = self.situation, frozenset()
        self.situation = Situation(compiling=now.compiling, news=now.news)
        remove_overlays(self._workspace.viewer)

    def _next_request(self) -> Request:
        (annotation, axes, _), project = self._workspace.needed(), self._workspace.project
        if self._pending is Pending.KEEP and self._keeps.waiting:
            annotation = self._keeps.first(annotation)
        mode = self._pending.mode(live=project.controls.live and not annotation.holds_result)
        return Request.of(
            annotation,
            project.snapshot(),
            mode,
            (replace(axes, solved=None) if mode is Mode.AFRESH else axes).present(annotation.grid),
            overlays=frozenset(project.controls.overlays),
            fallback=self._downloads.fallback(annotation),
        )

    def _ask(self) -> None:
        annotation, axes, layers = self._workspace.needed()
        request, last = self._next_request(), self._sent
        if request == self._request or self._is_under_way(request):
            return
        same_image = last and (last.image, last.settings) == (request.image, request.settings)
        if not same_image:
            self._runner.cancel()
        if not last or last.annotation.id != annotation.id:
            self._forget_answer()
            release_memory()
        self._request = self._sent = request
        self._ranking.pause()
        self._runner.submit(
            partial(self._answer, request),
            partial(self._show, request),
            partial(self._show_so_far, request),
        )
        phase = Phase.SLOW if self.situation.phase is Phase.SLOW else Phase.WORKING
        self.situation = replace(self.situation, error="", phase=phase)
        self._scheduler.later(_PATIENCE, partial(self._overdue, request))
        if last and same_image and last.annotation != annotation and not annotation.uses_classifier:
            self._runner.hurry(_INSTANT)
        if seeds := layers.get("seeds"):
            note(seeds, unsaved=advice.beyond_seeds(annotation, axes))

    def _answer(self, request: Request, stream: Stream) -> Answer:
        own = request.with_fallback().annotation
        if own.uses_classifier and request.mode is not Mode.CHECK:
            ensure_compiled(Settings(), stream, objects=True)
        elif own.is_marked or request.overlays:
            ensure_compiled(own.settings, stream)
        return self._steps.answer(request, stream, stream.hand_over)

    def _prepare(self, request: Request, stream: Stream) -> Any:
        ensure_compiled(request.settings, stream)
        return self._steps.step(OutlineStep).prepare(request, request.present, stream)

    def _is_under_way(self, request: Request) -> bool:
        """The user may look through the frames while a run goes through them all."""
        known, streaming = self._request, self.situation.phase is Phase.STREAMING
        if not (known and streaming) or request.overlays or request.annotation.step.shared:
            return False
        return replace(request, present=known.present) == known

    def _is_due(self, request: Request) -> bool:
        self._workspace.sync_if_due()
        return request is self._sent and self._request is not None

    def _show_so_far(self, request: Request, answer: Answer) -> None:
        if self._is_due(request) and not self._workspace.needed()[2].is_dragged(*_DISTURBED):
            if request.mode is Mode.AFRESH:  # From here on, the result says what is left to do.
                self._settle_for(Pending.FINISH)
            self._take(answer, Phase.STREAMING)

    def _show(self, request: Request, answer: Answer) -> None:
        if not self._is_due(request):
            return
        (_, axes, layers), pending = self._workspace.needed(), self._pending
        if layers.is_dragged(*() if pending is Pending.KEEP else _DISTURBED):
            self._request = None  # It is asked for again when the stroke ends.
            return
        self._settle_for(pending if pending is Pending.PAUSE else Pending.NOTHING)
        fit = answer.model if request.annotation.step.shared else None
        self._ranking.resume(getattr(fit, "model", None))
        if not answer.prepared:
            self._runner.submit(partial(self._prepare, request.with_fallback()), _ignore)
        self._take(answer, Phase.IDLE)
        self._replacing = None
        show_overlays(
            axes, self._tools.classes, layers.get("seeds"), answer.overlays, request.present
        )
        if pending is Pending.KEEP:
            self._keep()

    def _take(self, answer: Answer, phase: Phase) -> None:
        """Make an answer the present annotation's result."""
        assert self._request
        self._tools.painted, new = answer.ids, answer.annotation
        said = {name: getattr(answer, name) for name in ("ids", "solvable", "outdated", "advice")}
        self.situation = replace(self.situation, phase=phase, **said)
        old = self._workspace.needed()[0]
        self._workspace.project.set_inputs(old, answer.inputs)
        self._request = self._request.with_result(new)
        differs = (old.result.labels, old.objects.labels) != (new.result.labels, new.objects.labels)
        if self._replacing == old and old.result.labels and differs:
            self._replacing = None
            self._workspace.change("segmenting", old.with_result(new.result, new.objects))
        else:
            self._workspace.set_result(new)

    def _keep(self) -> None:
        workspace, self._request = self._workspace, None
        merged = self._keeps.waiting[0] != workspace.present
        try:
            annotation, ids = self._keeps.take(workspace.needed()[0])
        except InputError as error:
            self._after_keeps = []
            workspace.problems.refuse(str(error) + _MERGED * merged)
            workspace.sync()
            return
        self._pending = Pending.KEEP if self._keeps.waiting else Pending.NOTHING
        self._pending_for = self._seen = annotation
        workspace.change("keeping", annotation)
        news = f"Kept {advice.objects(ids)}." if ids else "The last box held no new object."
        self.tell(news=(news, annotation))
        while self._after_keeps and not self._keeps.waiting:
            with workspace.explaining():
                self._after_keeps.pop(0)()

    def _refuse(self, dropped: list[Annotation], reason: str) -> None:
        if dropped:
            self._after_keeps = []
            merged = dropped[0] != self._pending_for
            self._workspace.problems.refuse(f"Nothing was kept, since {reason}." + _MERGED * merged)

    def _overdue(self, request: Request) -> None:
        if request is self._sent and self.situation.awaited:
            self.tell(phase=Phase.SLOW)

    def _progressed(self, stage: str, _share: float = 0.0) -> None:
        if (stage == COMPILING) != self.situation.compiling:
            self.tell(compiling=stage == COMPILING)

    def _failed(self, text: str) -> None:
        self.give_up_keeping("its result could not be made")
        self._settle_for(Pending.NOTHING)
        self.tell(error=text, phase=Phase.IDLE)


def _ignore(_outcome: Any) -> None:
    """Take the outcome of a job that only gets something ready."""
