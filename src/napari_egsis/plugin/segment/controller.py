"""The Segment dock's logic: the user's actions, and what it watches in the viewer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel

from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import read_classifier
from napari_egsis.plugin.jobs.compiling import SHAPES_COMPILED, compile_shapes
from napari_egsis.plugin.jobs.controller import Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.layers.views.watch import slice_of
from napari_egsis.plugin.segment import advice, slides, uncertain
from napari_egsis.plugin.segment.display import Display
from napari_egsis.plugin.segment.navigation import Navigation
from napari_egsis.plugin.segment.proofreading import Proofreading
from napari_egsis.plugin.segment.ranking import Ranking
from napari_egsis.plugin.segment.running.downloads import Downloads, without
from napari_egsis.plugin.segment.running.runs import Runs
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.plugin.segment.training import TrainingRuns
from napari_egsis.plugin.workspace.choosing import NewImages, takes_whole
from napari_egsis.plugin.workspace.importing_objects import import_outlines
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.edits.definitions import add_set, use_classifier
from napari_egsis.project.edits.options import set_options
from napari_egsis.project.edits.setup import with_settings, with_window
from napari_egsis.project.options import SetOptions
from napari_egsis.project.view import DockStep
from napari_egsis.settings import Settings
from napari_egsis.workflows.steps.outlining import OutlineStep

_STILL = 0.25
"""A view that has not moved for so many seconds has been chosen."""


class SegmentController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session_of(viewer, scheduler)
        self.workspace, self.storage = self.session.workspace, self.session.storage
        super().__init__(self.workspace.viewer, scheduler)
        self.problems = self.workspace.problems
        self.tools = Tools(self.workspace)
        self.display = Display(self.workspace, self.session.coloring)
        self.proofreading = Proofreading(self.session, self.tools, self._new_runner())
        self.proofreading.told.connect(self._proofread)
        self.applying, self.ranking = (
            self.session.applying,
            Ranking(self.workspace, self._new_runner(), scheduler),
        )
        self.importer = self._new_runner()
        self.importer.failed.connect(self.problems.refuse)
        self.training = TrainingRuns(self.workspace, self._new_runner(), scheduler)
        self.training.told.connect(self._proofread)
        self.downloads = Downloads(self._new_runner())
        self.runs = Runs(
            self.session, scheduler, self.runner, self.tools, self.ranking, self.downloads
        )
        self.navigation = Navigation(self.workspace, self.runs, self.ranking)
        self._tell, self._pans = self.runs.tell, 0
        self.visited: uncertain.Place = {}
        """The uncertain slice or frame that the user was last taken to."""
        self._slice, self._new_images = slice_of(self.viewer), NewImages(self.workspace)
        self._on_view = self._debounced(self._view_changed)
        self._on_tool = self._debounced(self._tool_changed)
        camera = camera_of(self.viewer).events
        self._debounced(self._panned).watch(
            [camera.center, camera.zoom, self.viewer.dims.events.point]
        )
        self.runs.changed.connect(self._report)
        self.runner.idled.connect(self._idled)
        self.downloads.changed.connect(self._update)
        self.workspace.layers_changed.connect(self._new_images.take)
        self.workspace.changed.connect(self._update)
        self.workspace.settling.connect(self.proofreading.finish)
        self.workspace.sync_layers()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.busy or self.storage.opener.busy

    @property
    def step(self) -> DockStep:
        """The step on screen. Until the user chooses one, it follows whether an image is open."""
        return self.workspace.project.controls.step or (
            "Segment" if self.workspace.present else "Images"
        )

    def action(self, change: Callable[..., Any]) -> Callable[..., None]:
        """Wrap a change as a callback that reads the layers first, and shows bad input."""

        def callback(*arguments: Any) -> None:
            self.workspace.sync()
            with self.explaining():
                change(*arguments)
            self._update()

        return callback

    def get_shapes_ready(self) -> None:
        """Compile napari's kernels for boxes and lassos. Those tools wait until that is done."""

        def ready(_: None) -> None:
            self.tools.shapes_ready, tool, self.tools.awaited = True, self.tools.awaited, None
            if tool and not self.proofreading.tool:
                self.action(self.tools.use)(tool)

        if not SHAPES_COMPILED.is_set():
            self.tools.shapes_ready = False
            self._new_runner().submit(compile_shapes, ready)

    def set_controls(self, **changes: Any) -> None:
        project = self.workspace.project
        project.controls = replace(project.controls, **changes)

    def segment(self) -> None:
        """Finish an unfinished result, or else compute the result again."""
        self.workspace.sync(everything=True)
        if self.workspace.needed()[0].result.partial:
            self.runs.finish()
        else:
            self.runs.renew()

    def use_sam(self, wanted: bool) -> None:
        prior: Any = "sam2" if wanted else "none"
        self._choose_settings(replace(self.workspace.choices.settings, prior=prior))
        if (present := self.workspace.present) and not present.is_marked:
            self.tools.use(present.usual_tool)

    def decline_download(self) -> None:
        if lack := self.downloads.lack:
            self._choose_settings(without(self.workspace.choices.settings, lack.weights))

    def go_to_least_certain(self) -> None:
        annotation, axes, _ = self.workspace.needed()
        if not annotation.result.uncertain and annotation.wants_objects:
            raise InputError(
                "This method does not rank slices or frames. Press 'Next uncertain object' under "
                "Review instead."
            )
        if not annotation.result.uncertain:
            raise InputError("No object has been followed through slices or frames yet.")
        self.visited = uncertain.next_place(axes, annotation, self.visited)
        uncertain.go_to(axes, annotation, self.visited)

    def keep(self) -> None:
        """Keep the result as accepted objects, once it includes the latest strokes."""
        self.workspace.sync(everything=True)
        if (step := self.workspace.choices.step).shared:
            raise InputError(
                "Keeping would clear the strokes that teach the classifier. Use 'Apply to all'."
            )
        if not step.can_keep:
            raise InputError("Regions need not be kept. To keep objects, choose another method.")
        self.runs.keep()

    def train(self) -> None:
        self.workspace.sync(everything=True)
        self.runs.after_keeps(self.training.start)

    def undo(self) -> None:
        if not self.proofreading.take_back():
            self._go(self.workspace.undo, "Undid", self.workspace.project.undoable)

    def redo(self) -> None:
        self._go(self.workspace.redo, "Redid", self.workspace.project.redoable)

    def open_classifier(self, path: Path) -> None:
        """Label the images of the present set with a classifier's file."""
        model = model_of(read_classifier(path))
        if not self.workspace.present and self.workspace.chosen:
            self.tools.choose_job("classify")
        self.workspace.edit(use_classifier, self.workspace.needed()[0], model)
        self.runs.finish()

    def import_outlines(self, paths: Sequence[Path]) -> None:
        self.workspace.sync(everything=True)
        kind = max(self.tools.label, OBJECT)
        import_outlines(self.workspace, paths, kind, self.importer, self.proofreading.begin_anew)

    def add_set(self, name: str, job: str = "", options: SetOptions | None = None) -> None:
        self.workspace.project.hold(present := self.workspace.needed()[0])
        if job and present.is_region and (axes := self.workspace.axes) and takes_whole(axes):
            present = with_window(present, axes.whole(0))  # A shared model works on level 0.
        self.workspace.show(self.workspace.edit(add_set, name, present, job, options))

    def set_options(self, **changes: Any) -> None:
        self.workspace.edit(partial(set_options, **changes), self.workspace.choices.set_name)

    def prepare_for_case(self) -> None:
        """Have the next image start in a job that takes a trimap."""
        if not self.workspace.choices.step.seeded:
            self.workspace.show(None)
            self.tools.choose_job(OutlineStep.key)

    def remove_image(self) -> None:
        image, folder = self.workspace.needed()[0].image, self.workspace.project.folder
        what = "the work on " * bool(folder and folder.input_of(image)) + f"'{image.name}'"
        self.workspace.remove()
        self._tell(news=(f"Removed {what}. Undo brings it back.", self.workspace.present))

    def cancel(self) -> None:
        if reader := next((one for one in (self.importer, self.storage.opener) if one.busy), None):
            reader.cancel()
            self._proofread("Cancelled. Nothing has changed.")
            return
        if self.training.runner.busy:
            self.training.cancel()
            return
        proofreading = self.proofreading.runner.busy and not self.runner.busy
        self.proofreading.cancel()
        if proofreading:
            self._tell()
        else:
            self.runs.cancel()

    def close(self) -> None:
        self.proofreading.finish()
        self.runs.give_up_keeping("the dock was closed")
        super().close()
        self.proofreading.put_down()
        self.display.close()

    def halt(self) -> None:
        self.workspace.changed.disconnect(self._update)
        self.workspace.settling.disconnect(self.proofreading.finish)
        self.workspace.layers_changed.disconnect(self._new_images.take)
        self.runner.idled.disconnect(self._idled)
        self.runs.invalidate()
        self._pans += 1
        self.ranking.pause()
        self.proofreading.cancel()
        super().halt()

    def _choose_settings(self, settings: Settings) -> None:
        self.workspace.choose("a change of settings", lambda a: with_settings(a, settings))

    def _go(self, move: Callable[[], None], verb: str, step: str | None) -> None:
        move()
        if slides.follows(self.workspace) and self.workspace.present:
            slides.reveal(self.workspace)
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
        if slides.on_other_plane(self.workspace):
            self._view_rested(self._pans)
        elif slides.follows(self.workspace) or self.workspace.choices.uses_sam:
            self._pans += 1
            self._scheduler.later(_STILL, partial(self._view_rested, self._pans))

    def _idled(self) -> None:
        if self.workspace.choices.uses_sam:
            self._panned()

    def _view_rested(self, pans: int) -> None:
        if pans == self._pans:
            self.workspace.sync()
            slides.follow(self.workspace)
            self.runs.anticipate()
            self._tell()

    def _view_changed(self) -> None:
        before, self._slice = self._slice, slice_of(self.viewer)
        if before == self._slice:  # The image was refreshed, perhaps after an edit in place.
            self.runs.invalidate()
        self._update()

    def _update(self) -> None:
        workspace, dims = self.workspace, self.viewer.dims
        if slides.lacks_window(workspace):
            slides.follow(workspace)  # That changes the workspace, which calls this again.
            self._panned()
            return
        present, own = workspace.present, workspace.layers.all() if workspace.layers else []
        self.ranking.follow()
        self.runs.follow()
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

    def _report(self) -> None:
        hint = advice.AWAITING_TOOL if self.tools.awaited else self.proofreading.hint
        self.say(advice.status(self.session, self.runs.situation, hint))
        self.changed.emit()
