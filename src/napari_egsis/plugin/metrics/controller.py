"""The Metrics dock's logic: score a result and the other methods whenever a layer changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import without_erased
from napari_egsis.errors import InputError
from napari_egsis.evaluation.same_marks import SameMarks
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io.cases import GroundTruth, count_frame_axes
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels
from napari_egsis.plugin.jobs.controller import CONTENT, Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.notes import is_duplicate, noted, notes, role
from napari_egsis.plugin.layers.orientation import check_lined_up
from napari_egsis.plugin.layers.placement import add_quietly
from napari_egsis.plugin.layers.transforms import (
    TRANSFORM,
    level_array,
    level_shapes,
    place,
    transform_of,
)
from napari_egsis.plugin.metrics.kinds import Kind, kind_of, latest, shared_kind
from napari_egsis.plugin.metrics.naming import layer_name, objects_name, result_name
from napari_egsis.plugin.metrics.other_methods import OtherMethods
from napari_egsis.plugin.metrics.scores import (
    COLORS,
    TO_OBJECTS,
    ClassScoring,
    Scores,
    Seeded,
    object_scores,
)
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.scoring.rules import Mixed, Rules, parse_void
from napari_egsis.workflows.exports.contents import has_kept_outlines, labels_with_kept

_PARTS = ("result", "truth")
_OR_OBJECTS = f"If the truth has an id per object, {TO_OBJECTS}"


class MetricsController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.result: Any = None
        self.truth: Any = None
        self.seeds: Any = None
        self.references: list[Any] = []
        self.compare: Kind | None = None
        """What the user chose to compare. None leaves that to the layers."""
        self.planes_apart = False
        self.mixed: Mixed = "ignore"
        self.truth_background: int | None = None
        self.prediction_background: int | None = None
        self.void = ""
        self.show_errors = False
        self.scores: Scores | None = None
        self.session = session_of(viewer, scheduler)
        self.others = OtherMethods(self._new_runner())
        self._workspace = self.session.workspace
        self._known: list[Any] = []
        self._present: Annotation | None = None
        self._case_seeds: Any = None
        """The seeds layer of the last annotation whose own layers were selected."""
        self._on_layers = self._debounced(self.update)
        self._on_edit = self._debounced(self._request_scores)
        self._workspace.changed.connect(self._on_project_changed)
        self.others.finished.connect(self._request_soon)
        self.others.runner.failed.connect(self._tell)
        self.runner.failed.connect(self.say)
        self.runner.failed.connect(self._clear_scores)
        self.update()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.busy

    @property
    def awaited(self) -> list[str]:
        """The methods whose scores are on their way."""
        if not self.scores or self.others.paused:
            return []
        missing = (name for name in self.scores.others if name not in self.scores.names)
        return [name for name in missing if not isinstance(self.others.outcomes.get(name), str)]

    @property
    def kind(self) -> Kind:
        return self.compare or shared_kind(self.result, self.truth) or "classes"

    def choose_kind(self, kind: Kind | None) -> None:
        """Compare classes or objects, and switch to layers of that kind if there are any."""
        self.compare = kind
        for part in _PARTS:
            layer = getattr(self, part)
            if kind and (layer is None or kind_of(layer) not in (None, kind)):
                setattr(self, part, latest(self.offered(), part, kind) or layer)
        self.update()

    def cancel(self) -> None:
        self.others.pause()
        self._tell()

    def resume(self) -> None:
        self.others.resume()
        self._tell()

    def halt(self) -> None:
        self._workspace.changed.disconnect(self._on_project_changed)
        self.others.follow(None)
        super().halt()

    def csv_table(self) -> pd.DataFrame | None:
        if self.awaited or self.runner.busy:
            raise InputError("Some scores are still being computed. Please wait for them.")
        result = self.result.name if self.result else ""
        return self.scores.as_csv(result, self.truth.name) if self.scores else None

    def offered(self) -> list[Any]:
        return [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, Labels) and role(layer) not in ("errors", "overlay")
        ]

    def update(self) -> None:
        """Score again after any choice has changed. A new result or truth layer is selected."""
        offered = self.offered()
        for name in ("result", "truth", "seeds"):
            if getattr(self, name) not in offered:
                setattr(self, name, None)
        self._choose_new_layers([layer for layer in offered if layer not in self._known], offered)
        work = notes(self.result).get("work")
        for layer in offered if work and self.seeds is None else ():
            own = role(layer) == "seeds" and notes(layer).get("work") == work
            if own and not is_duplicate(layer) and not {layer, self.result} <= set(self._known):
                self.seeds = layer
        self._known = offered
        self._choose_case_layers(offered)
        self.references = [
            layer for layer in self.references if layer in offered and layer != self.truth
        ]
        self._on_layers.watch(self._list_events())
        scored = [self.result, self.truth, self.seeds, *self.references]
        self._on_edit.watch(events_of(scored, CONTENT + TRANSFORM))
        self.changed.emit()
        self._on_edit.trigger()

    def _choose_new_layers(self, new: list[Any], offered: list[Any]) -> None:
        """Select new layers. Objects are preferred once there are both found and true ones."""
        objects = {part: latest(offered, part, "objects") for part in _PARTS}
        if self.compare == "objects" or (self.compare is None and all(objects.values())):
            taken = objects if any(layer in new for layer in objects.values()) else {}
        else:
            taken = {part: latest(new, part, "classes") for part in _PARTS}
            taken["truth"] = taken["truth"] or latest(new, "truth", "objects")
        if taken.get("result") in new:
            self.seeds = None
        for part, layer in taken.items():
            setattr(self, part, layer or getattr(self, part))

    def _choose_case_layers(self, offered: list[Any]) -> None:
        """Select a newly shown annotation's seeds, and all its truths, as `evaluate` does."""
        seeds, layers = self._own_layer("seeds"), self._workspace.layers
        if not layers or seeds not in offered or seeds is self._case_seeds:
            return
        self._case_seeds, own = seeds, [layer for layer in offered if layer in layers.all()]
        if self.result is None or self.result in own:
            self.seeds = seeds
        truths = [x for x in own if role(x) == "truth" and kind_of(x) == "classes"]
        if self.truth in truths:
            self.truth, *self.references = truths

    def _own_layer(self, part: str) -> Any:
        return self._workspace.layers and self._workspace.layers.get(part)

    def _annotation_of(self, layer: Any, part: str) -> Annotation | None:
        """The present annotation, if `layer` shows that `part` of it."""
        own = layer is not None and layer == self._own_layer(part)
        return self._workspace.present if own else None

    def _on_project_changed(self) -> None:
        if self._workspace.present is not self._present:
            self._present = self._workspace.present
            self._on_layers.trigger()

    def _request_soon(self) -> None:
        self._on_edit.trigger()

    def _request_scores(self) -> None:
        seeded = self._annotation_of(self.seeds, "seeds")
        if seeded and not (self.kind == "classes" and SameMarks.apply_to(seeded)):
            seeded = None
        try:
            if self.truth is None or not (self.result or seeded):
                raise InputError(
                    "Choose a result and its ground truth. Both must be Labels layers."
                )
            base = self.result or self.seeds
            space = _source(base)
            if space.length("C") > 1:  # Labels have no channels, so read that axis as space.
                space = replace(space, geometry=geometry_of(base, None))
            objects = self.kind == "objects"
            job = self._object_job(space) if objects else self._class_job(space, base, seeded)
        except InputError as error:
            self.runner.cancel()
            self._clear_scores()
            self.say(str(error))
            return
        self.runner.submit(job, self._show)

    def _class_job(self, space: Source, base: Any, seeded: Annotation | None) -> ClassScoring:
        """`space` has the axes of the layer `base`, which is the result or else the seeds."""
        if not (self.result or (seeded and seeded.is_marked)):
            raise InputError("There is no result to score yet. Mark an object first.")
        labels = self.result and _as_classes(self.result, _copy(self.result, space, base))
        truths = [
            GroundTruth(_as_classes(layer, _copy(layer, space, base)), _background(layer))
            for layer in (self.truth, *self.references)
        ]
        seeds = self.seeds and _copy(self.seeds, space, base)
        if not (seeded.is_marked if seeded else np.any(seeds)):  # No marks leave no band.
            seeds = seeded = None
        own = self.prediction_background
        background = self.result and (_background(self.result) if own is None else own)
        rules = Rules(self.mixed, self.truth_background, parse_void(self.void), background)
        card = Scorecard(
            truths, rules, seeds, space, count_frame_axes(space, notes(base).get("stack"))
        )
        name = partial(layer_name, base.name)
        if shown := self._annotation_of(self.result, "result"):
            project = self._workspace.project.snapshot()
            name = partial(result_name, shown, project, np.array(self.result.data))
            if has_kept_outlines(shown):
                labels = _aligned(_source(self.result), space, labels_with_kept(shown))
        aligned = partial(_aligned, _source(self.seeds or base), space)
        known = self.others.marks, self.others.outcomes
        methods = Seeded(seeded, aligned, *known) if seeded else None
        stated = bool(self.compare or shared_kind(base, self.truth))
        hint = _OR_OBJECTS * (stated and self._could_compare_objects())
        return ClassScoring(card, labels, name, methods, self.show_errors, stated, hint)

    def _could_compare_objects(self) -> bool:
        """Whether there are objects to score, and nothing says that the truth holds classes."""
        found = latest(self.offered(), "result", "objects")
        return bool(found) and not self.compare and kind_of(self.truth) != "classes"

    def _object_job(self, result: Source) -> Callable[[Progress], Scores]:
        for layer in (self.result, self.truth):
            if role(layer) in ("result", "seeds"):
                raise InputError(
                    f"'{layer.name}' holds classes. Choose a layer with an id per object, or set "
                    '"compare" to classes, under "More".'
                )
        labels, truth = (_copy(layer, result, self.result) for layer in (self.result, self.truth))
        stack = "each plane" if self.planes_apart else notes(self.result).get("stack")
        frames = count_frame_axes(result, stack)
        found = self._annotation_of(self.result, "kept")
        method = (found and objects_name(found)) or layer_name(self.result.name).full
        options: Any = {"method": method, "errors": self.show_errors, "frames": frames}
        return partial(object_scores, labels, truth, result, **options)

    def _clear_scores(self) -> None:
        self.scores = None
        self.others.follow(None)
        self._show_errors(None, self.kind)
        self.changed.emit()

    def _show(self, scores: Scores) -> None:
        if not self._on_layers.due:
            self.scores = scores
            self.others.follow(scores.marks, scores.others)
            self._show_errors(scores.errors, scores.kind)
            self._tell()

    def _tell(self) -> None:
        self.changed.emit()
        if self.scores:
            unfinished = "This result is unfinished." * bool(notes(self.result).get("partial"))
            sentences = unfinished, self.others.paused, *self.scores.sentences
            self.say(" ".join(filter(None, sentences)))

    def _show_errors(self, errors: Array | None, kind: Kind) -> None:
        layers = self.viewer.layers
        layer = next((x for x in layers if role(x) == "errors" and not is_duplicate(x)), None)
        other = notes(layer).get("kind") != kind
        if layer and (errors is None or other or layer.data.shape != errors.shape):
            layers.remove(layer)
            layer = None
        if errors is None:
            return
        if layer is None:
            clear: dict[Any, Any] = dict.fromkeys((None, 0), "transparent")
            colors = DirectLabelColormap(color_dict=clear | COLORS[kind])
            metadata = noted("errors", kind=kind)
            layer = Labels(errors, name="errors", colormap=colors, opacity=1, metadata=metadata)
            add_quietly(self.viewer, layer)
        elif not np.array_equal(layer.data, errors):
            layer.data = errors
        if layers.index(layer) < layers.index(self.result):  # A newer result hides it.
            layers.move(layers.index(layer), len(layers))
        place(layer, transform_of(self.result))


