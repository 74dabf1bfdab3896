"""An object's appearance, learned on its first slice, and the cut that finds it on another."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.propagation.appearance import Basis, Examples, log_odds, regress
from napari_egsis.engine.propagation.filters import block_means, describe, smooth
from napari_egsis.engine.propagation.sections import MAX_ODDS, Section, signed_distance

_RADIUS = 11
"""An object is followed on a working grid where its radius is about this many pixels."""
_MAX_WIDTH = 400
"""A sprawling object gets a coarser grid of this many pixels across, which bounds the memory."""
_SEARCH, _MARGIN = 2.5, 8
"""The search window reaches this many radii, plus this many working pixels, past an outline."""
_SLACK = 0.3
"""Moving this many radii from the expected outline costs one unit of log-odds."""
_SMOOTHING = 3.0
"""The cost of an outline between two similar pixels."""
_THIN_RADIUS = 6
"""An object with a smaller radius in pixels pays less for its outline, or it would wear away."""
_PREVIOUS_WEIGHT = 1.5
"""The weight of the previous slice's examples, relative to the first slice's and this one's."""
_MIN_OVERLAP = 0.3
"""The share of a piece that must lie where the object is expected."""
_SETTLED = 4.0
"""Pixels with such log-odds stay out of the minimum cut."""
_CLEAR_STEP = 2.0
"""If an object's color is this many deviations from its rim's, later slices must show that too."""


class Match(NamedTuple):
    """An object as found in a window of the working grid."""

    depth: Array
    odds: Array
    contrast: float
    """The contrast of its outline, relative to that on the first slice."""
    examples: Examples
    distractors: Array
    """A mask of what looks like the object but is not part of it."""


