"""The length of an object's centre line from tip to tip, with all its branches, and its width."""

import math

import numpy as np
from scipy.sparse import coo_array

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.measuring.depths import depth_map, edge_distances
from napari_egsis.measuring.runs import Runs
from napari_egsis.measuring.sums import Groups
from napari_egsis.measuring.thinning import CUBE, bits, branch_reach, thin

_SMOOTHING, _MOST_ROUNDS = 8, 300
"""A line is averaged over about two pixels to each side, since its staircase is up to 8% longer."""
_ROUND_TIP = {2: (1 - math.pi / 4) / 2, 3: 1 / 6}
"""A round tip lacks as much as this many widths of the line hold."""
_JUNCTION = 0.5
"""A branch runs within its parent for this many widths."""
_MESHED = 0.1
"""A skeleton is a surface, as in a hollow ball, if this share of it is meshed junctions."""
SUMS = 4


def skeleton_sums(
    runs: Runs, spacing: tuple[float, ...], core: Window | None = None
) -> tuple[Array, Array]:
    """Return the `SUMS` for `length_and_width` as rows, and each object's greatest depth.

    Both are in the finest pixels. The sums add up across tiles, if each counts only its `core`.
    """
    steps, pieces = np.divide(spacing, min(spacing)), runs.pieces()
    numbers, depth, deepest = depth_map(runs, steps)
    groups = Groups(np.arange(pieces.max() + 1), pieces)
    radii = groups.max(depth[deepest].astype(float))
    middles = groups.min(np.where(depth[deepest] == radii[pieces], deepest, np.inf)).astype(int)
    extents, covariances = _spread(runs, groups, middles, steps)
    long, parts = extents > branch_reach(radii, steps) + radii / 2, []
    if long.any():
        pixels = runs.pixels(long[pieces])
        nodes, around, reach = thin(numbers, pixels, depth, runs.strides, steps)
        shares = _lines(runs, numbers, nodes, around, reach - 1.5 * depth[nodes] + 1, steps)
        order = np.argsort(runs.starts)
        own = pieces[order[np.searchsorted(runs.starts[order], nodes, "right") - 1]]
        long = np.bincount(own, minlength=len(long)) > 2 + radii / 2
        parts.append([values[long[own]] for values in (nodes, *shares)])
    # A compact piece has no line to follow, so it is measured along its major axis.
    nodes, axes = middles[~long], np.linalg.eigh(covariances[~long])[1][..., -1] / steps
    lengths = np.add(*(edge_distances(runs, numbers, nodes, sign * axes) for sign in (1, -1)))
    parts.append([nodes, lengths, np.full(len(nodes), 2 * _ROUND_TIP[runs.ndim]), 0 * nodes])
    nodes, lengths, short_of, meshed = map(np.concatenate, zip(*parts, strict=True))
    counted: Array = np.ones(len(nodes), bool)
    if core:
        places, ndim = runs.places(nodes) - 1, runs.ndim
        counted &= ((places >= core.starts[-ndim:]) & (places < core.stops[-ndim:])).all(axis=1)
    objects = Groups(np.arange(runs.count), numbers[nodes] - 1)
    diameters = 2.0 * depth[nodes] - 0.5
    terms = lengths, lengths * diameters, short_of * diameters**runs.ndim, lengths * meshed
    sums = np.array([objects.sum(term * counted) for term in terms])
    return sums, Groups(objects.ids, runs.owners).max(depth[deepest].astype(float))


