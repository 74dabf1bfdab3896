"""Apply a classifier to one image, in tiles that agree where they meet."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.classifier import correction
from napari_egsis.engine.classifier.cutting import Smoothing, decide
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.features.filters import Feature, all_features
from napari_egsis.engine.classifier.features.gains import with_estimated_gain
from napari_egsis.engine.classifier.features.normalisation import Normalisation
from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.classifier.features.statistics import ImageStatistics
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.outliers import warning_for
from napari_egsis.engine.classifier.regression import LinearWeights
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.instances.distance_map import NO_DATA, distance_map_of
from napari_egsis.engine.network.planes import RADIUS, NetworkInputs
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeded.solver import softmax

FILTERS_REACH, _FILTERS_SLICES = 32, 12
_CUT_REACH = 5
"""How far the minimum cut looks, in object thicknesses."""
_FARTHEST, _FARTHEST_IN_VOLUME = 256, 8
_NETWORK_REACH, _FARTHEST_VIEW, _FARTHEST_VIEW_IN_VOLUME = 10, (0, 384, 384), (24, 48, 48)
"""How far a trained network looks, in units of its radius and at most in pixels."""
_STANDS_OUT = 0.2
"""In an image that is taken for empty, an object has this share of the usual contrast."""
_UNCERTAIN = 0.5
"""A pixel is uncertain if its best class leads by less than these log-odds."""
Painted = tuple[Window, Array]
"""A window and the marks in it, which are 1 + the class index of each painted pixel."""


@dataclass(frozen=True, eq=False)
class Tile:
    classes: Array
    scores: Array
    """The (class, z, y, x) log-odds, before the cut."""

    def probabilities(self) -> Array:
        """Each class's probability. Where the cut overruled the scores, its class just leads."""
        own = self.classes[None].astype(np.intp)
        scores = self.scores.copy()
        np.put_along_axis(scores, own, -np.inf, 0)
        lead = np.maximum(np.take_along_axis(self.scores, own, 0), scores.max(axis=0) + 0.1)
        np.put_along_axis(scores, own, lead, 0)
        return softmax(scores)

    def doubt(self) -> Array:
        """Count the uncertain pixels and the relevant ones, in a subsample.

        The relevant ones are the uncertain ones, the objects' and a hundredth of all, so that a few
        specks in an empty well count little.
        """
        scores, classes = self.scores[..., ::3, ::3], self.classes[..., ::3, ::3].ravel()
        uncertain = np.abs(Unary.of(scores.reshape(len(scores), -1)).lead) < _UNCERTAIN
        return np.array([uncertain.sum(), (uncertain | (classes > 0)).sum() + len(classes) / 100])


def uncertainty(doubts: Iterable[Array]) -> float:
    """An image's uncertainty from 0 to 1, from the counts of its tiles or frames."""
    uncertain, counted = np.sum(list(doubts), axis=0)
    return float(uncertain / counted)


