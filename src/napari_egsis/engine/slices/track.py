"""Follow one object from its slice in one direction, until it ends.

On each slice, optical flow moves the last outline to where the object is expected. Its appearance
is learned anew, and a minimum cut weighs that against the distance from the expected outline.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.slices.appearance import Basis, Examples, log_odds, regress
from napari_egsis.engine.slices.filters import describe, pooled, smooth
from napari_egsis.engine.slices.sections import SURE, Section, bounds, depths, placed

_RADIUS = 11
"""Objects are followed on a grid where they are about so many pixels from middle to outline."""
_SEARCH = 2.5
"""In radii: how far around the last outline the window reaches."""
_SLACK = 0.3
"""In radii: the distance from the expected outline that is worth one unit of log-odds."""
_RIVAL = 2.0
"""The log-odds against what looked like the object on the last slice, but was not."""
_SMOOTHING = 3.0
_FADED = 0.4
"""The object has ended when its outline has less than this share of the first one's contrast."""
_OVERLAP = 0.3
_FLOW = 8
_LAST = 1.5
_NOW = 1.0
_W0 = 0.0
_FLOOR = 99
_PIX = 3.0
_PD = 0.5
_HALF = 0.5
_FINE = 6


@dataclass(frozen=True)
class _State:
    """What one slice hands to the next, in a window of the working grid."""

    window: Window
    mask: Array
    rivals: Array
    examples: Examples


