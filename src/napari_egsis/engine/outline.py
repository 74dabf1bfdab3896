"""Move the outline from superpixel borders to pixels, by a minimum cut in a band around it."""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.features.palette import Palette
from napari_egsis.engine.graph.network import Network
from napari_egsis.engine.graph.potts import Unary, smooth
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.mesh import Mesh
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.solver import Labelling

_PIECE = 500_000
"""Pixels per minimum cut, which bounds its memory."""
_PRESENT = 100.0


def paint(picture: Picture, mesh: Mesh, labelling: Labelling, fixed: Array | None) -> Array:
    """The class of each pixel, with outlines along the borders of superpixels."""
    labels = picture.superpixels.paint(labelling.classes.take(mesh.view.groups))
    if fixed is not None:
        np.subtract(fixed, 1, out=labels, where=fixed > 0)
    return labels


def refine(
    labels: Array,
    picture: Picture,
    mesh: Mesh,
    palette: Palette,
    labelling: Labelling,
    evidence: Evidence,
    k: Constants,
) -> None:
    """Change `labels` in place."""
    regions, groups, classes = picture.superpixels, mesh.view.groups, labelling.classes
    vertices = np.arange(len(mesh))
    present = evidence.sources > 0
    present[classes, vertices] = False
    contested = present.any(axis=0)
    edges = mesh.graph.touching.edges
    border = edges.compress(np.not_equal(*classes.take(edges)), axis=1)
    present[classes.take(border), border[::-1]] = True
    scores = labelling.scores.astype(np.float32)
    band = present.any(axis=0)
    if k.doubt:
        doubtful = np.abs(Unary.of(scores).lead) < k.doubt
        band = mesh.graph.touching.connected(band, band | doubtful) if k.prune else band | doubtful
    scores[classes, vertices] += k.commit
    low, high, lead = Unary.of(scores + _PRESENT * present + 2 * _PRESENT * (np.arange(len(scores))[:, None] == classes))
    lead = scores[high, vertices] - scores[low, vertices]
    sign = np.where(high == classes, 1, -1)
    lead = (sign * k.pixel_graph * (sign * lead).clip(k.b, k.cap)).astype(np.float32)

    band = np.flatnonzero(band.take(groups))
    piece_of = np.cumsum(regions.sizes.take(band)) // _PIECE
    odds, flat = k.own * labelling.appearance.palette_odds, labels.reshape(-1)
    for piece in np.split(band, np.flatnonzero(np.diff(piece_of)) + 1):
        pixels = regions.pixels_of(piece)
        if evidence.fixed is not None:
            pixels = pixels.compress(evidence.fixed.take(pixels) == 0)
        owners = groups.take(regions.labels.take(pixels))
        lows, highs, leads = low.take(owners), high.take(owners), lead.take(owners)
        entries = palette.entries(picture.colors, pixels)
        leads += odds[highs, entries] - odds[lows, entries]
        for source in evidence.pixel_odds:
            leads += source(pixels, highs) - source(pixels, lows)
        flat[pixels] = Unary(lows, highs, leads).classes(leads > 0)
        close = np.flatnonzero(np.abs(leads) < k.settled)
        unary = Unary(lows.take(close), highs.take(close), leads.take(close))
        pixels = pixels.take(close)
        flat[pixels] = _cut(picture, flat, pixels, unary, k)


def _cut(picture: Picture, labels: Array, pixels: Array, unary: Unary, k: Constants) -> Array:
    """Pixels beside those given keep their `labels`, and pull their neighbors that way."""
    moves, lengths = stencil(picture.colors.shape[1:], picture.spacing)
    edges = np.empty((2, len(moves) // 2 * len(pixels)), np.int32)
    weights = np.empty(edges.shape[1], np.float32)
    nodes = np.zeros(labels.size, np.int32)
    nodes[pixels] = np.arange(1, len(pixels) + 1)
    costs = (k.pixel_smoothing / lengths**2).astype(np.float32)
    width = np.float32(k.step * 9 + k.c * np.median(np.square(picture.superpixels.deviations).sum(axis=1)))
    count = _link(picture.colors, labels, pixels, nodes, moves, costs, width, *unary, edges, weights)
    return smooth(unary, Network.of(edges[:, :count], len(pixels)), weights[:count])


@kernel
def _link(
    colors: Array,
    labels: Array,
    pixels: Array,
    nodes: Array,
    moves: Array,
    costs: Array,
    halving: np.float32,
    low: Array,
    high: Array,
    lead: Array,
    edges: Array,
    weights: Array,
) -> int:
    """List the edges between `pixels`, whose costs a squared color step of `halving` halves."""
    channels, depth, height, width = colors.shape
    count = 0
    for i in range(len(pixels)):
        row = np.uint32(pixels[i]) // np.uint32(width)
        z = np.uint32(row) // np.uint32(height)
        y, x = np.uint32(row - z * height), np.uint32(pixels[i] - row * width)
        for m in range(len(moves)):
            nz, ny = np.uint32(z + moves[m, 0]), np.uint32(y + moves[m, 1])
            nx = np.uint32(x + moves[m, 2])
            if (nz >= depth) | (ny >= height) | (nx >= width):
                continue
            other = np.uint32((nz * height + ny) * width + nx)
            j = nodes[other] - 1
            if j > i:
                continue
            step = halving
            for c in range(channels):
                change = colors[c, z, y, x] - colors[c, nz, ny, nx]
                step += change * change
            weight = costs[m] * halving / step
            if j >= 0:
                edges[0, count], edges[1, count], weights[count] = j, i, weight
                count += 1
            else:
                lead[i] += weight * ((labels[other] == high[i]) - (labels[other] == low[i]))
    return count
