"""The Metrics dock's logic: score one Labels layer against another whenever either changes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import without_erased
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io.cases import Truth, frame_spacing, frames_of
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import lay_over
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.plugin.jobs.controller import (
    CONTENT,
    Controller,
    events_of,
)
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.notes import is_duplicate, noted, notes, role
from napari_egsis.plugin.layers.placement import add_quietly
from napari_egsis.plugin.layers.transforms import (
    TRANSFORM,
    level_array,
    level_shapes,
    place,
    transform_of,
)
from napari_egsis.scoring.metrics import (
    ERROR_COLORS,
    error_map,
    mean_score,
    metric_values,
)
from napari_egsis.scoring.rules import Mixed, OpenQuestionError, Rules, parse_void

_CONTROLS = {"truth_background": "truth's 0", "prediction_background": "result's 0", "void": "void"}


@dataclass(frozen=True)
class Scores:
    table: pd.DataFrame
    """A row for the mean, the floor, the ceiling and each class, as far as they apply."""
    pairing: str
    errors: Array | None
    unit: str | None
    """Of HD95."""


class MetricsController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.result: Any = None
        self.truth: Any = None
        self.seeds: Any = None
        self.references: list[Any] = []
        self.mixed: Mixed = "ignore"
        self.truth_background: int | None = None
        self.prediction_background: int | None = None
        self.void = ""
        self.show_errors = False
        self.scores: Scores | None = None
        self._known: list[Any] = []
        self._on_layers, self._on_edit = self._debounced(self.update), self._debounced(self._ask)
        self.runner.failed.connect(self.say)
        self.runner.failed.connect(self._forget)
        self.update()

    def offered(self) -> list[Any]:
        return [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, Labels) and role(layer) not in ("errors", "overlay")
        ]

    def update(self) -> None:
        """Call after any change of choice. A new result or truth is taken up unasked."""
        offered = self.offered()
        for name in ("result", "truth", "seeds"):
            if getattr(self, name) not in offered:
                setattr(self, name, None)
        for layer in (
            layer for layer in offered if layer not in self._known and not is_duplicate(layer)
        ):
            if role(layer) == "result":
                self.result, self.seeds = layer, None
            elif role(layer) == "truth":
                self.truth = layer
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
        self._on_edit.watch(
            events_of([self.result, self.truth, *self.references], CONTENT + TRANSFORM)
        )
        self.changed.emit()
        self._on_edit.trigger()

    def _ask(self) -> None:
        try:
            if self.result is None or self.truth is None:
                raise InputError(
                    "Choose a result and its ground truth. Both must be Labels layers."
                )
            result = _source(self.result)
            if result.length("C") > 1:  # A result has a label for each of its pixels.
                result = replace(result, geometry=geometry_of(self.result, None))
            labels, *others = (
                _copy(layer, result, self.result)
                for layer in (self.result, self.truth, *self.references)
            )
            backgrounds = [_background(layer) for layer in (self.truth, *self.references)]
            seeds = self.seeds and _copy(self.seeds, result, self.result)
            own = self.prediction_background
            rules = Rules(
                self.mixed,
                self.truth_background,
                parse_void(self.void),
                _background(self.result) if own is None else own,
            )
        except InputError as error:
            self.runner.cancel()
            self._forget()
            self.say(str(error))
            return
        frames = frames_of(result, notes(self.result).get("stack"))
        truths = list(map(Truth, others, backgrounds))
        card = Scorecard(truths, rules, seeds, frame_spacing(result, frames), frames)
        self.runner.submit(partial(_measure, labels, card, result, self.show_errors), self._show)

    def _forget(self) -> None:
        self.scores = None
        self._show_errors(None)
        self.changed.emit()

    def _show(self, scores: Scores) -> None:
        if not self._on_layers.due:
            self.scores = scores
            self._show_errors(scores.errors)
            self.changed.emit()
            unit = f"\nHD95 is in {SYMBOLS[scores.unit]}" if scores.unit else ""
            self.say(scores.pairing.replace("; ", "\n") + unit)

    def _show_errors(self, errors: Array | None) -> None:
        layers = self.viewer.layers
        layer = next(
            (layer for layer in layers if role(layer) == "errors" and not is_duplicate(layer)), None
        )
        if layer and (errors is None or layer.data.shape != errors.shape):
            layers.remove(layer)
            layer = None
        if errors is None:
            return
        if layer is None:
            clear: dict[Any, Any] = dict.fromkeys((None, 0), "transparent")
            colors = DirectLabelColormap(color_dict=clear | ERROR_COLORS)
            layer = Labels(
                errors, name="errors", colormap=colors, opacity=1, metadata=noted("errors")
            )
            add_quietly(self.viewer, layer)
        elif not np.array_equal(layer.data, errors):
            layer.data = errors
        if layers.index(layer) < layers.index(self.result):  # Another image has come.
            layers.move(layers.index(layer), len(layers))
        place(layer, transform_of(self.result))


def _source(layer: Any) -> Source:
    """An upright layer has a direction too, so that one that is flipped against it is refused."""
    geometry = geometry_of(layer)
    upright = replace(geometry, direction=geometry.direction or tuple(map(tuple, np.eye(3))))
    return replace(Source.of(level_array(layer)), geometry=upright)


def _copy(layer: Any, result: Source, result_layer: Any) -> Array:
    """On the result's axes. What was erased from a result is its background."""
    check_size(f"'{layer.name}'", int(np.prod(level_shapes(layer)[0])))
    names = f"'{layer.name}'", f"'{result_layer.name}'"
    labels = np.array(lay_over(_source(layer), result, *names, strokes=role(layer) == "seeds"))
    return without_erased(labels) if role(layer) == "result" else labels


def _background(layer: Any) -> int | None:
    return 0 if role(layer) == "kept" else notes(layer).get("background")


def _measure(labels: Array, card: Scorecard, result: Source, errors: bool, _: Progress) -> Scores:
    try:
        paired = card.pair(labels)
    except OpenQuestionError as error:
        control = _CONTROLS[error.option]
        raise InputError(f'{error.question} Say which with "{control}", under "More".') from error
    scores = card.scores(paired)
    rows = {"Mean": scores[0]}
    if floors := card.floors(paired):
        rows["Floor"] = floors[0]
    if len(paired) > 1:
        rows["All references"], rows["Ceiling"] = mean_score(scores), card.ceiling(paired)
    rows |= {f"Class {label}": one for label, one in scores[0].classes.items()}
    table = pd.DataFrame.from_dict(
        {name: metric_values(one) for name, one in rows.items()}, orient="index"
    )
    wrong = result.labelled(error_map(paired[0])).read().reshape(result.shape) if errors else None
    return Scores(table.astype(float), paired[0].text, wrong, result.geometry.unit)
