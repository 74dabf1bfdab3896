"""An object's scale and appearance, learned on its first slice, and its outline on another."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.image.intensity import arcsinh
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.propagation.appearance import Basis, Examples, log_odds, regress
from napari_egsis.engine.propagation.filters import block_means, describe, grain, smooth
from napari_egsis.engine.propagation.network import object_odds, uncertainty_of
from napari_egsis.engine.propagation.sections import MAX_ODDS, Section, signed_distance

_RADIUS = 15
"""An object is followed on a working grid where its radius is about this many pixels."""
_MAX_WIDTH = 400
"""A sprawling object gets a coarser grid of this many pixels across, which bounds the memory."""
_SEARCH, _MARGIN = 2.0, 8
"""The search window reaches this many radii, plus this many working pixels, past an outline."""
_PLAIN_ERROR = 0.04
"""An object is plain if a threshold on brightness gets less than this share of its area wrong."""
_COLOR_ODDS = 4.0
"""The log-odds that a pixel's own brightness adds for or against a plain object."""


class View(NamedTuple):
    """A window of one slice, on the working grid."""

    brightness: Array
    grain: Array
    features: Array
    """The (y, x, feature) values that appearance is learned from."""


class ObjectModel:
    """An object's appearance and scale. Windows are on its working grid, unless called native."""

    @one_blas_thread()
    def __init__(self, levels: Array, index: int, start: Section) -> None:
        """Fit the model to the section `start` on one slice of (channel, slice, y, x) `levels`."""
        self._levels, self.depth = levels, levels.shape[1]
        inner = float(signed_distance(start.mask).max())
        radius = float(np.sqrt(inner * np.sqrt(start.mask.sum() / np.pi)))
        width = max(radius / _RADIUS, np.sqrt(start.odds.size) / _MAX_WIDTH)
        self.width = max(round(min(width, min(levels.shape[2:]) / 4)), 1)
        """The width of a working pixel, in the image's pixels."""
        self.radius = max(radius / self.width, 2)

        window = self.around(start.window.scaled(1 / self.width))
        pixels = levels[:, index][(..., *self.native(window).slices)].astype(np.float32)
        self._zero = pixels.mean(axis=(1, 2), keepdims=True)
        depth = signed_distance(self.coarse(start.on(self.native(window)) > 0))
        self._mixture = _mixture(block_means(pixels, self.width), depth)
        self._spread = np.tensordot(self._mixture, pixels, 1).std() + np.float32(1)
        examples = Examples.of(self.view(index, window).features, depth, self.radius)
        self._basis = Basis.fit(examples.rows)
        self._examples = Examples(self._basis.expand(examples.rows), examples.inside)
        sides = self._color_sides(index, start.window, start.mask)
        wrong = ndimage.maximum_filter(start.mask, 7) & ((sides > 0) != start.mask)
        self.is_plain = bool(wrong.sum() < _PLAIN_ERROR * start.mask.sum())
        """Whether brightness alone tells the object from its rim."""

    def around(self, window: Window) -> Window:
        shape = Window.whole(self._levels.shape[2:]).scaled(1 / self.width).shape
        return window.grown(int(_SEARCH * self.radius) + _MARGIN, shape)

    def native(self, window: Window) -> Window:
        return window.scaled(self.width).grown(0, self._levels.shape[2:])

    def coarse(self, mask: Array) -> Array:
        """Reduce a native mask to the working grid. However small, it does not vanish."""
        cover = block_means(mask.astype(np.float32), self.width)
        return np.asarray((cover > 0) & (cover >= min(0.5, cover.max())))

    def coarse_marks(self, marks: Array) -> Array:
        """Reduce native marks of 1 and -1 to the working grid, where the majority counts."""
        return np.sign(block_means(marks.astype(np.float32), self.width))

    def view(self, index: int, window: Window) -> View:
        colors = self._scaled(index, self.native(window))
        plane = np.tensordot(self._mixture, colors, 1)
        brightness, texture = block_means(plane, self.width), grain(plane, self.width)
        features = describe(block_means(colors, self.width), brightness, texture)
        return View(brightness, texture, features)

    @one_blas_thread()
    def inputs(self, now: View, then: View, mask: Array, others: Array, marks: Array) -> Array:
        """The network's planes for finding `now` the object that `then` had the `mask`.

        `others` masks the other objects then. The present `marks` are 1 on this object's strokes,
        and -1 on all other strokes.
        """
        last = Examples.of(then.features, signed_distance(mask), self.radius)
        last = Examples(self._basis.expand(last.rows), last.inside)
        weights = regress([self._examples, last])
        odds = [log_odds(self._basis.expand(view.features), weights) / 2 for view in (now, then)]
        images = arcsinh(np.array([now.brightness, then.brightness, 2 * now.grain]))
        return np.array([*images, *odds, mask, others, marks > 0, marks < 0], np.float32)

    @one_blas_thread()
    def appearance_odds(self, index: int, window: Window) -> Array:
        """The object's log-odds, as predicted from the first slice alone."""
        rows = self._basis.expand(self.view(index, window).features)
        return smooth(log_odds(rows, regress([self._examples])), 1)

    def redrawn(
        self, index: int, window: Window, mask: Array, others: Array, marks: Array
    ) -> Array:
        """The log-odds of an object whose `mask` on this slice is only roughly right."""
        view = self.view(index, window)
        return object_odds(self.inputs(view, view, mask, others, marks))

    def section(self, index: int, window: Window, odds: Array) -> Section | None:
        """Bring log-odds to the image's pixels, which place the outline if color is decisive."""
        if not (odds > 0).any():
            return None
        near, uncertainty = bounds(odds > 0).grown(3, odds.shape), uncertainty_of(odds)
        native, odds = self.native(near.moved(window.starts)), odds[near.slices][None]
        for axis in (-2, -1):
            places = (np.arange(native.shape[axis]) + 0.5) / self.width - 0.5
            odds = interpolated(np.ascontiguousarray(odds), places, axis)
        odds = odds[0].clip(-MAX_ODDS, MAX_ODDS)
        if self.is_plain:
            odds = (odds + _COLOR_ODDS * self._color_sides(index, native, odds > 0)).clip(
                -MAX_ODDS, MAX_ODDS
            )
        section = Section(native, odds.astype(np.float16), uncertainty)
        return section if section.mask.any() else None

    def _color_sides(self, index: int, native: Window, mask: Array) -> Array:
        """Each pixel's brightness, from -1 as in the rim around a `mask` to 1 as inside it."""
        plane = smooth(np.tensordot(self._mixture, self._scaled(index, native), 1), 0.5)
        rim = ndimage.maximum_filter(mask, 7) & ~mask
        if not rim.any():
            return np.zeros_like(plane)
        inside, outside = np.median(plane[mask]), np.median(plane[rim])
        return np.asarray(
            ((2 * plane - inside - outside) / (inside - outside or np.inf)).clip(-1, 1)
        )

    def _scaled(self, index: int, native: Window) -> Array:
        pixels = self._levels[:, index][(..., *native.slices)]
        return np.asarray((pixels - self._zero) / self._spread)


def _mixture(colors: Array, depth: Array) -> Array:
    """The weights of the channels in the brightness that best tells an object from its rim."""
    rim = (depth < 0) & (depth > -4)
    if len(colors) == 1 or not rim.any():
        return np.ones(len(colors), np.float32)
    inside, outside = colors[:, depth > 0], colors[:, rim]
    step = inside.mean(axis=1) - outside.mean(axis=1)
    weights = step / (inside.var(axis=1) + outside.var(axis=1) + 1) + 1e-12
    return np.asarray(np.copysign(1, weights.sum()) * weights / np.linalg.norm(weights), np.float32)
