"""The Metrics dock's logic: score one Labels layer against another whenever either changes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.plugin.jobs.controller import (
    CONTENT,
    TRANSFORM,
    Controller,
    events_of,
)
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.notes import companion, noted, role
from napari_egsis.plugin.layers.placement import (
    add_quietly,
    level_array,
    level_shapes,
    pixel_sizes,
    place,
    transform_of,
)
from napari_egsis.scoring.agreement import agreement
from napari_egsis.scoring.baseline import blind_fill
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map, metric_values, score, score_paired
from napari_egsis.scoring.pairing import Mixed, pair


@dataclass(frozen=True)
class Scores:
    table: pd.DataFrame
    """A row for the mean, the floor, the ceiling and each class, as far as they apply."""
    pairing: str
    errors: Array | None


class MetricsController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.result: Any = None
        self.truth: Any = None
        self.seeds: Any = None
        self.references: list[Any] = []
        self.mixed: Mixed = "ignore"
        self.truth_background: int | None = None
        self.show_errors = False
        self.scores: Scores | None = None
        self._known: list[Any] = []
        self._on_layers, self._on_edit = self._debounced(self.update), self._debounced(self._ask)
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
            layer for layer in offered if layer not in self._known and not layer.source.parent
        ):
            if role(layer) == "result":
                self.result, self.seeds = layer, companion(offered, layer, "seeds")
            elif role(layer) == "truth":
                self.truth = layer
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
            result = _copy(self.result, self.result)
            truths = [_copy(layer, self.result) for layer in (self.truth, *self.references)]
            seeds = self.seeds and _copy(self.seeds, self.result)
        except InputError as error:
            self.runner.cancel()
            self._forget()
            self.say(str(error))
            return
        rules = {
            "mixed": self.mixed,
            "truth_background": self.truth_background,
            "spacing": tuple(pixel_sizes(self.result)),
        }
        self.runner.submit(
            partial(_measure, result, truths, seeds, rules, self.show_errors), self._show
        )

    def _forget(self) -> None:
        self.scores = None
        self._show_errors(None)
        self.changed.emit()

    def _show(self, scores: Scores) -> None:
        if not self._on_layers.due:
            self.scores = scores
            self._show_errors(scores.errors)
            self.changed.emit()
            self.say(scores.pairing.replace("; ", "\n"))

    def _show_errors(self, errors: Array | None) -> None:
        layers = self.viewer.layers
        layer = next(
            (layer for layer in layers if role(layer) == "errors" and not layer.source.parent), None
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
        place(layer, transform_of(self.result))


def _copy(layer: Any, result: Any) -> Array:
    shape = level_shapes(layer)[0]
    check_same_shape(f"'{layer.name}'", shape, f"'{result.name}'", level_shapes(result)[0])
    check_size(f"'{layer.name}'", int(np.prod(shape)))
    return np.array(level_array(layer))


def _measure(
    result: Array,
    truths: list[Array],
    seeds: Array | None,
    rules: dict[str, Any],
    errors: bool,
    _: Progress,
) -> Scores:
    paired = pair(result, truths[0], rules["mixed"], rules["truth_background"])
    found = score_paired(paired, seeds, rules["spacing"])
    rows = {"Mean": found}
    if seeds is not None and seeds.any():
        rows["Floor"] = score(blind_fill(seeds, rules["spacing"]), truths[0], seeds=seeds, **rules)
    if len(truths) > 1:
        rows["All references"], rows["Ceiling"] = agreement(result, truths, seeds=seeds, **rules)
    rows |= {f"Class {label}": one for label, one in found.classes.items()}
    table = pd.DataFrame.from_dict(
        {name: metric_values(one) for name, one in rows.items()}, orient="index"
    )
    return Scores(table.astype(float), found.pairing, error_map(paired) if errors else None)