class Track:
    """The sections on either side of a `start`. Each is found once, when it is first asked for."""

    def __init__(self, levels: Array, index: int, start: Section) -> None:
        """`levels` is (channel, slice, y, x)."""
        self._levels, self.index, self.start = levels, index, start
        self._sections: dict[int, Section | None] = {index: start}
        self._states: dict[int, _State] = {}

    def at(self, index: int) -> Section | None:
        """The slice before it, coming from the start, must have been asked for and have had one."""
        if index not in self._sections:
            with one_blas_thread():
                if not self._states:
                    self._learn()
                self._sections[index] = self._step(index, 1 if index > self.index else -1)
        return self._sections[index]

    def _learn(self) -> None:
        start = self.start
        radius = float(depths(start.mask).max())
        self._stride = 2 if radius > 2 * _FINE else 1
        self._step_size = self._stride * max(round(radius / _RADIUS / self._stride), 1)
        self._radius = max(radius / self._step_size, 2)
        self._shape = Window.whole(self._levels.shape[2:]).scaled(1 / self._step_size).shape
        window = self._around(start.window.scaled(1 / self._step_size))
        native = self._native(window)
        pixels = self._levels[:, self.index][(..., *native.slices)]
        self._zero = pixels.mean(axis=(1, 2), keepdims=True).astype(np.float32)
        self._spread = np.float32(np.sqrt(pixels.var(axis=(1, 2)).mean()) + 1)
        cover = pooled((start.on(native) > 0).astype(np.float32), self._step_size)
        mask = cover >= min(0.5, cover.max())
        depth, features = depths(mask), self._features(self._colors(self.index, window))
        self._basis = Basis.fit(Examples.of(features, depth, self._radius).rows)
        rows = self._basis.expand(features)
        self._examples = Examples.of(rows, depth, self._radius)
        self._weights = regress([(self._examples, 1)])
        odds = log_odds(rows, self._weights)
        self._contrast = _contrast(odds, depth)
        state = _State(window, mask, _rivals(odds, depth), self._examples)
        self._states = {-1: state, 1: state}

    def _step(self, index: int, direction: int) -> Section | None:
        last, radius = self._states[direction], self._radius
        window = self._around(bounds(last.mask).moved(last.window.starts))
        colors, before = self._colors(index, window), self._colors(index - direction, window)
        mask, rivals = (placed(one, last.window, window) for one in (last.mask, last.rivals))
        origins = _origins(*(pooled(one, self._stride) for one in (colors, before)))
        expected = ndimage.map_coordinates(depths(mask), origins, order=1, mode="nearest")
        rivals = ndimage.map_coordinates(rivals, origins, order=0, mode="nearest") & (expected < 0)
        rows = self._basis.expand(self._features(colors))
        guess = Examples.of(rows, expected, radius)
        lessons = [(self._examples, 1), (last.examples, _LAST), (guess, _NOW)]
        odds = log_odds(rows, regress(lessons))
        lead = (
            odds
            + (expected / (_SLACK * radius + _W0)).clip(-_FLOOR, 1)
            - _RIVAL * smooth(rivals, 1)
        )
        edges = pooled(np.array([smooth(channel, 1) for channel in colors]), self._stride)
        found = _continuing(_cut(lead, edges, _SMOOTHING, -4), expected > 0, mask)
        if not found.any() or found.all():
            return None
        depth = depths(found)
        contrast = _contrast(log_odds(rows, self._weights), depth) / max(self._contrast, 1e-3)
        if contrast < _FADED:
            return None
        agreement = (found & (expected > 0)).sum() / (found | (expected > 0)).sum()
        section = self._section(index, window, depth, lead, 1 - agreement * min(contrast, 1))
        examples = Examples.of(rows, depth, radius)
        self._states[direction] = _State(window, found, _rivals(odds, depth), examples)
        return section

    def _section(
        self, index: int, window: Window, depth: Array, lead: Array, doubt: float
    ) -> Section | None:
        """Settle the outline at full resolution."""
        step = self._step_size
        near = bounds(depth > -3)
        native = self._native(near.moved(window.starts))
        fields = np.array([depth, lead], np.float32)[:, *near.slices]
        for axis in (-2, -1):
            fields = interpolated(fields, (np.arange(native.shape[axis]) + 0.5) / step - 0.5, axis)
        depth, lead = fields
        colors = self._scaled(index, native)
        colors = np.array([smooth(channel, 0.7) for channel in colors])
        mask = (
            _cut(
                np.where(abs(depth) < 2, _PD * depth / step, 9 * np.sign(depth)),
                colors,
                _PIX / step,
                -8,
                8,
            )
            if _PIX
            else depth > 0
        )
        sign = np.where(mask, 1, -1)
        odds = sign * np.clip(sign * (lead + depth) / 2, 0.1, SURE)
        return Section(native, odds.astype(np.float16), float(doubt)) if mask.any() else None

    def _around(self, window: Window) -> Window:
        return window.grown(int(_SEARCH * self._radius) + 8, self._shape)

    def _native(self, window: Window) -> Window:
        return window.scaled(self._step_size).grown(0, self._levels.shape[2:])

    def _scaled(self, index: int, native: Window) -> Array:
        return np.asarray(
            (self._levels[:, index][(..., *native.slices)] - self._zero) / self._spread
        )

    def _colors(self, index: int, window: Window) -> Array:
        """On a grid that is finer by the stride, so that it still shows texture."""
        return pooled(self._scaled(index, self._native(window)), self._step_size // self._stride)

    def _features(self, colors: Array) -> Array:
        return describe(colors, self._stride)


def _origins(colors: Array, before: Array) -> Array:
    """(2, y, x): where each pixel was on the slice before."""
    from skimage.registration import optical_flow_ilk  # Slow to load.

    now, then = (smooth(one.mean(axis=0), 2) for one in (colors, before))
    return np.asarray(np.indices(now.shape) + optical_flow_ilk(now, then, radius=_FLOW, num_warp=3))


def _cut(lead: Array, colors: Array, cost: float, low: float, high: float = np.inf) -> Array:
    """The object, from its log-odds. Those beyond `low` and `high` are taken as settled."""
    labels = (lead > 0).astype(np.uint16).ravel()
    pixels = np.flatnonzero((lead > low) & (lead < high)).astype(np.int32)
    if len(pixels):
        moves, lengths = stencil((1, *lead.shape), np.ones(3))
        zeros = np.zeros(len(pixels), np.uint16)
        unary = Unary(zeros, zeros + 1, lead.take(pixels).astype(np.float32))
        volume = np.ascontiguousarray(colors[:, None], np.float32)
        labels[pixels] = cut_pixels(volume, labels, pixels, unary, moves, cost / lengths**2, _HALF)
    return labels.reshape(lead.shape) > 0


def _continuing(found: Array, expected: Array, last: Array) -> Array:
    """The pieces that lie well on the expected object. Holes are filled, unless it had some."""
    if np.array_equal(last, ndimage.binary_fill_holes(last)):
        found = ndimage.binary_fill_holes(found)
    pieces, _ = ndimage.label(found, np.ones((3, 3)))
    overlaps = np.bincount(pieces.ravel(), expected.ravel())
    return np.asarray(found & (overlaps > _OVERLAP * np.bincount(pieces.ravel()))[pieces])


def _contrast(odds: Array, depth: Array) -> float:
    """How much more the inside looks like the object than a rim around it does."""
    rim = (depth < 0) & (depth > -4)
    return float(odds[depth > 0].mean() - odds[rim].mean()) if rim.any() else 0.0


def _rivals(odds: Array, depth: Array) -> Array:
    return np.asarray(ndimage.binary_opening((smooth(odds, 1) > 0) & (depth < -1), iterations=2))
