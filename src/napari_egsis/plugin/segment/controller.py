"""The Segment dock's logic: ask the worker about the present annotation, and show its answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from napari.components import ViewerModel

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.compiling import COMPILING, ensure_compiled
from napari_egsis.plugin.jobs.controller import Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.layers.views.watch import slice_of
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.classifying import following
from napari_egsis.plugin.segment.classifying.controller import Classifying
from napari_egsis.plugin.segment.display import Display
from napari_egsis.plugin.segment.objects.finder import Finder
from napari_egsis.plugin.segment.objects.proofreading import Proofreading
from napari_egsis.plugin.segment.overlay_layers import remove_overlays, show_overlays
from napari_egsis.plugin.segment.request import Request, request_for
from napari_egsis.plugin.segment.solver import Answer, Solver
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.plugin.workspace.choosing import NewImages
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.objects.completeness import finds_objects
from napari_egsis.project.objects.keeping import keep

_PATIENCE = 0.2
"""After so many seconds without an answer, the status line says that it is awaited."""
_INSTANT = 0.06
"""A pause of so many seconds after a stroke is not felt."""
_STILL = 0.25
"""A view that has not moved for so many seconds has been chosen."""


class SegmentController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session_of(viewer, scheduler)
        self.workspace, self.storage = self.session.workspace, self.session.storage
        super().__init__(self.workspace.viewer, scheduler)
        self.problems = self.workspace.problems
        self.tools, self.display = Tools(self.workspace), Display(self.workspace)
        self._solver = Solver()
        self._finder = Finder(self._solver)
        self.proofreading = Proofreading(self.session, self.tools, self._new_runner())
        self.proofreading.told.connect(self._proofread)
        self.classifying = Classifying(
            self.workspace, scheduler, self._new_runner(), self._new_runner()
        )
        self._situation, self._pans = advice.Situation(), 0
        self._last: Request | None = None
        self._request: Request | None = None
        """The last one, unless it has to be made again."""
        self._keeping: Annotation | None = None
        """What to keep, as soon as its result is up to date."""
        self._renewing: Annotation | None = None
        """What to compute afresh, even if its result is up to date."""
        self._slice, self._new_images = slice_of(self.viewer), NewImages(self.workspace)
        self._on_view = self._debounced(self._view_changed)
        self._on_tool = self._debounced(self._tool_changed)
        camera = camera_of(self.viewer).events
        self._debounced(self._panned).watch(
            [camera.center, camera.zoom, self.viewer.dims.events.point]
        )
        self.runner.failed.connect(self._failed)
        self.runner.progressed.connect(self._progressed)
        self.runner.idled.connect(partial(self._progressed, ""))
        self.workspace.layers_changed.connect(self._new_images.take)
        self.workspace.changed.connect(self._update)
        self.workspace.settling.connect(self.proofreading.finish)
        self.workspace.sync_layers()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.busy

    def action(self, change: Callable[..., Any]) -> Callable[..., None]:
        """A change as a callback for a widget or a key."""

        def callback(*arguments: Any) -> None:
            self.workspace.sync()
            with self.explaining():
                change(*arguments)
            self._update()

        return callback

    def set_controls(self, **changes: Any) -> None:
        project = self.workspace.project
        project.controls = replace(project.controls, **changes)

    def segment(self) -> None:
        self.workspace.sync(everything=True)
        self._renewing, self._request = self.workspace.needed()[0], None
        self._ask()

    def keep(self) -> None:
        """Strokes that are not in the result yet count too, so it is brought up to date first."""
        self.workspace.sync(everything=True)
        if self.workspace.choices.job == "classify":
            raise InputError(
                "Keeping would clear the strokes that teach the classifier. Use 'Apply to all'."
            )
        self._keeping, self._request = self.workspace.needed()[0], None
        self._ask()

    def undo(self) -> None:
        if not self.proofreading.take_back():
            self._go(self.workspace.undo, "Undid", self.workspace.project.undoable)

    def redo(self) -> None:
        self._go(self.workspace.redo, "Redid", self.workspace.project.redoable)

    def remove_image(self) -> None:
        image, folder = self.workspace.needed()[0].image, self.workspace.project.folder
        what = "the work on " * bool(folder and folder.input_of(image)) + f"'{image.name}'"
        self.workspace.remove()
        self._tell(news=(f"Removed {what}. Undo brings it back.", self.workspace.present))

    def cancel(self) -> None:
        proofreading = self.proofreading.runner.busy and not self.runner.busy
        self.proofreading.cancel()
        self.runner.cancel()
        self._drop_wishes()
        self._tell(waiting=False, compiling=False, cancelled=not proofreading)

    def close(self) -> None:
        self.proofreading.finish()
        super().close()
        self.proofreading.put_down()

    def halt(self) -> None:
        self.workspace.changed.disconnect(self._update)
        self.workspace.settling.disconnect(self.proofreading.finish)
        self.workspace.layers_changed.disconnect(self._new_images.take)
        self._request, self._pans = None, self._pans + 1
        self.classifying.survey.pause()
        self.proofreading.cancel()
        super().halt()

    def _go(self, move: Callable[[], None], verb: str, step: str | None) -> None:
        move()
        if following.follows(self.workspace) and self.workspace.present:
            following.reveal(self.workspace)
            self._panned()
        if step:
            self._tell(news=(f"{verb} {step}.", self.workspace.present))

    def _tool_changed(self) -> None:
        self.tools.follow()
        self.proofreading.follow()
        self._tell()

    def _proofread(self, news: str) -> None:
        self._tell(news=(news, self.workspace.present))

    def _panned(self) -> None:
        if following.on_other_plane(self.workspace):
            self._view_rested(self._pans)
        elif following.follows(self.workspace):
            self._pans += 1
            self._scheduler.later(_STILL, partial(self._view_rested, self._pans))

    def _view_rested(self, pans: int) -> None:
        if pans == self._pans:
            self.workspace.sync()
            following.follow(self.workspace)
            self._tell()

    def _view_changed(self) -> None:
        before, self._slice = self._slice, slice_of(self.viewer)
        if before == self._slice:  # The image was refreshed, perhaps after an edit in place.
            self._request = None
        self._update()

    def _update(self) -> None:
        workspace, dims = self.workspace, self.viewer.dims
        if following.lacks_window(workspace):
            following.follow(workspace)  # That changes the workspace, which calls this again.
            self._panned()
            return
        present, own = workspace.present, workspace.layers.all() if workspace.layers else []
        if self._keeping and self._keeping != present:
            self._keeping = None
            self.problems.refuse("Nothing was kept, since the work changed before its result came.")
        self.classifying.survey.follow()
        if present and not self.storage.missing:
            self._ask()
        else:
            self._rest()
        self.display.follow()
        self.proofreading.follow()
        images = map(workspace.images.layer, present.images if present else ())
        self._on_view.watch(
            [dims.events.point, dims.events.order, *events_of(images, ["set_data"])]
        )
        self._on_tool.watch(
            [
                self.viewer.layers.selection.events.active,
                dims.events.ndisplay,
                *events_of(image_layers(self.viewer), ["visible"]),
                *events_of(
                    [*own, self.proofreading.layer],
                    ["mode", "selected_label", "brush_size", "visible"],
                ),
            ]
        )
        self._tell()

    def _rest(self) -> None:
        if self._last or not self.runner.busy:
            self.runner.cancel()
            self.runner.submit(partial(ensure_compiled, self.workspace.choices.settings), _ignore)
        self._request = self._last = self._renewing = None
        self.classifying.survey.pause()
        self._forget_answer()

    def _forget_answer(self) -> None:
        now, self.tools.painted = self._situation, frozenset()
        self._situation = advice.Situation(compiling=now.compiling, news=now.news)
        remove_overlays(self.viewer)

    def _next_request(self) -> Request:
        annotation, axes, _ = self.workspace.needed()
        afresh, keeping = self._renewing == annotation, self._keeping is not None
        controls = self.workspace.project.controls
        request = request_for(annotation, axes, controls, afresh=afresh, keeping=keeping)
        return replace(request, course=self.classifying.course())

    def _drop_wishes(self) -> None:
        """Without asking again for that alone."""
        wished, self._keeping, self._renewing = self._keeping or self._renewing, None, None
        if wished and self._request:
            self._request = self._next_request()

    def _ask(self) -> None:
        annotation, axes, layers = self.workspace.needed()
        if self.storage.missing:
            self._keeping = None
            raise InputError("Nothing can be computed without the image.")
        request, last = self._next_request(), self._last
        if request == self._request:
            return
        same_source = last is not None and last.source == request.source
        if not same_source:
            self.runner.cancel()
        if not last or last.annotation.id != annotation.id:
            self._forget_answer()
        self._request = self._last = request
        self.classifying.survey.pause()
        solver: Any = self._finder if finds_objects(annotation) else self._solver
        solver = self.classifying.tutor if request.course else solver
        self.runner.submit(partial(solver.answer, request), partial(self._show, request))
        self._situation = replace(self._situation, error="", cancelled=False, awaited=True)
        self._scheduler.later(_PATIENCE, partial(self._overdue, request))
        if last and same_source and last.annotation != annotation and solver is self._solver:
            self.runner.hurry(_INSTANT)
        if seeds := layers.get("seeds"):
            note(seeds, unsaved=advice.beyond_seeds(annotation, axes))

    def _show(self, request: Request, answer: Answer) -> None:
        workspace = self.workspace
        workspace.sync_if_due()
        if request is not self._request:
            return
        annotation, axes, layers = workspace.needed()
        if layers.is_dragged(*() if self._keeping else ("result", "kept")):
            self._request = None  # It is asked for again when the stroke ends.
            return
        keeping, self.tools.painted = self._keeping, answer.ids
        self._drop_wishes()
        self._request = replace(self._request, result=answer.result)
        self._situation = replace(
            self._situation,
            ids=answer.ids,
            solvable=answer.solvable,
            outdated=answer.outdated,
            awaited=False,
            waiting=False,
        )
        self.classifying.survey.resume(answer.model)
        if not answer.prepared:
            self.runner.submit(
                partial(self._solver.prepare, request.source, request.present), _ignore
            )
        if request.afresh and annotation.result.labels:  # That one may not be had again.
            workspace.change("segmenting", replace(annotation, result=answer.result))
        else:
            workspace.set_result(answer.result)
        show_overlays(
            axes, self.tools.classes, layers.get("seeds"), answer.overlays, request.present
        )
        if keeping:
            self.action(self._keep)()

    def _keep(self) -> None:
        annotation, ids = keep(self.workspace.needed()[0])
        self.workspace.change("keeping", annotation)
        self.tools.start_afresh()
        self._tell(news=(f"Kept {advice.objects(ids)}.", annotation))

    def _overdue(self, request: Request) -> None:
        if request is self._request and self._situation.awaited:
            self._tell(waiting=True)

    def _progressed(self, stage: str, _share: float = 0.0) -> None:
        if (stage == COMPILING) != self._situation.compiling:
            self._tell(compiling=stage == COMPILING)

    def _failed(self, text: str) -> None:
        self._drop_wishes()
        self._tell(error=text, awaited=False, waiting=False)

    def _tell(self, **changes: Any) -> None:
        self._situation = replace(self._situation, **changes)
        if self._situation.news[1] != self.workspace.present:  # Or it would come back with that.
            self._situation = replace(self._situation, news=("", None))
        self.say(advice.status(self.session, self._situation, self.proofreading.hint))
        self.changed.emit()


def _ignore(_outcome: Any) -> None:
    """For a job that only gets something ready."""
