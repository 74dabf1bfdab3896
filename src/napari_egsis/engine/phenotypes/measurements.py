"""The shape of one object, and each channel's intensity and texture in and around it."""

import math
from functools import lru_cache
from itertools import product

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.phenotypes.columns import PER_CHANNEL, SHAPE
from napari_egsis.engine.phenotypes.kernels import chamfer, wavelet_bands, zone_sums

NEAR = (3.0, 8.0)
"""The rings that follow the outline end at these distances, in pixels of the training images."""
FAR = (20.0, 48.0)
"""The wider rings are circles in the object's middle plane, and end this far beyond its radius."""
LAGS = (1, 2, 4)
"""Texture compares pixels at these distances, within a plane. Gradients use the second."""
ZONES = 2 + len(NEAR) + len(FAR)
"""The zones are the object's core, its rim and the rings."""
_SAMPLES = 400
"""A wider ring is read at this many places."""
_ROUNDING = 1e-9
"""A variance below this share of the mean square is rounding error."""
_ANGLES = 0.05 + np.arange(48) * np.pi / 24
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
"""The outermost pixels in these directions, seen from above, stand for the convex hull."""
_QUANTILES = np.array([0.02, 0.25, 0.5, 0.75, 0.98])


class Meter:
    """Collects the sums of one object after another, and turns them into features at the end."""

    def __init__(self, count: int, channels: int, spacing: tuple[float, ...]) -> None:
        self.spacing = spacing
        self.steps = np.array(spacing)
        self.lags = np.maximum(np.rint(np.outer(LAGS, 1 / self.steps[1:])), 1).astype(np.int64)
        self.sums = np.zeros((count, ZONES, channels, 7))
        self.outlines = np.zeros((count, 6))
        self.corners = np.zeros((count, 2, len(_DIRECTIONS)), int)
        self.moments = np.zeros((count, 3, 3))
        self.quantiles = np.zeros((count, channels, len(_QUANTILES)))
        self.bands = np.zeros((count, 4, len(LAGS), channels))
        self.products = np.zeros((count, channels))

    def add_near(self, row: int, mask: Array, values: Array) -> list[int]:
        """Measure the object and the rings along its outline. Return the pixel at its centroid."""
        distances = _distances(mask, self.spacing)
        depths = distances[mask]
        deepest = depths.max()
        zones = np.where(mask, distances <= deepest / 2, 2 + (distances > NEAR[0]))
        used = mask | (distances <= NEAR[1])
        zone_sums(values, np.array(used.nonzero()), zones[used], self.lags[1], self.sums[row])

        inside = np.flatnonzero(mask)
        places = np.array(np.unravel_index(inside, mask.shape))
        count = len(depths)
        totals = places.sum(axis=1)
        offsets = (places - totals[:, None] / count) * self.steps[:, None]
        self.moments[row] = offsets @ offsets.T / count
        edge = offsets[:, depths <= 1.001 * depths.min()]
        radii = np.sqrt((edge * edge).sum(axis=0))
        shadow = np.array(np.nonzero(mask.any(axis=0))) if len(mask) > 1 else places[1:]
        area, depth = shadow.shape[1], depths.sum() / count
        self.outlines[row] = count, area, deepest, depth, radii.min(), radii.max()
        self.corners[row] = shadow[:, (_DIRECTIONS @ shadow).argmax(axis=1)]

        bands = np.empty((len(LAGS) + 2, len(values), count))
        bands[0] = values.reshape(len(values), -1).take(inside, axis=1)
        numbers = np.full(mask.shape, -1)
        numbers[mask] = np.arange(count)
        wavelet_bands(numbers, places, self.lags, bands)
        self.quantiles[row] = np.sort(bands[1])[:, np.rint(_QUANTILES * (count - 1)).astype(int)]
        details = bands[:-2] - bands[1:-1]
        squares = details * details
        self.bands[row, 0] = squares.sum(axis=2) / count
        self.bands[row, 1] = (squares * details).sum(axis=2) / count
        self.bands[row, 2], self.bands[row, 3] = details.max(axis=2), -details.min(axis=2)
        self.products[row] = (bands[0] * bands[0, np.arange(len(values)) - 1]).sum(axis=1) / count
        # Whole numbers round alike wherever the window starts.
        return [(2 * total + count) // (2 * count) for total in totals.tolist()]

    def add_far(self, row: int, plane: Array, centre: tuple[int, int], radius: float) -> None:
        """Measure the wider rings in a (channel, 1, y, x) plane, around a (y, x) pixel."""
        offsets, zones = _far_rings(round(radius), self.spacing)
        places = offsets + np.array([[0], [centre[0]], [centre[1]]])
        zone_sums(plane, places, zones, self.lags[1], self.sums[row])

    def features(self) -> Array:
        """The rows, with the columns in the order of `SHAPE` and `PER_CHANNEL`."""
        found = self._shape() | self._zones() | self._texture()
        found["total"] = found["mean"][:, 0] * found["sizes"][:, :1]
        parts = [found[name] for name in SHAPE | PER_CHANNEL]
        return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])

    def _shape(self) -> dict[str, Array]:
        count, area, deepest, depth, nearest, farthest = self.outlines.T
        size = count * self.steps.prod()
        axes = np.sqrt(np.linalg.eigvalsh(self.moments + np.diag(self.steps**2 / 12)))
        minor, middle, major = axes.T
        filled = size / axes.prod(axis=1)
        proportions = major / middle, depth / middle, filled, (farthest + 1) / (nearest + 1)
        return {
            "sizes": np.column_stack([size, minor, middle, major, deepest]),
            "proportions": np.log(np.column_stack(proportions)),
            "solidity": area / np.maximum(_pixels_within(self.corners), area),
        }

    def _zones(self) -> dict[str, Array]:
        """The (object, zone, channel) statistics, where the whole object comes before the zones."""
        sums = np.concatenate([self.sums[:, :2].sum(axis=1, keepdims=True), self.sums], axis=1)
        for zone in range(1, ZONES + 1):  # A zone without pixels takes the one before it.
            empty = sums[:, zone, 0, 0] == 0
            sums[empty, zone] = sums[empty, zone - 1]
        _, mean, second, third, yy, xx, xy = np.moveaxis(sums / sums[..., :1], -1, 0)
        variance = second - mean**2
        spread = np.sqrt(variance * (variance > _ROUNDING * second))
        covariance = self.products - mean[:, 0] * np.roll(mean[:, 0], 1, axis=1)
        # The pairs are core and rim, the object and two of its rings, and those two rings.
        inner, outer = mean[:, [1, 0, 0, 4]], mean[:, [2, 4, 6, 6]]
        return {
            "mean": mean,
            "share": _ratio(mean, np.abs(mean).sum(axis=2, keepdims=True)),
            "spread": spread,
            "skew": _tamed(_ratio(third - 3 * mean * second + 2 * mean**3, spread**3)),
            "gradient": np.sqrt(yy + xx),
            "coherence": _ratio(np.hypot(yy - xx, 2 * xy), yy + xx),
            "contrast": _ratio(inner - outer, np.abs(inner) + np.abs(outer)),
            "excess": inner - outer,
            "correlation": _ratio(covariance, spread[:, 0] * np.roll(spread[:, 0], 1, axis=1)) / 2,
        }

    def _texture(self) -> dict[str, Array]:
        energy, cubes, highest, lowest = np.moveaxis(self.bands, 1, 0)
        return {
            "quantiles": self.quantiles,
            "bands": np.hstack([np.sqrt(energy), highest, lowest]),
            "band_skew": _tamed(_ratio(cubes, energy**1.5)),
        }