def _source(layer: Any) -> Source:
    """A layer as a `Source`. It always has a direction, so that a flipped layer is refused."""
    geometry = geometry_of(layer)
    upright = replace(geometry, direction=geometry.direction or tuple(map(tuple, np.eye(3))))
    return replace(Source.of(level_array(layer)), geometry=upright)


def _copy(layer: Any, result: Source, result_layer: Any) -> Array:
    """Copy a layer's labels onto the result's axes. A result's erased pixels become background."""
    check_size(f"'{layer.name}'", int(np.prod(level_shapes(layer)[0])))
    check_lined_up(layer, result_layer)
    names = f"'{layer.name}'", f"'{result_layer.name}'"
    labels = np.array(align_labels(_source(layer), result, *names, strokes=role(layer) == "seeds"))
    return without_erased(labels) if role(layer) == "result" else labels


def _aligned(like: Source, space: Source, labels: Array) -> Array:
    """Bring labels that have the axes of the layer `like` onto those of `space`."""
    return align_labels(
        replace(like, levels=(labels,)), space, "the seeds", "the result", strokes=True
    )


def _as_classes(layer: Any, labels: Array) -> Array:
    """Turn a layer's labels into class ids. All objects together become one class."""
    return (labels > 0).astype(np.uint8) if kind_of(layer) == "objects" else labels


def _background(layer: Any) -> int | None:
    return 0 if kind_of(layer) == "objects" else notes(layer).get("background")