def length_and_width(sums: Array, pixels: Array, spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """The width is that of a band or a tube with the object's length and size.

    That depends on whether its tips are flat or round. The largest discs or balls along the line
    decide between the two. They alone would be off by up to a pixel.
    """
    ndim, finest = len(spacing), min(spacing)
    length = np.where(sums[3] < _MESHED * sums[0], sums[0], np.nan)
    size = pixels * math.prod(spacing) / finest**ndim * (1 if ndim == 2 else 4 / math.pi)
    flat, rounded = (((size + more) / length) ** (1 / (ndim - 1)) for more in (0, sums[2]))
    inscribed = np.minimum(sums[1] / length, length)
    return length * finest, np.clip(inscribed, flat, rounded) * finest


def _spread(runs: Runs, pieces: Groups, origins: Array, steps: Array) -> tuple[Array, Array]:
    """Each piece's greatest distance from its centroid, and its scatter matrix.

    Places count from a pixel of the piece, so that rounding does not depend on the window.
    """
    places = runs.places(runs.starts) - runs.places(origins)[pieces.numbers]
    lengths, middles = runs.lengths, places.T * steps[:, None]
    middles[-1] += (half := (lengths - 1) / 2 * steps[-1])
    sizes = pieces.sum(lengths)
    off = [own - (pieces.sum(own * lengths) / sizes)[pieces.numbers] for own in middles]
    scatter = sizes[:, None, None] * np.diag(steps**2 / 12)
    for a, b in zip(*np.tril_indices(runs.ndim), strict=True):
        scatter[:, a, b] += pieces.sum(off[a] * off[b] * lengths)
    scatter[:, -1, -1] += pieces.sum(lengths * (lengths**2 - 1) / 12) * steps[-1] ** 2
    off[-1] = np.abs(off[-1]) + half
    return np.sqrt(pieces.max(np.square(off).sum(axis=0))), scatter


def _lines(
    runs: Runs, numbers: Array, nodes: Array, around: Array, reach: Array, steps: Array
) -> tuple[Array, Array, Array]:
    """Each node's share of the length, the widths that lack pixels there, and if it is meshed."""
    edges = _edges(nodes, around, runs.strides)
    degrees = np.bincount(edges[0], minlength=len(nodes))
    mean = coo_array((1 / degrees[edges[0]], tuple(edges)), shape=(len(nodes),) * 2).tocsr()
    tips, places = np.flatnonzero(degrees == 1), runs.places(nodes) * steps
    for axis, step in enumerate(steps):
        own = places[:, axis].copy()
        for _ in range(min(round(_SMOOTHING * step**2), _MOST_ROUNDS)):
            own += (mean @ own - own) * (degrees > 1) / 2
        places[:, axis] = own
    inward = places
    for _ in range(3 * _SMOOTHING):
        inward = (inward + mean @ inward) / 2
    outward = (places - inward)[tips]
    norms = np.linalg.norm(outward, axis=1, keepdims=True)
    outward = np.divide(outward, norms, out=np.ones_like(outward), where=norms > 0)
    halves = np.linalg.norm(places[edges[0]] - places[edges[1]], axis=1) / 2
    lengths = np.bincount(edges[0], halves, len(nodes)).astype(float)
    # A ray leaves a very thin tip through its side, but the thinning knows how far that went.
    rays = edge_distances(runs, numbers, nodes[tips], outward / steps)
    lengths[tips] += np.maximum(rays, reach[tips] - (steps.max() - 1))
    short_of = _ROUND_TIP[runs.ndim] * (degrees == 1) + _JUNCTION * (degrees - 2).clip(0)
    return lengths, short_of, (runs.ndim == 3) & (degrees > 2) & (mean @ degrees > 3)


def _edges(nodes: Array, around: Array, strides: Array) -> Array:
    """The pairs of neighbouring nodes in both directions, without those that cut a corner."""
    pairs = []
    for bit, move in enumerate(CUBE[:13]):
        shorter = np.maximum((CUBE**2).sum(axis=1), ((CUBE - move) ** 2).sum(axis=1)) < move @ move
        own = np.flatnonzero(around & (bits(shorter) | 1 << bit) == 1 << bit)
        pairs.append((own, np.searchsorted(nodes, nodes[own] + move[-len(strides) :] @ strides)))
    edges = np.hstack(pairs)
    return np.hstack([edges, edges[::-1]])
