"""A trimap's unknown band as evidence for where the outline runs.

A hand keeps a fairly steady distance from the outline, but not the same on both sides. So the
outline's position across the band is estimated from the colors and edges along the whole band. A
position that varies counts for little.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import UNSEEN, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.rag import RegionGraph

_BINS = 32
_MAX_BAND_AREA = 6.0
"""A band of up to this many times the area of the inner seeds is trusted in full."""
_OUTLIERS = 0.03
"""The share of pixels that may lie on the unexpected side, at any place across the band."""
_ROUNDS = 10
_SAMPLES = 3000


def trimap_evidence(
    strokes: Strokes, picture: Picture, rag: RegionGraph, palette: Palette, k: Constants
) -> Evidence | None:
    """The band's evidence, or None unless the seeds cover much of the image and the object."""
    marks, seeded = strokes.marks, np.bincount(strokes.classes, strokes.sizes, strokes.count)
    unknown, inner = marks.size - seeded.sum(), seeded.sum() - seeded.max()
    trust = min(2 - unknown / max(_MAX_BAND_AREA * inner, 1e-9), 1)
    if trust <= 0 or not 0 < unknown < marks.size / 2:
        return None
    outer, pixels = int(seeded.argmax()), np.flatnonzero(marks == 0)
    bins = (_band_positions(marks, outer, picture.spacing) * (_BINS - 1e-3)).astype(np.uint8)

    votes = strokes.votes(rag.view.groups, len(rag))
    vertices = rag.view.groups.take(picture.superpixels.labels.take(pixels))
    in_band = np.bincount(vertices, minlength=len(rag)) > 0
    edges = rag.graph.touching.edges
    near = in_band.copy()
    near[edges.compress(in_band.take(edges).any(axis=0), axis=1)] = True
    sides = np.array([votes.sum(axis=0) - votes[outer], votes[outer]]) * near
    sides *= (sides / rag.sizes) ** 2
    seed_colors = sides.astype(np.float32) @ rag.features.histograms[0].shares
    sample = slice(None, None, len(pixels) // _SAMPLES + 1)
    cells = bins * np.uint16(len(palette)) + palette.entries(picture.colors, pixels)
    counts = np.bincount(cells[sample], minlength=_BINS * len(palette)).reshape(_BINS, -1)
    past_ridge, height = _ridge(picture.colors, pixels[sample], bins[sample])
    profile = k.band * _log_odds(_outer_share(counts, seed_colors))
    profile = trust * (profile + k.band_ridge * height**2 * _log_odds(past_ridge))
    odds, across = np.zeros(votes.shape), np.zeros(marks.size, np.float32)
    across[pixels] = in_place = _unless_ruled_out(profile, seed_colors).take(cells)
    odds[outer] = np.bincount(vertices, in_place, len(rag)) / rag.sizes
    return Evidence(0 * odds, odds, (lambda at, classes: across.take(at) * (classes == outer),))


def _log_odds(share: Array) -> Array:
    return np.log((share + _OUTLIERS) / (1 - share + _OUTLIERS))


def _unless_ruled_out(profile: Array, seed_colors: Array) -> Array:
    """The (bin, palette entry) log-odds, weakened against a color that only one side has."""
    seen = normalised(seed_colors) + UNSEEN / seed_colors.shape[1]
    backing = (seen / seen.sum(axis=0))[1 * (profile > 0)]
    return (profile[:, None] * np.minimum(backing / (2 * _OUTLIERS), 1)).astype(np.float32)


def _band_positions(marks: Array, outer: int, spacing: Array) -> Array:
    """Each unknown pixel's position across the band, from 0 at the inner side to 1 at the outer."""
    marks = marks[bounds(marks == 0).grown(1, marks.shape).slices]  # The band and its neighbors.
    moves, lengths = stencil(marks.shape, spacing)
    beyond = np.iinfo(marks.dtype).max
    padded = np.pad(marks, [(int(n > 1),) for n in marks.shape], constant_values=beyond)
    offsets = moves @ [padded[0].size, padded.shape[2], 1]
    flat, distances = padded.reshape(-1), np.empty((2, padded.size), np.float32)
    outside, unknown, far = flat == outer + 1, flat == 0, np.float32(1e9)
    np.multiply(outside | unknown | (flat == beyond), far, out=distances[0])
    np.multiply(~outside, far, out=distances[1])
    pixels = np.flatnonzero(unknown)
    _chamfer(distances, pixels, offsets, lengths)
    to_inner, to_outer = distances.take(pixels, axis=1)
    width = to_inner + to_outer
    width = np.minimum(width, np.median(width[::16]))
    lean = 1 / (1 + np.square(np.square(np.minimum(to_inner / to_outer, 1e3))))
    return (lean * to_inner / width + (1 - lean) * (1 - to_outer / width)).clip(0, 1)


def _outer_share(counts: Array, seed_colors: Array) -> Array:
    """Fit the outer class's share of each bin by expectation-maximisation, rising outwards.

    `counts` is (bin, palette entry), and `seed_colors` has the histograms of the inner and the
    outer seeds beside the band.
    """
    totals, share = counts.sum(axis=1) + 1e-3, np.linspace(0.3, 0.7, _BINS)
    seed_colors = densities = normalised(seed_colors + 1e-6)
    for _ in range(_ROUNDS):
        shares, densities = np.array([1 - share, share]), densities + UNSEEN / counts.shape[1]
        ratios = counts / (shares.T @ densities)
        held = share * (ratios @ densities[1] + 1e-3)
        share = isotonic_regression(held / totals, weights=totals).x
        densities = (seed_colors + normalised(densities * (shares @ ratios) + 1e-6)) / 2
    return gaussian_filter1d(share, 1, mode="nearest").clip(0, 1)


def _ridge(colors: Array, pixels: Array, bins: Array) -> tuple[Array, float]:
    """The chance that each bin lies outside the strongest edges, and how far those stand out.

    An outline at a steady place makes a narrow ridge in the bins' mean log-gradients.
    """
    shape, flat = colors.shape[1:], colors.reshape(len(colors), -1)
    steps = np.array([[shape[1] * shape[2]], [shape[2]], [1]])[np.array(shape) > 1]
    ahead, behind = (flat.take(pixels + s, axis=1, mode="clip") for s in (steps, -steps))
    gradients = np.log(np.sqrt(np.square(ahead - behind).sum(axis=(0, 1))) + 3)
    sums, counts = gaussian_filter1d(
        [np.bincount(bins, w, _BINS) for w in (gradients - gradients.mean(), None)], 1
    )
    means = sums / (counts + counts.mean() / 5)
    chances = normalised(np.exp(20 * (means - means.max()))[None])[0]
    return chances.cumsum() - chances / 2, float((means - gaussian_filter1d(means, 3)).max())


@kernel
def _chamfer(distances: Array, pixels: Array, offsets: Array, lengths: Array) -> None:
    """A two-pass chamfer distance transform. The first half of `offsets` leads backwards."""
    half = len(offsets) // 2
    for backward in range(2):
        for i in range(len(pixels)):
            pixel = pixels[np.uint64(len(pixels) - 1 - i if backward else i)]
            a, b = distances[0, np.uint64(pixel)], distances[1, np.uint64(pixel)]
            for m in range(np.uint64(backward * half), np.uint64((backward + 1) * half)):
                other = np.uint64(pixel + offsets[m])
                a = np.minimum(a, distances[0, other] + lengths[m])
                b = np.minimum(b, distances[1, other] + lengths[m])
            distances[0, np.uint64(pixel)], distances[1, np.uint64(pixel)] = a, b
