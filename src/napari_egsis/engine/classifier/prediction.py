"""Apply a classifier to one image, in tiles that agree where they meet."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_egsis.engine.classifier import correction
from napari_egsis.engine.classifier.cutting import Smoothing, decide
from napari_egsis.engine.classifier.features.exposure import Exposure, Statistics
from napari_egsis.engine.classifier.features.filters import Feature, all_features
from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.classifier.features.scene import Scene
from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.regression import Units
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.solver import softmax

FILTERS_REACH, _FILTERS_SLICES = 32, 12
_CUT_REACH = 5
"""In thicknesses."""
_FARTHEST, _FARTHEST_IN_VOLUME = 256, 8
_DOUBT = 0.5
"""A lead below this is doubtful."""
Painted = tuple[Window, Array]
"""Marks in a window: 1 + the class of each painted pixel."""


@dataclass(frozen=True, eq=False)
class Tile:
    classes: Array
    scores: Array
    """(class, z, y, x) log-odds, before the cut."""

    def probabilities(self) -> Array:
        """Where the cut overruled the scores, its class leads by a little."""
        own = self.classes[None].astype(np.intp)
        scores = self.scores.copy()
        np.put_along_axis(scores, own, -np.inf, 0)
        lead = np.maximum(np.take_along_axis(self.scores, own, 0), scores.max(axis=0) + 0.1)
        np.put_along_axis(scores, own, lead, 0)
        return softmax(scores)

    def doubt(self) -> Array:
        """Of a sample of the pixels: how many are doubtful, are that or an object, and are."""
        scores, classes = self.scores[..., ::3, ::3], self.classes[..., ::3, ::3].ravel()
        doubtful = np.abs(Unary.of(scores.reshape(len(scores), -1)).lead) < _DOUBT
        return np.array([doubtful.sum(), (doubtful | (classes > 0)).sum(), len(classes)])


def uncertainty(doubt: Array) -> float:
    """From 0 to 1, given the sum of the tiles' `doubt`. A few specks in an empty well are none."""
    return float(doubt[0] / (doubt[1] + doubt[2] / 100))


@dataclass(frozen=True, eq=False)
class Prediction:
    model: Model
    scene: Scene
    exposures: tuple[Exposure, ...]
    known: tuple[list[Feature], Array] | None = None
    """The features and the colors of the whole scene."""

    @classmethod
    def of(cls, model: Model, scene: Scene, found: Iterable[Statistics] | None = None) -> Self:
        found = found or [Statistics.of(scene, c) for c in range(len(model.stains))]
        return cls(model, scene, tuple(map(Exposure.of, found, model.stains)))

    def tiles(
        self, window: Window, painted: Painted | None = None, progress: Progress = silent
    ) -> Iterator[tuple[Window, Tile]]:
        windows = list(window.tiles(self.scene.tile))
        for number, one in enumerate(windows):

            def tick(share: float = number / len(windows)) -> None:
                progress("Applying the classifier", share)

            yield one, self.tile(one, painted, tick)

    def tile(
        self,
        window: Window,
        painted: Painted | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> Tile:
        """Of a window of the image's own pixels."""
        smoothing, (pyramid, finest) = self.model.smoothing, self._native
        native = self.surroundings(window, corrected=True)
        if (marks := marks_in(painted, native)) is None:
            native = self.surroundings(window, corrected=False)
        scores, colors = self.scores(native, tick)
        thickness = smoothing.thickness / finest
        if marks is not None:
            correction.correct(scores, colors, marks, np.minimum(pyramid.spacing, 1e6), thickness)
        scaled = Smoothing(thickness, smoothing.cost / finest, smoothing.halving * finest**2)
        classes = decide(scores, colors, pyramid, scaled)
        if marks is not None:
            np.subtract(marks, 1, out=classes, where=marks > 0, casting="unsafe")
        inner = (..., *window.within(native))
        return Tile(classes[inner], scores[inner])

    def surroundings(self, window: Window, *, corrected: bool) -> Window:
        """The window with its halo, for the filters and the cut, and perhaps for corrections."""
        scene, thickness, (pyramid, finest) = (
            self.scene,
            self.model.smoothing.thickness,
            self._native,
        )
        reach = correction.reach(thickness) if corrected else _CUT_REACH * thickness
        reach = min(reach, _FARTHEST if scene.shape[0] == 1 else _FARTHEST_IN_VOLUME)
        halo = np.ceil((FILTERS_REACH + reach) / finest / np.minimum(pyramid.spacing, 1e6))
        halo[0] = min(halo[0], np.ceil(_FILTERS_SLICES / scene.zoom[0]))
        return window.grown(halo, scene.native_shape, pyramid.blocks[3])

    @property
    def grid(self) -> Pyramid:
        """Of the image's own pixels."""
        return self._native[0]

    @cached_property
    def _native(self) -> tuple[Pyramid, float]:
        """That of the image's own grid, and its finest step in those of the working grid."""
        spacing = np.multiply(self.scene.pyramid.spacing, self.scene.zoom)
        return Pyramid.of(tuple((spacing / spacing.min()).tolist())), float(spacing.min())

    def scores(self, native: Window, tick: Callable[[], None]) -> tuple[Array, Array]:
        """And the colors, on a window of the image's own pixels."""
        scene, model = self.scene, self.model
        window = native.scaled(scene.zoom).grown(0, scene.shape, scene.pyramid.blocks[3])
        tick()
        colors: list[Array] = []
        features: Iterable[Feature] = all_features(scene, self.exposures, window, colors)
        if self.known and window.shape == scene.shape:
            features, colors = self.known[0], list(self.known[1])
        scores = weighed(features, model.filters, scene.pyramid, window.shape)
        if model.network:
            tokens, units = model.network
            scores += tokens.scores(scene, self.exposures, window, units.scores, tick)
            scores /= 2
        scores, shown = (scene.to_native(v, window, native) for v in (scores, np.array(colors)))
        return scores, shown


def weighed(
    features: Iterable[Feature], units: Units, pyramid: Pyramid, shape: tuple[int, ...]
) -> Array:
    """(class, z, y, x) log-odds against the first unit."""
    shapes = [tuple(-(-np.array(shape) // pyramid.blocks[level])) for level in range(3)]
    scores = np.zeros((len(units.weights), *shape), np.float32)
    sums = [scores[1:], *(np.zeros((len(scores) - 1, *own), np.float32) for own in shapes[1:])]
    scratch = [np.empty(own, np.float32) for own in shapes]
    for weights, (level, values) in zip(units.weights[1:, :-1].T, features, strict=True):
        for total, weight in zip(sums[level], weights, strict=True):
            total += np.multiply(values, weight, out=scratch[level])
    sums[2] += units.weights[1:, -1, None, None, None]
    for level in (2, 1):
        sums[level - 1] += pyramid.up(sums[level], level, level - 1, shapes[level - 1])
    return units.of_classes(scores)


def marks_in(painted: Painted | None, window: Window) -> Array | None:
    """The marks in a window, if it has any."""
    if not (painted and (common := window.common(painted[0]))):
        return None
    marks = np.zeros(window.shape, np.uint8)
    marks[common.within(window)] = painted[1][common.within(painted[0])]
    return marks if marks.any() else None
