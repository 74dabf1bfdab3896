"""A trimap's band as evidence: where across it the outline runs.

A hand keeps a fairly steady distance from the outline, but not the same on both sides. So the
position is not assumed: it is read from the colors and the edges along the whole band. Where they
say that it varies, it counts for little.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import UNSEEN, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.mesh import Mesh
from napari_egsis.engine.seeded.picture import Picture

_BINS = 32
_WIDEST = 6.0
"""A band of up to this many times the area of the inner seeds is trusted in full."""
_STRAYS = 0.03
"""The share of pixels that may lie on the unexpected side, at any place across the band."""
_ROUNDS = 10
_SAMPLES = 3000


def trimap_evidence(
    strokes: Strokes, picture: Picture, mesh: Mesh, palette: Palette, k: Constants
) -> Evidence | None:
    """None unless the seeds cover much of the image and of the object, as a trimap's do."""
    marks, seeded = strokes.marks, np.bincount(strokes.classes, strokes.sizes, strokes.count)
    unknown, inner = marks.size - seeded.sum(), seeded.sum() - seeded.max()
    trust = min(2 - unknown / max(_WIDEST * inner, 1e-9), 1)
    if trust <= 0 or not 0 < unknown < marks.size / 2:
        return None
    outer, pixels = int(seeded.argmax()), np.flatnonzero(marks == 0)
    bins = (_places(marks, outer, picture.spacing) * (_BINS - 1e-3)).astype(np.uint8)

    votes = strokes.votes(mesh.view.groups, len(mesh))
    vertices = mesh.view.groups.take(picture.superpixels.labels.take(pixels))
    in_band = np.bincount(vertices, minlength=len(mesh)) > 0
    edges = mesh.graph.touching.edges
    near = in_band.copy()
    near[edges.compress(in_band.take(edges).any(axis=0), axis=1)] = True
    sides = np.array([votes.sum(axis=0) - votes[outer], votes[outer]]) * near
    sides *= (sides / mesh.sizes) ** 2
    shores = sides.astype(np.float32) @ mesh.features.mixtures[0].shares
    sample = slice(None, None, len(pixels) // _SAMPLES + 1)
    cells = bins * np.uint16(len(palette)) + palette.entries(picture.colors, pixels)
    counts = np.bincount(cells[sample], minlength=_BINS * len(palette)).reshape(_BINS, -1)
    past_ridge, height = _ridge(picture.colors, pixels[sample], bins[sample])
    profile = k.band * _log_odds(_outer_share(counts, shores))
    profile = trust * (profile + k.band_ridge * height**2 * _log_odds(past_ridge))
    odds, across = np.zeros(votes.shape), np.zeros(marks.size, np.float32)
    across[pixels] = in_place = _unless_ruled_out(profile, shores).take(cells)
    odds[outer] = np.bincount(vertices, in_place, len(mesh)) / mesh.sizes
    return Evidence(0 * odds, odds, (lambda at, classes: across.take(at) * (classes == outer),))


def _log_odds(share: Array) -> Array:
    return np.log((share + _STRAYS) / (1 - share + _STRAYS))


def _unless_ruled_out(profile: Array, shores: Array) -> Array:
    """(bin, palette entry) log-odds. A place says little against a color that only one side has."""
    seen = normalised(shores) + UNSEEN / shores.shape[1]
    backing = (seen / seen.sum(axis=0))[1 * (profile > 0)]
    return (profile[:, None] * np.minimum(backing / (2 * _STRAYS), 1)).astype(np.float32)


def _places(marks: Array, outer: int, spacing: Array) -> Array:
    """Of each unknown pixel: from 0 at the inner classes' side of the band to 1 at the outer's."""
    unknown = marks == 0
    for axis in range(3):  # Only the band and its shores matter.
        used = np.flatnonzero(unknown.any(axis=tuple({0, 1, 2} - {axis})))
        crop = (slice(None),) * axis + (slice(max(used[0] - 1, 0), used[-1] + 2),)
        marks, unknown = marks[crop], unknown[crop]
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


def _outer_share(counts: Array, shores: Array) -> Array:
    """The outer class's share of each bin, by expectation-maximisation. It never falls outwards.

    `counts` is (bin, palette entry), and `shores` the colors of the inner and the outer seeds
    beside the band.
    """
    totals, share = counts.sum(axis=1) + 1e-3, np.linspace(0.3, 0.7, _BINS)
    shores = densities = normalised(shores + 1e-6)
    for _ in range(_ROUNDS):
        shares, densities = np.array([1 - share, share]), densities + UNSEEN / counts.shape[1]
        ratios = counts / (shares.T @ densities)
        held = share * (ratios @ densities[1] + 1e-3)
        share = isotonic_regression(held / totals, weights=totals).x
        densities = (shores + normalised(densities * (shares @ ratios) + 1e-6)) / 2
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
    """Two sweeps. `offsets` is in image order, so its first half leads to pixels already swept."""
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
