"""Where in a trimap's unknown band the outline runs.

A hand keeps a fairly steady distance from the outline, but not the same on both sides. So the
position is not assumed: it is read from the colors along the whole band, and then from the
outline that the graph found.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_egsis.engine.band import stencil
from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.palette import Palette
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.tuning import Tuning

_BINS = 64
_WIDEST = 6.0
"""A band of up to this many times the area of the inner seeds is trusted in full."""
_BLUR = 1.9
"""In bins."""
_FLOOR = 0.034
"""The share of pixels that may lie on the unexpected side, at any place across the band."""


@dataclass(frozen=True)
class TrimapBand:
    outer: int
    """The class with the most seeds."""
    pixels: Array
    """The unlabelled ones, flat."""
    bins: Array
    """Each pixel's place, from the inner classes' side of the band to the outer's."""
    trust: float
    """1 for a trimap, falling to 0 as the inner seeds thin out to strokes."""

    @classmethod
    def of(cls, marks: Array, votes: Array, spacing: Array) -> Self | None:
        """None unless the seeds cover much of the image and of the object, as a trimap's do."""
        seeded = votes.sum(axis=1, dtype=float)
        unknown, inner = marks.size - seeded.sum(), seeded.sum() - seeded.max()
        trust = min(2 - unknown / max(_WIDEST * inner, 1e-9), 1)
        if trust <= 0 or not 0 < unknown < marks.size / 2:
            return None
        outer, unlabelled = int(seeded.argmax()), marks == 0
        pixels = np.flatnonzero(unlabelled)
        moves, lengths = stencil(marks.shape, spacing)
        distances = np.array([marks != outer + 1, unlabelled | (marks == outer + 1)]) * np.float32(
            1e9
        )
        _chamfer(distances, pixels, moves, lengths.astype(np.float32))
        to_outer, to_inner = distances.reshape(2, -1).take(pixels, axis=1)
        width = to_inner + to_outer
        width = np.minimum(width, np.median(width[::16]))
        lean = 1 / (1 + np.square(np.square(to_inner / to_outer)))
        place = lean * to_inner / width + (1 - lean) * (1 - to_outer / width)
        bins = (place.clip(0, 1) * (_BINS - 1e-3)).astype(np.intp)
        return cls(outer, pixels, bins, trust)

    def vertex_prior(self, picture: Picture, palette: Palette, evidence: Array, t: Tuning) -> Array:
        """Scores, as (class, vertex), that move the graph's outline to where the colors change."""
        pixels, bins = self.pixels[::7], self.bins[::7]
        outer_like = np.exp(evidence[self.outer])[
            palette.entries(picture.colors, pixels.astype(np.int32))
        ]
        # The step that best fits the profile across the band, in the least-squares sense.
        before = np.cumsum(np.bincount(bins, minlength=_BINS)) + 1.0
        shortfall = np.cumsum(np.bincount(bins, outer_like.mean() - outer_like, _BINS))
        fit = shortfall / np.sqrt(before * (len(bins) + 2 - before))
        outline = (fit.argmax() + 1) / _BINS
        vertices, count = picture.regions.labels.take(self.pixels), len(picture.regions)
        shift = np.bincount(vertices, minlength=count) * (0.5 - outline)
        prior = np.zeros((len(evidence), count))
        prior[self.outer] = t.band_shift * shift / picture.regions.sizes
        return self.trust * prior

    def pixel_evidence(self, labels: Array, t: Tuning) -> Array:
        """For each flat pixel, the log-odds of the outer class at its place across the band."""
        is_outer = labels.take(self.pixels) == self.outer
        counts = np.bincount(self.bins + _BINS * is_outer, minlength=2 * _BINS).reshape(2, -1)
        smooth = gaussian_filter1d(counts.astype(float), _BLUR, mode="nearest")
        smooth += _FLOOR * smooth.sum(axis=0) + 1e-3
        evidence = np.zeros(labels.size, np.float32)
        evidence[self.pixels] = self.trust * t.band * np.log(smooth[1] / smooth[0])[self.bins]
        return evidence


@kernel
def _chamfer(distances: Array, pixels: Array, moves: Array, lengths: Array) -> None:
    """Two sweeps; `moves` is in image order, so its first half leads to pixels already swept."""
    _, depth, height, width = distances.shape
    flat, half = distances.reshape(2, -1), len(moves) // 2
    for backward in range(2):
        for i in range(len(pixels)):
            pixel = np.uint32(pixels[len(pixels) - 1 - i if backward else i])
            row = np.int64(pixel // np.uint32(width))
            z = np.int64(np.uint32(row) // np.uint32(height))
            y, x = row - z * height, pixel - row * width
            a, b = flat[0, pixel], flat[1, pixel]
            for k in range(backward * half, (backward + 1) * half):
                nz, ny, nx = z + moves[k, 0], y + moves[k, 1], x + moves[k, 2]
                if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                    other = np.uint32((nz * height + ny) * width + nx)
                    a, b = min(a, flat[0, other] + lengths[k]), min(b, flat[1, other] + lengths[k])
            flat[0, pixel], flat[1, pixel] = a, b