class ObjectModel:
    """An object's appearance and scale. Windows are on its working grid, unless called native."""

    @one_blas_thread()
    def __init__(self, levels: Array, index: int, start: Section) -> None:
        """Fit the model to the section `start` on one slice of (channel, slice, y, x) `levels`."""
        self._levels = levels
        inner = float(signed_distance(start.mask).max())
        radius = float(np.sqrt(inner * np.sqrt(start.mask.sum() / np.pi)))
        width = max(radius / _RADIUS, np.sqrt(start.odds.size) / _MAX_WIDTH)
        width = min(width, min(levels.shape[2:]) / 4)
        self._stride = 2 if width > 1 else 1
        """Features are computed on a grid this many times finer, which still shows texture."""
        self.width = self._stride * max(round(width / self._stride), 1)
        """The width of a working pixel, in the image's pixels."""
        self.radius = max(radius / self.width, 2)
        self._smoothing = _SMOOTHING * min(inner / _THIN_RADIUS, 1) ** 2

        window = self.around(start.window.scaled(1 / self.width))
        pixels = levels[:, index][(..., *self.native(window).slices)]
        self._zero = pixels.mean(axis=(1, 2), keepdims=True).astype(np.float32)
        self._spread = np.float32(np.sqrt(pixels.var(axis=(1, 2)).mean()) + 1)
        depth = signed_distance(self.coarse(start.on(self.native(window)) > 0))
        features = describe(colors := self._colors(index, window), self._stride)
        self._basis = Basis.fit(Examples.of(features, depth, self.radius).rows)
        rows = self._basis.expand(features)
        self.examples = Examples.of(rows, depth, self.radius)
        self._weights = regress([(self.examples, 1)])
        self._contrast = max(_contrast(log_odds(rows, self._weights), depth), 1e-3)
        step, spread = _step(_edges(colors, self._stride), depth)
        self._step = step / (step @ step) if step @ step > _CLEAR_STEP**2 * spread else None

    def around(self, window: Window) -> Window:
        shape = Window.whole(self._levels.shape[2:]).scaled(1 / self.width).shape
        return window.grown(int(_SEARCH * self.radius) + _MARGIN, shape)

    def native(self, window: Window) -> Window:
        return window.scaled(self.width).grown(0, self._levels.shape[2:])

    def coarse(self, mask: Array) -> Array:
        """Reduce a native mask to the working grid. However small, it does not vanish."""
        cover = block_means(mask.astype(np.float32), self.width)
        return np.asarray((cover > 0) & (cover >= min(0.5, cover.max())))

    def brightness(self, index: int, window: Window) -> Array:
        return block_means(self._colors(index, window).mean(axis=0), self._stride)

    @one_blas_thread()
    def appearance_odds(self, index: int, window: Window) -> Array:
        """The object's log-odds, as predicted from the first slice alone."""
        rows = self._basis.expand(describe(self._colors(index, window), self._stride))
        return smooth(log_odds(rows, self._weights), 1)

    @one_blas_thread()
    def examples_on(self, index: int, window: Window, mask: Array) -> Examples:
        features = describe(self._colors(index, window), self._stride)
        plain = Examples.of(features, signed_distance(mask), self.radius)
        return Examples(self._basis.expand(plain.rows), plain.inside)

    @one_blas_thread()
    def match(
        self, index: int, window: Window, expected: Array, last: Examples, known: Array | float = 0
    ) -> Match | None:
        """Find the object from the `expected` outline's signed distance and `known` log-odds.

        The regression is also fitted to the expected object, since each slice has its own contrast.
        """
        colors = self._colors(index, window)
        rows = self._basis.expand(describe(colors, self._stride))
        guess = Examples.of(rows, expected, self.radius)
        odds = log_odds(rows, regress([(self.examples, 1), (last, _PREVIOUS_WEIGHT), (guess, 1)]))
        lead = odds + np.minimum(expected / (_SLACK * self.radius), 1) + known
        edges = _edges(colors, self._stride)
        found = _continuing(_cut(lead, edges, self._smoothing), expected > 0)
        if not found.any() or found.all():
            return None
        depth = signed_distance(found)
        contrast = _contrast((odds + log_odds(rows, self._weights)) / 2, depth) / self._contrast
        if self._step is not None:  # Wide filters may respond to its surroundings alone.
            contrast = min(contrast, 2 * float(_step(edges, depth)[0] @ self._step))
        distractors = ndimage.binary_opening((smooth(odds, 1) > 0) & (depth < 0), iterations=2)
        return Match(depth, lead, contrast, Examples.of(rows, depth, self.radius), distractors)

    def section(self, index: int, window: Window, match: Match, uncertainty: float = 0) -> Section:
        """Refine a match's outline at full resolution, moving it by up to two working pixels."""
        width, near = self.width, bounds(match.depth > -3)
        native = self.native(near.moved(window.starts))
        fields = np.array([match.depth[near.slices], match.odds[near.slices]], np.float32)
        for axis in (-2, -1):
            fields = interpolated(fields, (np.arange(native.shape[axis]) + 0.5) / width - 0.5, axis)
        depth, lead = fields
        colors = np.array([smooth(channel, 0.7) for channel in self._scaled(index, native)])
        pull = np.where(abs(depth) < 2, depth / width, _SETTLED * np.sign(depth))
        sign = np.where(_cut(pull, colors, self._smoothing / width), 1, -1)
        odds = sign * np.clip(sign * (lead + depth) / 2, 0.1, MAX_ODDS)
        return Section(native, odds.astype(np.float16), uncertainty)

    def _scaled(self, index: int, native: Window) -> Array:
        pixels = self._levels[:, index][(..., *native.slices)]
        return np.asarray((pixels - self._zero) / self._spread)

    def _colors(self, index: int, window: Window) -> Array:
        return block_means(self._scaled(index, self.native(window)), self.width // self._stride)


def _edges(colors: Array, stride: int) -> Array:
    return block_means(np.array([smooth(channel, 1) for channel in colors]), stride)


def _step(colors: Array, depth: Array) -> tuple[Array, float]:
    """The color step from an object's rim to its inside, and the mean variance of the two."""
    inside, rim = colors[:, depth > 0], colors[:, (depth < 0) & (depth > -4)]
    if not rim.size:
        return np.zeros(len(colors)), 0.0
    spread = (inside.var(axis=1) + rim.var(axis=1)).sum() / 2
    return inside.mean(axis=1) - rim.mean(axis=1), float(spread)


def _cut(lead: Array, colors: Array, cost: float) -> Array:
    """A mask by minimum cut of log-odds. An outline is cheaper along an edge of the `colors`."""
    labels = (lead > 0).astype(np.uint16).ravel()
    pixels = np.flatnonzero(abs(lead) < _SETTLED).astype(np.int32)
    if len(pixels):
        moves, lengths = stencil((1, *lead.shape), np.ones(3))
        zeros = np.zeros(len(pixels), np.uint16)
        unary = Unary(zeros, zeros + 1, lead.take(pixels).astype(np.float32))
        volume = np.ascontiguousarray(colors[:, None], np.float32)
        labels[pixels] = cut_pixels(volume, labels, pixels, unary, moves, cost / lengths**2, 0.5)
    return labels.reshape(lead.shape) > 0


def _continuing(found: Array, expected: Array) -> Array:
    """Keep the pieces that overlap the expected object. Fill holes, unless that has some."""
    if np.array_equal(expected, ndimage.binary_fill_holes(expected)):
        found = ndimage.binary_fill_holes(found)
    pieces, _ = ndimage.label(found, np.ones((3, 3)))
    overlaps = np.bincount(pieces.ravel(), expected.ravel())
    return np.asarray(found & (overlaps > _MIN_OVERLAP * np.bincount(pieces.ravel()))[pieces])


def _contrast(odds: Array, depth: Array) -> float:
    """How much more the inside looks like the object than a rim around it does."""
    rim = (depth < 0) & (depth > -4)
    return float(odds[depth > 0].mean() - odds[rim].mean()) if rim.any() else 0.0