def _pixels_within(corners: Array) -> Array:
    """The pixels in or on each convex (polygon, y or x, corner), by Pick's theorem."""
    sides = np.roll(corners, -1, axis=2) - corners
    twice = np.abs((corners[:, 0] * sides[:, 1] - corners[:, 1] * sides[:, 0]).sum(axis=1))
    return np.asarray((twice + np.gcd(sides[:, 0], sides[:, 1]).sum(axis=1)) / 2 + 1)


def _tamed(skew: Array) -> Array:
    """Shorten a skew's long tails, so that it varies about as much as the other ratios."""
    return np.asarray(np.arcsinh(skew) / 4)


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below > 0, below, np.inf)


def _distances(mask: Array, spacing: tuple[float, ...]) -> Array:
    """Each pixel's distance to the other side of the outline. The image's edge is no outline."""
    deep = int(len(mask) > 1)
    sides = np.full((len(mask) + 2 * deep, mask.shape[1] + 2, mask.shape[2] + 2), -1, np.int8)
    inner = slice(deep, len(mask) + deep), slice(1, -1), slice(1, -1)
    sides[inner] = mask
    moves, lengths = _moves(deep, spacing)
    distances = np.full(sides.shape, max(mask.shape) * max(spacing) + NEAR[1])
    chamfer(sides.ravel(), moves @ sides.strides, lengths, distances.ravel())
    return distances[inner]


@lru_cache(maxsize=8)
def _moves(deep: int, spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """The moves to the neighbors that come before a pixel, and their lengths."""
    every = product(range(-deep, 1), (-1, 0, 1), (-1, 0, 1))
    moves = np.array([move for move in every if move < (0, 0, 0)])
    return moves, np.linalg.norm(moves * spacing, axis=1)


@lru_cache(maxsize=256)
def _far_rings(radius: int, spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """The (3, place) offsets and the zones of a sunflower's spiral, which covers rings evenly."""
    edges = (radius + np.array([NEAR[-1], *FAR])) ** 2
    ring, step = np.divmod(np.arange(len(FAR) * _SAMPLES), _SAMPLES)
    radii = np.sqrt(edges[ring] + np.diff(edges)[ring] * (step + 0.5) / _SAMPLES)
    angles = step * np.pi * (3 - np.sqrt(5))
    offsets = radii * np.array([0 * angles, np.sin(angles), np.cos(angles)])
    return np.rint(offsets / np.array(spacing)[:, None]).astype(np.int64), ring + ZONES - len(FAR)
