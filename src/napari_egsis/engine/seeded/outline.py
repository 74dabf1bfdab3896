"""Move the outline from superpixel borders to pixels, by a minimum cut in a band around it."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import entry_odds, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.mesh import Mesh
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.solver import Labelling

_PIECE = 500_000
"""Pixels per minimum cut, which bounds its memory."""
_SAMPLES = 5000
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
    painted = _painted_colors(picture, palette, evidence)
    odds = k.pixel_likelihood * _color_odds(mesh, labelling, painted, disputed)
    flat = labels.reshape(-1)
    moves, lengths = stencil(labels.shape, picture.spacing)
    costs, halving = k.pixel_smoothing / lengths**2, _FAINT**2 + regions.usual_variance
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
        flat[pixels] = cut_pixels(picture.colors, flat, pixels, unary, moves, costs, halving)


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


def _painted_colors(picture: Picture, palette: Palette, evidence: Evidence) -> Array:
    """(class, palette entry): counts over a sample of the fixed pixels."""
    classes = len(evidence.sources)
    marks = np.zeros(0, np.uint16) if evidence.fixed is None else evidence.fixed.reshape(-1)
    step = np.count_nonzero(marks) // _SAMPLES | 1
    pixels = step * np.flatnonzero(marks[::step] > 0)
    cells = (marks.take(pixels).astype(np.intp) - 1) * len(palette)
    cells += palette.entries(picture.colors, pixels)
    return np.bincount(cells, minlength=classes * len(palette)).reshape(classes, -1)


def _color_odds(mesh: Mesh, labelling: Labelling, painted: Array, disputed: Array) -> Array:
    """(class, palette entry), learned away from the outline.

    A blurred rim's colors are then new, and go to the nearer class: the outline is at half height.
    """
    colors = mesh.features.mixtures[0]
    own = (labelling.classes == np.arange(len(painted))[:, None]) * mesh.sizes.astype(np.float32)
    examples = 2 * normalised(own * ~disputed) + 1e-7 * normalised(own)
    histograms = normalised(normalised(painted) + examples @ colors.shares)
    return entry_odds(histograms, colors.likeness, doubt=0.01)
