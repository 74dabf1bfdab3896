"""Follow one object from its slice in both directions, until it ends.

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
"""Objects are followed on a working grid where their radius is about so many pixels."""
_WIDEST = 400
"""A sprawling object gets a coarser grid, to be so many pixels across. That bounds the memory."""
_SEARCH = 2.5
"""In radii: how far around the last outline the window reaches."""
_SLACK = 0.3
"""In radii: the distance from the expected outline that is worth one unit of log-odds."""
_SMOOTHING = 3.0
"""The cost of an outline between two like pixels."""
_THIN = 6
"""An object with a smaller radius in pixels pays less for its outline, or it would wear away."""
_LAST = 1.5
"""The weight of the last slice's examples, beside the first one's and the present one's."""
_FADED = 0.4
"""The object has ended when its outline has less than this share of the first one's contrast."""
_OVERLAP = 0.3
"""The share of a piece that must lie where the object is expected."""
_FLOW = 8
"""The radius over which optical flow is taken to be uniform."""
_SETTLED = 4.0
"""Pixels with such log-odds stay out of a cut."""


@dataclass(frozen=True)
class _State:
    """What one slice hands to the next, in a window of the working grid."""

    window: Window
    mask: Array
    examples: Examples


class Track:
    """The sections on either side of a `start`. Each is found once, when it is first asked for."""

    def __init__(self, levels: Array, index: int, start: Section) -> None:
        """`levels` is (channel, slice, y, x)."""
        self._levels, self.index, self.start = levels, index, start
        self._sections: dict[int, Section | None] = {index: start}
        self._states: dict[int, _State] = {}
        inner = float(depths(start.mask).max())
        radius = float(np.sqrt(inner * np.sqrt(start.mask.sum() / np.pi)))
        width = max(radius / _RADIUS, np.sqrt(start.odds.size) / _WIDEST)
        self._stride = 2 if width > 1 else 1
        """Features are computed on a grid that is so much finer, which still shows texture."""
        self._width = self._stride * max(round(width / self._stride), 1)
        """Of a working pixel."""
        self._radius = max(radius / self._width, 2)
        self._smoothing = _SMOOTHING * min(inner / _THIN, 1) ** 2
        self._shape = Window.whole(levels.shape[2:]).scaled(1 / self._width).shape

    def at(self, index: int) -> Section | None:
        """The slice before it, coming from the start, must have been asked for and have had one."""
        if index not in self._sections:
            with one_blas_thread():
                if not self._states:
                    self._learn()
                self._sections[index] = self._step(index, 1 if index > self.index else -1)
        return self._sections[index]

    def _learn(self) -> None:
        window = self._around(self.start.window.scaled(1 / self._width))
        native = self._native(window)
        pixels = self._levels[:, self.index][(..., *native.slices)]
        self._zero = pixels.mean(axis=(1, 2), keepdims=True).astype(np.float32)
        self._spread = np.float32(np.sqrt(pixels.var(axis=(1, 2)).mean()) + 1)
        cover = pooled((self.start.on(native) > 0).astype(np.float32), self._width)
        mask = cover >= min(0.5, cover.max())
        depth, features = depths(mask), describe(self._colors(self.index, window), self._stride)
        self._basis = Basis.fit(Examples.of(features, depth, self._radius).rows)
        rows = self._basis.expand(features)
        self._examples = Examples.of(rows, depth, self._radius)
        self._weights = regress([(self._examples, 1)])
        self._contrast = max(_contrast(log_odds(rows, self._weights), depth), 1e-3)
        self._states = dict.fromkeys((-1, 1), _State(window, mask, self._examples))

    def _step(self, index: int, direction: int) -> Section | None:
        last, radius = self._states[direction], self._radius
        window = self._around(bounds(last.mask).moved(last.window.starts))
        colors, before = self._colors(index, window), self._colors(index - direction, window)
        mask = placed(last.mask, last.window, window)
        origins = _origins(pooled(colors, self._stride), pooled(before, self._stride))
        expected = ndimage.map_coordinates(depths(mask), origins, order=1, mode="nearest")

        rows = self._basis.expand(describe(colors, self._stride))
        guess = Examples.of(rows, expected, radius)
        odds = log_odds(rows, regress([(self._examples, 1), (last.examples, _LAST), (guess, 1)]))
        lead = odds + np.minimum(expected / (_SLACK * radius), 1)
        edges = pooled(np.array([smooth(channel, 1) for channel in colors]), self._stride)
        found = _continuing(_cut(lead, edges, self._smoothing), expected > 0, mask)
        if not found.any() or found.all():
            return None

        depth = depths(found)
        contrast = _contrast((odds + log_odds(rows, self._weights)) / 2, depth) / self._contrast
        if contrast < _FADED:
            return None
        self._states[direction] = _State(window, found, Examples.of(rows, depth, radius))
        agreement = (found & (expected > 0)).sum() / (found | (expected > 0)).sum()
        return self._section(index, window, depth, lead, 1 - agreement * min(contrast, 1))

    def _section(
        self, index: int, window: Window, depth: Array, lead: Array, doubt: float
    ) -> Section | None:
        """Settle the outline at full resolution, within two working pixels."""
        width, near = self._width, bounds(depth > -3)
        native = self._native(near.moved(window.starts))
        fields = np.array([depth[near.slices], lead[near.slices]], np.float32)
        for axis in (-2, -1):
            fields = interpolated(fields, (np.arange(native.shape[axis]) + 0.5) / width - 0.5, axis)
        depth, lead = fields
        colors = np.array([smooth(channel, 0.7) for channel in self._scaled(index, native)])
        pull = np.where(abs(depth) < 2, depth / width, _SETTLED * np.sign(depth))
        mask = _cut(pull, colors, self._smoothing / width)
        sign = np.where(mask, 1, -1)
        odds = sign * np.clip(sign * (lead + depth) / 2, 0.1, SURE)
        return Section(native, odds.astype(np.float16), float(doubt)) if mask.any() else None

    def _around(self, window: Window) -> Window:
        return window.grown(int(_SEARCH * self._radius) + _FLOW, self._shape)

    def _native(self, window: Window) -> Window:
        return window.scaled(self._width).grown(0, self._levels.shape[2:])

    def _scaled(self, index: int, native: Window) -> Array:
        pixels = self._levels[:, index][(..., *native.slices)]
        return np.asarray((pixels - self._zero) / self._spread)

    def _colors(self, index: int, window: Window) -> Array:
        return pooled(self._scaled(index, self._native(window)), self._width // self._stride)


def _origins(colors: Array, before: Array) -> Array:
    """(2, y, x): where each pixel was on the slice before."""
    from skimage.registration import optical_flow_ilk  # Slow to load.

    now, then = (smooth(one.mean(axis=0), 2) for one in (colors, before))
    return np.asarray(np.indices(now.shape) + optical_flow_ilk(now, then, radius=_FLOW, num_warp=2))


def _cut(lead: Array, colors: Array, cost: float) -> Array:
    """The object, from its log-odds. An outline is cheaper along an edge of the `colors`."""
    labels = (lead > 0).astype(np.uint16).ravel()
    pixels = np.flatnonzero(abs(lead) < _SETTLED).astype(np.int32)
    if len(pixels):
        moves, lengths = stencil((1, *lead.shape), np.ones(3))
        zeros = np.zeros(len(pixels), np.uint16)
        unary = Unary(zeros, zeros + 1, lead.take(pixels).astype(np.float32))
        volume = np.ascontiguousarray(colors[:, None], np.float32)
        labels[pixels] = cut_pixels(volume, labels, pixels, unary, moves, cost / lengths**2, 0.5)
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
