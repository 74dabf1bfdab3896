"""The Metrics dock's logic: score one Labels layer against another whenever either changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import without_erased
from napari_egsis.errors import InputError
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
from napari_egsis.plugin.metrics.scores import COLORS, Scores, class_scores, object_scores
from napari_egsis.scoring.rules import Mixed, Rules, parse_void

_PARTS = ("result", "truth")
_OR_OBJECTS = 'If the truth has an id per object, set "compare" to objects.'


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
        self._known: list[Any] = []
        self._on_layers = self._debounced(self.update)
        self._on_edit = self._debounced(self._request_scores)
        self.runner.failed.connect(self.say)
        self.runner.failed.connect(self._clear_scores)
        self.update()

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
        self.references = [
            layer for layer in self.references if layer in offered and layer != self.truth
        ]
        self._on_layers.watch(self._list_events())
        scored = [self.result, self.truth, *self.references]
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

    def _request_scores(self) -> None:
        try:
            if self.result is None or self.truth is None:
                raise InputError(
                    "Choose a result and its ground truth. Both must be Labels layers."
                )
            result = _source(self.result)
            if result.length("C") > 1:  # Labels have no channels, so read that axis as space.
                result = replace(result, geometry=geometry_of(self.result, None))
            job = self._object_job(result) if self.kind == "objects" else self._class_job(result)
        except InputError as error:
            self.runner.cancel()
            self._clear_scores()
            self.say(str(error))
            return
        self.runner.submit(job, self._show)

    def _class_job(self, result: Source) -> Callable[[Progress], Scores]:
        labels, *others = (
            _as_classes(layer, _copy(layer, result, self.result))
            for layer in (self.result, self.truth, *self.references)
        )
        backgrounds = [_background(layer) for layer in (self.truth, *self.references)]
        seeds = self.seeds and _copy(self.seeds, result, self.result)
        own = self.prediction_background
        background = _background(self.result) if own is None else own
        rules = Rules(self.mixed, self.truth_background, parse_void(self.void), background)
        frames = count_frame_axes(result, notes(self.result).get("stack"))
        truths = list(map(GroundTruth, others, backgrounds))
        card = Scorecard(truths, rules, seeds, result, frames)
        stated = bool(self.compare or shared_kind(self.result, self.truth))
        hint = _OR_OBJECTS * (stated and self._could_compare_objects())
        return partial(
            class_scores, labels, card, errors=self.show_errors, stated=stated, hint=hint
        )

    def _could_compare_objects(self) -> bool:
        """Whether there are objects to score, and nothing says that the truth holds classes."""
        found = latest(self.offered(), "result", "objects")
        return bool(found) and not self.compare and kind_of(self.truth) != "classes"

    def _object_job(self, result: Source) -> Callable[[Progress], Scores]:
        for layer in (self.result, self.truth):
            if role(layer) in ("result", "seeds"):
                raise InputError(
                    f"'{layer.name}' holds classes. Choose a layer with an id per object, or set "
                    '"compare" to classes.'
                )
        labels, truth = (_copy(layer, result, self.result) for layer in (self.result, self.truth))
        stack = "each plane" if self.planes_apart else notes(self.result).get("stack")
        frames = count_frame_axes(result, stack)
        return partial(object_scores, labels, truth, result, errors=self.show_errors, frames=frames)

    def _clear_scores(self) -> None:
        self.scores = None
        self._show_errors(None, self.kind)
        self.changed.emit()

    def _show(self, scores: Scores) -> None:
        if not self._on_layers.due:
            self.scores = scores
            self._show_errors(scores.errors, scores.kind)
            self.changed.emit()
            unfinished = "This result is unfinished. " * bool(notes(self.result).get("partial"))
            self.say(unfinished + scores.text)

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


def _as_classes(layer: Any, labels: Array) -> Array:
    """Turn a layer's labels into class ids. All objects together become one class."""
    return (labels > 0).astype(np.uint8) if kind_of(layer) == "objects" else labels


def _background(layer: Any) -> int | None:
    return 0 if kind_of(layer) == "objects" else notes(layer).get("background")
