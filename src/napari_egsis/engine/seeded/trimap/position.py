"""Where across a band the outline usually runs.

A hand keeps a fairly steady distance from the outline, but not the same on both sides. So the
outline's position across the band is estimated from the colors and edges along the whole band. A
position that varies counts for little.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeded.evidence.appearance import UNSEEN, normalised

_BINS = 32
_OUTLIERS = 0.03
"""The share of pixels that may lie on the unexpected side, at any place across the band."""
_RIDGE_WEIGHT = 16.0
"""The weight of the position that the edges suggest, relative to that of the colors."""
_STEADY_WEIGHT, _STRAYING = 3.0, (0.05, 0.09)
"""A steady position's weight falls to 0 between these shares of straying pixels."""
_ROUNDS = 5
_SAMPLES = 3000
_BLURS = {width: gaussian_filter1d(np.eye(_BINS), width, axis=0) for width in (1, 3)}


def position_odds(
    colors: Array, pixels: Array, entries: Array, distances: Array, seed_colors: Array
) -> Array:
    """The outer side's log-odds at the band's flat `pixels`, which have these palette `entries`.

    `seed_colors` has the histograms of the inner and the outer seeds beside the band.
    """
    bins, size = (_positions(*distances) * (_BINS - 1e-3)).astype(np.uint8), seed_colors.shape[1]
    sample, cells = slice(None, None, len(pixels) // _SAMPLES + 1), bins * np.uint16(size) + entries
    counts = np.bincount(cells[sample], minlength=_BINS * size).reshape(_BINS, -1)
    past_ridge, height = _ridge(colors, pixels[sample], bins[sample])
    profile = _log_odds(_outer_share(counts, seed_colors))
    profile += _RIDGE_WEIGHT * height**2 * _log_odds(past_ridge)
    return _unless_ruled_out(profile, seed_colors).take(cells)


def steady_odds(odds: Array, distances: Array) -> Array:
    """Log-odds to add at the band's pixels, if their `odds` put the outline at one steady position.

    The few places that stray from such a position are more often errors than not.
    """
    bins = (_positions(*distances) * (2 * _BINS - 1e-3)).astype(np.uint8)
    counts = [np.bincount(bins, weights, 2 * _BINS) for weights in (expit(odds), None)]
    inside, total = gaussian_filter1d(counts, 0.7)
    share = inside / (total + 1e-6)
    straying = np.minimum(share, 1 - share) @ counts[1] / len(bins)
    weight = _STEADY_WEIGHT * np.interp(straying, _STRAYING, [1, 0])
    return (weight * _log_odds(share, 0.01)).astype(np.float32).take(bins)


def _log_odds(share: Array, outliers: float = _OUTLIERS) -> Array:
    return np.log((share + outliers) / (1 - share + outliers))


def _unless_ruled_out(profile: Array, seed_colors: Array) -> Array:
    """The (bin, palette entry) log-odds, weakened against a color that only one side has."""
    seen = normalised(seed_colors) + UNSEEN / seed_colors.shape[1]
    backing = (seen / seen.sum(axis=0))[1 * (profile > 0)]
    return (profile[:, None] * np.minimum(backing / (2 * _OUTLIERS), 1)).astype(np.float32)


def _positions(to_inner: Array, to_outer: Array) -> Array:
    """Each pixel's position across the band, from 0 at the inner side to 1 at the outer."""
    width = to_inner + to_outer
    width = np.minimum(width, np.median(width[::16]))
    lean = 1 / (1 + np.square(np.square(np.minimum(to_inner / to_outer, 1e3))))
    return (lean * to_inner / width + (1 - lean) * (1 - to_outer / width)).clip(0, 1)


def _outer_share(counts: Array, seed_colors: Array) -> Array:
    """Fit the outer side's share of each bin by expectation-maximisation, rising outwards.

    `counts` is (bin, palette entry).
    """
    totals, share = counts.sum(axis=1) + 1e-3, np.linspace(0.3, 0.7, _BINS)
    seed_colors = densities = normalised(seed_colors + 1e-6)
    for _ in range(_ROUNDS):
        shares, densities = np.array([1 - share, share]), densities + UNSEEN / counts.shape[1]
        ratios = counts / (shares.T @ densities)
        held = share * (ratios @ densities[1] + 1e-3)
        share = isotonic_regression(held / totals, weights=totals).x
        densities = (seed_colors + normalised(densities * (shares @ ratios) + 1e-6)) / 2
    return np.clip(_BLURS[1] @ share, 0, 1)


def _ridge(colors: Array, pixels: Array, bins: Array) -> tuple[Array, float]:
    """The chance that each bin lies outside the strongest edges, and how far those stand out.

    An outline at a steady place makes a narrow ridge in the bins' mean log-gradients.
    """
    shape, flat = colors.shape[1:], colors.reshape(len(colors), -1)
    steps = np.array([[shape[1] * shape[2]], [shape[2]], [1]])[np.array(shape) > 1]
    ahead, behind = (flat.take(pixels + s, axis=1, mode="clip") for s in (steps, -steps))
    gradients = np.log(np.sqrt(np.square(ahead - behind).sum(axis=(0, 1))) + 3)
    sums, counts = (
        _BLURS[1] @ np.bincount(bins, w, _BINS) for w in (gradients - gradients.mean(), None)
    )
    means = sums / (counts + counts.mean() / 5)
    chances = normalised(np.exp(20 * (means - means.max()))[None])[0]
    return chances.cumsum() - chances / 2, float((means - _BLURS[3] @ means).max())
