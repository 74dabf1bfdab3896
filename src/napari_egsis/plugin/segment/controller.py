"""The Segment dock's logic: watch the layers, ask the worker, and show its answer."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from psygnal import Signal

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.settings_file import settings_from
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.controller import CONTENT, TRANSFORM, Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.notes import companion, companions, note, notes, role
from napari_egsis.plugin.layers.placement import spacing
from napari_egsis.plugin.layers.work.alignment import align
from napari_egsis.plugin.layers.work.kept_objects import KeptObjects, kept_of
from napari_egsis.plugin.layers.work.prompts import Prompts
from napari_egsis.plugin.layers.work.result_layer import result_of, write_result
from napari_egsis.plugin.layers.work.saved_state import is_as_saved
from napari_egsis.plugin.layers.work.saving import saving_job
from napari_egsis.plugin.layers.work.selection import Selection
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.measuring import measuring_job
from napari_egsis.plugin.segment.overlay_layers import show_overlays
from napari_egsis.plugin.segment.solver import Answer, Request, Solver, Source
from napari_egsis.plugin.segment.tools import Tools
from napari_egsis.settings import Settings


class SegmentController(Controller):
    measured = Signal(object)
    """The table of kept objects is new."""

    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.selection = Selection(viewer)
        self.tools, self._kept_objects = Tools(self.selection), KeptObjects(self.selection)
        self._solver = Solver()
        self.settings, self.live, self.overlays = Settings(), True, frozenset[str]()
        self.objects = pd.DataFrame()
        self._known: list[Any] = []
        self._seeds: Any = None
        self._shown: dict[Grid, Hashable] = {}
        self._space: list[int] = []
        self._aligned: Grid | None = None
        self._source: Source | None = None
        self._replacements, self._asked, self._preface = 0, False, ""
        self._measurer, self._saver = self._new_runner(), self._new_runner()
        self._on_layers = self._debounced(self._follow_layers)
        self._on_edit = self._debounced(self._update)
        self._on_replace = self._debounced(self._image_replaced)
        self._on_paint = self._debounced(self._painted)
        self._on_kept = self._debounced(self._measure)
        self._on_class = self._debounced(self.changed.emit)
        self.runner.failed.connect(self._stop_asking)
        self.say(advice.WAIT)
        self._follow_layers()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Wraps any change to the selection, the tools or the settings."""
        with self.explaining():
            try:
                yield
            finally:
                self._follow_layers(update=False)
            self._on_edit.trigger()

    def action(self, change: Callable[..., None]) -> Callable[..., None]:
        """A change as a callback for a widget or a key."""

        def callback(*arguments: Any) -> None:
            with self.changing():
                change(*arguments)

        return callback

    def segment(self) -> None:
        with self.changing():
            self.selection.grid()
            if self.selection.seeds is None:
                raise InputError(f"There are no seeds. {advice.START}")
            self.tools.adopt()
            self._asked, self._shown = True, {}

    def keep(self) -> None:
        with self.changing():
            if self._on_edit.due or self.runner.busy:
                raise InputError("The outline is still being updated. Keep it when it has settled.")
            ids = self._kept_objects.keep(separately=self.settings.reach == "image")
            self._preface = f"Kept {advice.objects(ids)}. "
            self._shown = {}
            if self.selection.viewer.layers.selection.active != self.selection.shapes:
                self.tools.choose_class(BACKGROUND)
                self.tools.next_object()

    def undo_keep(self) -> None:
        with self.changing():
            self._preface = f"Took back {advice.objects(self._kept_objects.undo())}. "
            self._asked, self._shown = True, {}

    def save(self, path: Path) -> None:
        with self.explaining():
            if self._saver.busy:
                raise InputError(
                    "The last save is still being written. Save again when it is done."
                )
            if self.selection.seeds:
                self.tools.adopt()
                self._note_options()
            self._saver.submit(
                saving_job(self.selection, path), lambda _: self.say(f"Saved {path}.")
            )
            self.say("Saving…")

    def cancel(self) -> None:
        self._stop_asking()
        super().cancel()

    def _stop_asking(self) -> None:
        self._asked = False

    def _follow_layers(self, update: bool = True) -> None:
        selection, layers = self.selection, list(self.viewer.layers)
        selection.follow([layer for layer in layers if layer not in self._known])
        self._known, self._aligned = layers, None
        if selection.seeds != self._seeds:
            self.runner.cancel()
            self._seeds, self._shown = selection.seeds, {}
            if "settings" in notes(self._seeds):
                self.settings = settings_from(notes(self._seeds)["settings"])
        if self._seeds and role(self._seeds) == "seeds":
            self.tools.adopt()
            self._note_options()
        images = [selection.image, *selection.channels]
        kept = companions(layers, self._seeds, "kept")
        self._on_layers.watch(self._list_events() + events_of(images, TRANSFORM))
        self._on_replace.watch(events_of(images, ["data"]))
        self._on_paint.watch(events_of([self._seeds], ["paint"]))
        self._on_class.watch(events_of([self._seeds], ["selected_label"]))
        self._on_kept.watch(events_of(kept, CONTENT))
        self._on_edit.watch(
            events_of([self._seeds, *kept, *images], CONTENT)
            + events_of([selection.points, selection.shapes], ["data", "features", "size"])
        )
        self._on_kept.trigger()
        self.changed.emit()
        if update:
            self._on_edit.trigger()

    def _note_options(self) -> None:
        selection = self.selection
        options = {"stack": selection.stack, "channel_axis": selection.channel_axis}
        note(selection.seeds, settings=asdict(self.settings), **options)

    def _image_replaced(self) -> None:
        self._replacements += 1
        self._follow_layers()

    def _painted(self) -> None:
        """A layer that the user made becomes seeds with the first stroke in it."""
        if self._seeds and role(self._seeds) != "seeds":
            with self.changing():
                self.tools.adopt()

    def _update(self) -> None:
        if self._on_layers.due or self._on_replace.due:
            return  # They come back here.
        try:
            self._ask()
        except InputError as error:
            self.runner.cancel()
            self.runner.submit(partial(ensure_compiled, self.settings), lambda _: None)
            self._asked = False
            self.say(str(error))

    def _ask(self) -> None:
        selection, grid = self.selection, self.selection.grid()
        self._follow_image(grid)
        present = selection.present(grid)
        if present.space != self._space:  # Parts along other axes have overwritten each other.
            self._space, self._shown = present.space, {}
        if "work" in notes(selection.seeds):
            note(selection.seeds, unsaved=selection.beyond_seeds(grid))
        revision = (
            self._replacements,
            *(layer.unique_id for layer in (selection.image, *selection.channels)),
        )
        source = Source(
            selection.arrays(grid.level), revision, spacing(selection.image, present), self.settings
        )
        if source != self._source:
            self.runner.cancel()
            self._source = source
        adopted = "work" in notes(selection.seeds)
        if not (self._asked or (adopted and self.live)):
            in_memory = all(isinstance(array, np.ndarray) for array in source.arrays)
            if selection.seeds is None and not in_memory:
                raise InputError(advice.START_LAZY)
            if not self.runner.busy:
                self.runner.submit(partial(self._solver.prepare, source, present), lambda _: None)
            self.say(self._preface + (advice.SEGMENT if selection.seeds else advice.START))
            self._preface = ""
            return
        parts, kept = selection.parts(grid), kept_of(selection, grid)
        area = grid if len(parts) > 1 else present
        request = Request(
            source=source,
            parts=parts,
            present=present,
            area=area,
            strokes=selection.strokes(grid, area),
            kept=kept and np.asarray(kept.data[grid.index(area)]) > 0,
            prompts=Prompts.of(selection, grid),
            strokes_mark_box=notes(selection.seeds).get("box", False),
            overlays=self.overlays,
            shown=dict(self._shown),
            as_saved=not self._asked and is_as_saved(selection, self.settings, area),
        )
        self.runner.submit(
            partial(self._solver.answer, request), partial(self._show, request, grid)
        )

    def _follow_image(self, grid: Grid) -> None:
        """The work's layers stay over the image when it is moved, or its scale or units change."""
        selection, layers = self.selection, self.viewer.layers
        if "work" in notes(selection.seeds) and grid != self._aligned:
            self._aligned = grid
            prompts = (companion(layers, selection.seeds, name) for name in ("points", "shapes"))
            labels = (selection.seeds, result_of(selection, grid), kept_of(selection, grid))
            for layer in filter(None, (*labels, *prompts)):
                align(selection, layer, grid)

    def _show(self, request: Request, grid: Grid, answer: Answer) -> None:
        if any(debouncer.due for debouncer in (self._on_layers, self._on_replace, self._on_edit)):
            return  # Something has changed since, and a newer request is on its way.
        selection, asked, self._asked = self.selection, self._asked, False
        self._shown |= answer.fingerprints
        if self.tools.learn_classes(answer.ids):
            self.changed.emit()
        edited = 0
        if answer.labels and not request.as_saved and (answer.solvable or not asked):
            edited = write_result(selection, grid, answer.labels, request.source.settings)
        if answer.overlays is not None:
            show_overlays(selection, answer.overlays, request.present)
        if answer.labels or self._preface:
            self.say(self._preface + advice.after(request, answer, edited))
        self._preface = ""

    def _measure(self) -> None:
        try:
            self._measurer.submit(measuring_job(self.selection), self._show_objects)
        except InputError:  # The status line has the cause already.
            self._measurer.cancel()
            self._show_objects(pd.DataFrame())

    def _show_objects(self, table: pd.DataFrame) -> None:
        if not table.equals(self.objects):
            self.objects = table
            self.measured.emit(table)