@dataclass(frozen=True, eq=False)
class Prediction:
    model: Model
    scene: ResampledImage
    found: tuple[ImageStatistics, ...]
    known: tuple[list[Feature], Array] | None = None
    """The features and the colors of the whole image, if they are cached."""

    @classmethod
    def of(
        cls, model: Model, image: ResampledImage, found: Iterable[ImageStatistics] | None = None
    ) -> Self:
        found = found or (
            ImageStatistics.of(image, channel, has_gaps=stats.has_gaps)
            for channel, stats in enumerate(model.channel_stats)
        )
        return cls(model, image, tuple(with_estimated_gain(list(found), model.channel_stats)))

    @cached_property
    def norms(self) -> tuple[Normalisation, ...]:
        return tuple(map(Normalisation.of, self.found, self.model.channel_stats))

    @cached_property
    def warning(self) -> str:
        """Why the result may be wrong, or an empty text."""
        return warning_for(self.model, self.found)

    def tiles(
        self, window: Window, painted: Painted | None = None, progress: Progress = silent
    ) -> Iterator[tuple[Window, Tile]]:
        windows = list(window.tiles(self.scene.tile))
        for number, one in enumerate(windows):
            tick = partial(progress, "Applying the classifier", number / len(windows))
            yield one, self.tile(one, painted, tick)

    def tile(
        self,
        window: Window,
        painted: Painted | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> Tile:
        """Classify a window of the native grid."""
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
        image, (pyramid, finest) = self.scene, self._native
        thickness = self.model.smoothing.thickness
        reach = correction.reach(thickness) if corrected else _CUT_REACH * thickness
        reach = min(reach, _FARTHEST if image.shape[0] == 1 else _FARTHEST_IN_VOLUME)
        halo = np.ceil((FILTERS_REACH + reach) / finest / np.minimum(pyramid.spacing, 1e6))
        halo[0] = min(halo[0], np.ceil(_FILTERS_SLICES / image.zoom[0]))
        halo = np.maximum(halo, self.network_halo)
        return window.grown(halo, image.native_shape, pyramid.blocks[3])

    def in_pixels(self, length: float) -> Array:
        """A length of the model, in the image's own pixels along z, y and x."""
        return length / np.multiply(self.scene.pyramid.spacing, self.scene.zoom)

    @property
    def network_halo(self) -> Array:
        """How many pixels a trained network looks beyond a window, along z, y and x."""
        if not (trained := self.model.trained):
            return np.zeros(3)
        reach = _NETWORK_REACH * self.in_pixels(max(trained.radius, RADIUS / 2))
        planar = self.scene.native_shape[0] == 1
        return np.ceil(np.minimum(reach, _FARTHEST_VIEW if planar else _FARTHEST_VIEW_IN_VOLUME))

    @property
    def grid(self) -> Pyramid:
        """The pyramid of the native grid."""
        return self._native[0]

    @cached_property
    def _native(self) -> tuple[Pyramid, float]:
        """The pyramid of the native grid, and its finest step in working pixels."""
        spacing = np.multiply(self.scene.pyramid.spacing, self.scene.zoom)
        return Pyramid.of(tuple((spacing / spacing.min()).tolist())), float(spacing.min())

    def scores(self, native: Window, tick: Callable[[], None]) -> tuple[Array, Array]:
        """The scores and the colors in a window of the native grid."""
        if not (trained := self.model.trained):
            return self.linear_scores(native, tick)
        inputs = self.trained_inputs(native)
        if trained.finds_objects:
            odds = distance_map_of(inputs, trained, tick).foreground
            scores = np.stack([np.zeros_like(odds), odds])
        else:
            scores = trained.class_scores(inputs, tick)
            if inputs.unscanned is not None:
                scores[1:, inputs.unscanned] = -NO_DATA
        if len(scores) == len(self.model.ids) and not self.model.has_dim_negatives:
            return scores, inputs.brightness[None]
        # The network has found the foreground, and the regression tells its classes apart.
        classes, colors = self.linear_scores(native, tick)
        if not self.model.has_dim_negatives:
            classes[0] = -np.inf
        classes += scores[1] - classes.max(axis=0)
        np.maximum(classes[0], 0, out=classes[0])
        return classes, colors

    def network_inputs(self, native: Window) -> NetworkInputs:
        """The image as the shipped network sees it, without the odds and the marks."""
        finding = [(k, norm) for k, norm in enumerate(self.norms) if norm.finds]
        channels = ((k, norm.apply(self.scene.stored(k, native))) for k, norm in finding)
        inputs = self._inputs(native, channels, self.model.morphology.radius)
        return replace(inputs, brightness=self.model.morphology.compressed(inputs.brightness))

    def trained_inputs(self, native: Window) -> NetworkInputs:
        """The image as the model's trained network sees it.

        A channel whose brightness tells classes apart keeps the scale of its stored values.
        """
        assert self.model.trained
        channels = [
            norm.apply(self.scene.stored(k, native)) / np.float32(norm.readout or 1)
            for k, norm in enumerate(self.norms)
        ]
        inputs = self._inputs(native, enumerate(channels), self.model.trained.radius)
        blank = inputs.unscanned
        if all(norm.flattened for norm in self.norms if norm.finds):
            # The network may never have seen an empty image, so only what stands out counts.
            size = inputs.radii.astype(int) + 1
            signal = np.abs(ndimage.uniform_filter(inputs.brightness, size))
            blank = ~ndimage.maximum_filter(signal > _STANDS_OUT, 2 * size - 1)
        return replace(inputs, channels=tuple(channels) * (len(channels) > 1), unscanned=blank)

    def _inputs(
        self, native: Window, channels: Iterable[tuple[int, Array]], radius: float
    ) -> NetworkInputs:
        morphology, unscanned = self.model.morphology, self.unscanned(native)
        mixed = np.zeros((len(morphology.mixtures), *native.shape), np.float32)
        for channel, values in channels:
            for total, weights in zip(mixed, morphology.mixtures, strict=True):
                total += np.float32(weights[channel]) * values
        if unscanned is not None:
            mixed[:, unscanned] = 0
        first = next(own for own, norm in zip(self.found, self.norms, strict=True) if norm.finds)
        sizes = self.in_pixels(radius), morphology.length, morphology.factors, morphology.generation
        return NetworkInputs(
            native,
            mixed.max(axis=0),
            *sizes,
            unscanned=unscanned,
            profiles=first.profiles,
            profile_zoom=self.scene.zoom,
        )

    def linear_scores(self, native: Window, tick: Callable[[], None]) -> tuple[Array, Array]:
        """The scores of the regression on the image's features, and the colors."""
        image, model = self.scene, self.model
        window = native.scaled(image.zoom).grown(0, image.shape, image.pyramid.blocks[3])
        tick()
        colors: list[Array] = []
        features: Iterable[Feature] = all_features(image, self.norms, window, colors)
        if self.known and window.shape == image.shape:
            features, colors = self.known[0], list(self.known[1])
        scores = scores_of(model, features, image.pyramid, window)
        if model.dinov2:
            tokens, linear = model.dinov2
            others = tokens.scores(image, self.norms, window, linear.scores, tick)
            if model.by_brightness:  # The network sees each image at its own contrast.
                others[1:] = others[1:].max(axis=0)
            scores += others
            scores /= 2
        scores, shown = (image.to_native(v, window, native) for v in (scores, np.array(colors)))
        if (unscanned := self.unscanned(native)) is not None:
            scores[1:, unscanned] = scores[0, unscanned] - NO_DATA
        return scores, shown

    def unscanned(self, native: Window) -> Array | None:
        """Where no channel that finds objects has data, if the window has such a place."""
        found = np.ones(native.shape, bool)
        for channel, norm in enumerate(self.norms):
            if norm.finds:
                found &= gaps.missing(self.scene.stored(channel, native), norm.fill)
                if not found.any():
                    return None
        return gaps.solid(found)


def scores_of(model: Model, features: Iterable[Feature], pyramid: Pyramid, window: Window) -> Array:
    """The (class, z, y, x) log-odds. The likeliest class of objects has the odds of any object."""
    if not model.class_filters:
        return weighed(features, [model.filters], pyramid, window)[0]
    found, classes = weighed(features, [model.filters, model.class_filters], pyramid, window)
    classes += found[1] - classes.max(axis=0)
    if not model.has_dim_negatives:
        return np.concatenate([found[:1], classes])
    np.maximum(classes[0], found[0], out=classes[0])
    return classes


def weighed(
    features: Iterable[Feature], regressions: list[LinearWeights], pyramid: Pyramid, window: Window
) -> list[Array]:
    """For each regression, the (class, z, y, x) log-odds against its first unit."""
    shapes = [tuple(-(-np.array(window.shape) // pyramid.blocks[level])) for level in range(3)]
    found = [np.zeros((len(linear.weights), *window.shape), np.float32) for linear in regressions]
    weights = np.concatenate([linear.weights[1:] for linear in regressions])
    coarser = [np.zeros((len(weights), *own), np.float32) for own in shapes[1:]]
    sums: list[Any] = [[unit for scores in found for unit in scores[1:]], *coarser]
    scratch = [np.empty(own, np.float32) for own in shapes]
    for column, (level, values) in zip(weights[:, :-1].T, features, strict=True):
        for total, weight in zip(sums[level], column, strict=True):
            if weight:
                total += np.multiply(values, weight, out=scratch[level])
    coarser[1] += weights[:, -1, None, None, None]
    coarser[0] += pyramid.up(coarser[1], 2, 1, shapes[1])
    for total, coarse in zip(sums[0], coarser[0], strict=True):
        total += pyramid.up(coarse, 1, 0, shapes[0])
    return [linear.of_classes(scores) for linear, scores in zip(regressions, found, strict=True)]


def marks_in(painted: Painted | None, window: Window) -> Array | None:
    """The marks in a window, if it has any."""
    if not painted:
        return None
    marks = placed(painted[1], painted[0], window)
    return marks if marks.any() else None
