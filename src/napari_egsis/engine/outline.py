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
_LEAD = 0.5
"""That of the graph's class at each pixel, in log-odds."""
_SETTLED = 2.5
"""A pixel with this lead stays out of the cut, which saves time."""
_FAINT = 3.7
"""The color step that halves the cost of an outline in an image without noise or texture."""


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
    regions, groups = picture.superpixels, mesh.view.groups
    disputed, (low, high, lead) = _disputes(mesh, labelling, evidence)
    band = np.flatnonzero(disputed.take(groups))
    piece_of = np.cumsum(regions.sizes.take(band)) // _PIECE
    odds, flat = k.pixel_likelihood * labelling.appearance.odds[0], labels.reshape(-1)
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
        close = np.flatnonzero(np.abs(leads) < _SETTLED)
        unary = Unary(lows.take(close), highs.take(close), leads.take(close))
        pixels = pixels.take(close)
        flat[pixels] = _cut(picture, flat, pixels, unary, k)


def _disputes(mesh: Mesh, labelling: Labelling, evidence: Evidence) -> tuple[Array, Unary]:
    """Which vertices touch or hold another class, and each one's class with its best such rival."""
    classes, edges = labelling.classes, mesh.graph.touching.edges
    vertices, rivals = np.arange(len(mesh)), evidence.sources > 0
    border = edges.compress(np.not_equal(*classes.take(edges)), axis=1)
    rivals[classes.take(border), border[::-1]] = True
    rivals[classes, vertices] = False
    rival = np.where(rivals, labelling.scores, -np.inf).argmax(axis=0).astype(np.uint16)
    lead = np.where(classes > rival, np.float32(_LEAD), np.float32(-_LEAD))
    unary = Unary(np.minimum(classes, rival), np.maximum(classes, rival), lead)
    return np.asarray(rivals.any(axis=0)), unary


def _cut(picture: Picture, labels: Array, pixels: Array, unary: Unary, k: Constants) -> Array:
    """Pixels beside those given keep their `labels`, and pull their neighbors that way."""
    moves, lengths = stencil(picture.colors.shape[1:], picture.spacing)
    edges = np.empty((2, len(moves) // 2 * len(pixels)), np.int32)
    weights = np.empty(edges.shape[1], np.float32)
    nodes = np.zeros(labels.size, np.int32)
    nodes[pixels] = np.arange(1, len(pixels) + 1)
    costs = (k.pixel_smoothing / lengths**2).astype(np.float32)
    halving = np.float32(_FAINT**2 + picture.superpixels.usual_variance)
    count = _link(
        picture.colors, labels, pixels, nodes, moves, costs, halving, *unary, edges, weights
    )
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
