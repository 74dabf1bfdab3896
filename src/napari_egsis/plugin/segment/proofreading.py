"""The proofreading tools: queue each gesture, work it out, and make it an undo step."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import dividing
from napari_egsis.core.words import counted
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.layers.views.images import uncover
from napari_egsis.plugin.layers.views.sketch import Sketch
from napari_egsis.plugin.layers.views.viewpoint import look_closely
from napari_egsis.plugin.segment import clicks
from napari_egsis.plugin.segment.hints import DELETE_IN_FRAME, HINTS
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.plugin.segment.uncertain_links import UncertainLinks
from napari_egsis.plugin.workspace.importing_objects import import_file, import_layer
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.linking import link
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.series import time_axis
from napari_egsis.settings import Settings
from napari_egsis.workflows.proofreading import lineage
from napari_egsis.workflows.proofreading.corrector import Corrector, SuspectedErrors
from napari_egsis.workflows.proofreading.gestures import Corrected, Correction, Gesture, Target
from napari_egsis.workflows.proofreading.tools import accepted_outlines

_BOXES = ("box", "complete")
_RING = 2.2
"""The radius of the ring around a suspected error, in object radii."""


@dataclass(frozen=True)
class _Task:
    work: str
    grid: Grid
    part: Grid
    job: Callable[[Target, Progress], Any]
    deliver: Callable[[Target, Any], None]
    corrects: bool = False


class Proofreading:
    told = Signal(str)
    """Emitted with a message about what was just done."""

    def __init__(self, session: Session, tools: Tools, runner: Runner) -> None:
        self._session, self._workspace, self._tools = session, session.workspace, tools
        self.runner = runner
        self._corrector = Corrector(partial(ensure_compiled, Settings()))
        self._sketch: Sketch | None = None
        self._tool: Correction | None = None
        self._clicks: list[clicks.Click] = []
        """The clicks so far, of a tool that takes several."""
        self._waiting: deque[_Task] = deque()
        self._running: _Task | None = None
        self._seen: set[Hashable] = set()
        """The suspected errors that were shown, and the objects that were corrected."""
        self._links = UncertainLinks(session)
        self._finishing = False
        self._refining = 0
        """The object that was refined last."""
        tools.correction, tools.correct_with = lambda: self.tool, self.use
        runner.failed.connect(self._failed)
        runner.idled.connect(self._next)

    @property
    def layer(self) -> Any:
        """The layer that corrections are drawn in, for as long as it stays selected."""
        return self._sketch.layer if self._sketch and self._sketch.is_selected else None

    @property
    def tool(self) -> Correction | None:
        return self._tool if self.layer and self.layer.mode == "paint" else None

    @property
    def hint(self) -> str:
        if not self.tool:
            return "Choose a tool under Review to make a correction." if self.layer else ""
        if self.tool == "box":  # It paints a stroke, so the job's own advice holds.
            return ""
        present = self._workspace.choices
        if self._clicks:
            return clicks.hint(present, self.tool, self._clicks)
        timed = self.tool == "delete" and time_axis(present) is not None
        return DELETE_IN_FRAME if timed else HINTS[self.tool]

    def use(self, tool: Correction) -> None:
        if tool in lineage.TOOLS:
            lineage.frame_axis(self._workspace.needed()[0])
        sketch = self._take_sketch(for_objects=tool not in ("box", "draw"))
        self._drop_clicks()
        self._tool, sketch.boxes, self._refining = tool, tool in _BOXES, 0
        sketch.layer.selected_label, sketch.layer.mode = 1, "paint"
        if tool in ("add", "split") and not self.runner.busy:
            self._queue(self._corrector.prepare, lambda *_: None)
        elif tool in ("accept", "complete"):
            self._queue(lambda target, _: accepted_outlines(target), self._show_accepted)

    def draw(self, pixels: Array, right_button: bool = False) -> None:
        """Apply the present tool to (axis, count) pixels of the annotation's labels."""
        if not (tool := self.tool) or (right_button and tool != "refine"):
            self._wipe()
            return
        annotation, axes, _ = self._workspace.needed()
        if tool in (*_BOXES, "draw", "refine", "set class", "accept"):
            inside = np.clip(pixels, 0, np.c_[list(annotation.grid.shape)] - 1)
            pixels = (
                inside if tool in (*_BOXES, "draw") else pixels[:, (inside == pixels).all(axis=0)]
            )
            if not pixels.size:
                return
        part, pixels = (
            axes.present(annotation.grid),
            pixels[:, :1] if tool in lineage.TOOLS else pixels,
        )
        self._workspace.problems.refuse("")
        spans = zip(part.axes, annotation.grid.index(part), pixels, strict=True)
        if any(a in part.fixed and (at != span.start).any() for a, span, at in spans):
            self._failed("Each plane has its own objects. Correct them in the view of a plane.")
            return
        if clicked := tool in clicks.NEEDED and pixels.shape[1] == 1:
            try:
                tool = clicks.add(
                    annotation, tool, self._clicks, clicks.Click(part, (*pixels[:, 0],))
                )
            except InputError as error:
                self._failed(str(error))
                return
            if len(self._clicks) < clicks.NEEDED[tool]:
                self._show_clicks()
                self.told.emit("")
                return
            pixels = np.transpose([click.pixel for click in self._clicks])
        self._clicks = []
        removes = tool == "refine" and (right_button or self._tools.label == BACKGROUND)
        kind = BACKGROUND if removes else self._kind

        def job(target: Target, progress: Progress) -> Corrected:
            gesture = Gesture(tool, pixels, clicked, kind, self._refining)
            return self._corrector.correct(target, gesture, progress)

        self._queue(job, self._apply, corrects=True)

    def next_suspect(self) -> None:
        self._take_sketch()
        self._queue(
            lambda target, progress: self._corrector.suspected_errors(target, self._seen, progress),
            self._show_suspect,
        )

    def import_from(self, origin: Any) -> None:
        """Import objects from a Labels layer, or from the path of a file."""
        take = import_file if isinstance(origin, Path) else import_layer
        self.begin_anew(take(self._workspace, origin, self._kind))

    def link(self) -> None:
        """Link all objects anew in the background, as one step for Undo."""

        def take(target: Target, after: Annotation) -> None:
            self._workspace.change("the linking", after)
            found, old = map(_lineage_counts, (after, target.annotation))
            self._corrector.forget()
            self._seen = set()
            self.told.emit(f"Linked the objects through time, as {found}. There were {old}.")

        def job(target: Target, progress: Progress) -> Annotation:
            progress("Linking", 0.0)
            return link(target.annotation)

        self._queue(job, take, corrects=True)

    def next_link(self) -> None:
        def show(_: Target, ranked: Any) -> None:
            if self._sketch:
                self._clicks = []
                self._wipe()
                self.told.emit(self._links.show_next(ranked, self._sketch))

        lineage.frame_axis(self._workspace.needed()[0])
        self._take_sketch()
        self._queue(self._links.rank, show)

    def begin_anew(self, news: str) -> None:
        """Forget all that refers to the objects' ids, after those have changed."""
        self.cancel()
        self._corrector.forget()
        self._seen = set()
        self.told.emit(news)

    def take_back(self) -> bool:
        """Drop the last gesture that is not applied yet. Return whether there was one."""
        waiting = [task for task in self._waiting if task.corrects]
        self._wipe()
        if self._clicks:
            self._drop_clicks()
        elif waiting:
            self._waiting.remove(waiting[-1])
        elif self._running and self._running.corrects:
            self.runner.cancel()
            self._running = None
        else:
            return False
        self.told.emit("Took that back.")
        return True

    def cancel_clicks(self) -> None:
        if self._clicks:
            self._workspace.problems.refuse("")
            self.take_back()

    def finish(self) -> None:
        """Wait until every queued correction is applied."""
        if self._finishing:
            return
        self._finishing = True
        try:
            while any(task and task.corrects for task in (self._running, *self._waiting)):
                self._next()
                if not self.runner.finish():
                    break
        finally:
            self._finishing = False

    def follow(self) -> None:
        """Put the tool down if its layer is deselected, but keep it when the window moves."""
        present, axes = self._workspace.present, self._workspace.axes
        sketch, tool = self._sketch, self._tool
        if not sketch:
            return
        if not (present and axes and present.id == sketch.work):
            self.put_down()
        elif present.grid != sketch.grid:
            self.put_down()
            if tool and (present.wants_objects or tool == "box"):
                self.use(tool)
        elif sketch.is_selected:
            sketch.align(axes)
        else:
            self.put_down()

    def put_down(self) -> None:
        sketch, self._sketch, self._tool, self._clicks = self._sketch, None, None, []
        if sketch:
            sketch.close()

    def cancel(self) -> None:
        self._waiting.clear()
        self._running = None
        self.runner.cancel()

    @property
    def _kind(self) -> int:
        return max(self._tools.label, OBJECT)

    def _take_sketch(self, *, for_objects: bool = True) -> Sketch:
        workspace = self._workspace
        annotation, axes, layers = workspace.needed()
        if for_objects and not has_objects_to_review(annotation):
            raise InputError("There are no objects to review. Find, keep or import some first.")
        uncover(workspace.viewer, list(map(workspace.images.layer, annotation.images)))
        if not (self._sketch and self._sketch.is_selected):
            self.put_down()
            self._sketch = Sketch(axes, annotation, self.draw)
        for layer in (layers.get("kept"), self._sketch.layer):
            if layer and not layer.visible:
                layer.visible = True
        return self._sketch

    def _queue(self, job: Any, deliver: Any, *, corrects: bool = False) -> None:
        annotation, axes, _ = self._workspace.needed()
        grid = annotation.grid
        self._waiting.append(_Task(annotation.id, grid, axes.present(grid), job, deliver, corrects))
        self._next()

    def _next(self) -> None:
        """Start the next task, on the annotation as the previous task left it."""
        if self.runner.busy:
            return
        self._running = None
        while self._waiting and not self._running:
            task = self._waiting.popleft()
            if target := self._target(task):
                self._running = task
                self.runner.submit(partial(task.job, target), partial(self._done, task, target))
            elif task.corrects:
                self._failed("A correction was not made, since you left its place too soon.")

    def _target(self, task: _Task) -> Target | None:
        present, axes = self._workspace.present, self._workspace.axes
        if not (present and axes and (present.id, present.grid) == (task.work, task.grid)):
            return None
        missing = self._session.storage.missing
        return Target(present, task.part, None if missing else LazyImage.of(present))

    def _done(self, task: _Task, target: Target, outcome: Any) -> None:
        self._running = None
        self._workspace.sync_if_due()
        present, known = self._workspace.present, target.annotation
        if present == known and (present.result, present.objects) == (known.result, known.objects):
            task.deliver(target, outcome)
        else:
            self._waiting.appendleft(task)

    def _apply(self, target: Target, corrected: Corrected) -> None:
        self._seen = self._seen | set(map(target.name_of, corrected.touched))
        self._wipe()
        self._workspace.change(corrected.step, corrected.annotation)
        self._refining = next(iter(corrected.touched), 0)
        if self._sketch and corrected.outlines is not None:
            self._sketch.mark(corrected.outlines)
        self.told.emit(corrected.news)

    def _show_accepted(self, _: Target, outlines: Array) -> None:
        if self._sketch:
            self._sketch.mark(outlines)

    def _show_suspect(self, target: Target, suspects: SuspectedErrors) -> None:
        if not (self._sketch and (axes := self._workspace.axes)):
            return
        self._drop_clicks()
        self._wipe()
        grid = target.annotation.grid
        if not suspects.left:
            where = "" if target.part == grid and not target.annotation.is_region else " here"
            again = " N begins again." * bool(self._seen)
            self._seen = set()
            self.told.emit(f"No uncertain object is left{where}.{again}")
            return
        suspect = suspects.left[0]
        self._seen = self._seen | {target.name_of(suspect.label, suspect.place)}
        pixel, plane = target.pixel(suspect.place), [grid.axes.index(a) for a in axes.plane(grid)]
        look_closely(axes.viewer, self._sketch.layer, pixel, _RING * suspects.radii)
        self._sketch.encircle(pixel.tolist(), _RING * suspects.radii, plane)
        which = f"Object {suspect.label}: " * bool(suspect.label)
        left = len(suspects.left) - 1
        rest = f"Press N for the next one ({left:,} left)." if left else "It is the last."
        self.told.emit(f"{which}{suspect.reason} {rest}")

    def _failed(self, text: str) -> None:
        self._wipe()
        self._workspace.problems.refuse(text)
        self.told.emit("")

    def _show_clicks(self) -> None:
        """Outline the objects that were chosen for a link or a division, in every frame."""
        for click in self._clicks if self._tool in lineage.TOOLS else ():
            assert self._sketch
            self._sketch.mark(clicks.outline(self._workspace.choices, click))

    def _drop_clicks(self) -> None:
        if self._clicks:
            self._clicks = []
            self._wipe()

    def _wipe(self) -> None:
        if self._sketch and (self._tool in lineage.TOOLS or not self._clicks):
            self._sketch.wipe()
            self._show_clicks()


def has_objects_to_review(annotation: Annotation) -> bool:
    return bool(annotation.objects) or annotation.is_proofread or annotation.wants_objects


def _lineage_counts(annotation: Annotation) -> str:
    tracks, mothers = annotation.objects.labels.ids, dividing(annotation.objects.predecessors)
    return f"{counted(len(tracks), 'track')} with {counted(len(mothers), 'division')}"
