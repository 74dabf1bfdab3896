"""Move the outline from superpixel borders to pixels, by a minimum cut in a band around it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import entry_odds, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.rag import RegionGraph
from napari_egsis.engine.seeded.solver import Labelling

_FEW, _AT_ONCE, _PIXELS_AT_ONCE = 30_000, 2, 500_000
"""A band of more than a few pixels is cut in pieces, two at a time and with bounded memory."""
_SAMPLES = 5000
_GRAPH_LEAD = 0.5
"""The log-odds by which a pixel favors the class that the graph gave its vertex."""
_SETTLED = 2.5
"""A pixel whose best class leads by these log-odds stays out of the cut, which saves time."""
_FAINT_EDGE = 3.7
"""The color step that halves the cost of an outline in an image without noise or texture."""


def paint(picture: Picture, rag: RegionGraph, labelling: Labelling, fixed: Array | None) -> Array:
    """The class of each pixel, with outlines along the borders of superpixels."""
    labels = picture.superpixels.paint(labelling.classes.take(rag.view.groups))
    if fixed is not None:
        np.subtract(fixed, 1, out=labels, where=fixed > 0)
    return labels


def refine(
    labels: Array,
    picture: Picture,
    rag: RegionGraph,
    palette: Palette,
    labelling: Labelling,
    evidence: Evidence,
    k: Constants,
) -> None:
    """Move the outlines in `labels`, in place, from superpixel borders to the image's edges."""
    regions, groups = picture.superpixels, rag.view.groups
    disputed, (low, high, lead) = _disputes(rag, labelling, evidence)
    band = np.flatnonzero(disputed.take(groups))
    ends = np.cumsum(regions.sizes.take(band))
    total = ends.max(initial=0) + 1
    piece_of = ends * (_AT_ONCE * -(-total // _PIXELS_AT_ONCE) if total > _FEW else 1) // total
    painted = _painted_colors(picture, palette, evidence)
    odds = k.pixel_likelihood * _color_odds(rag, labelling, painted, disputed)
    flat = labels.reshape(-1)
    moves, lengths = stencil(labels.shape, picture.spacing)
    costs, halving = k.pixel_smoothing / lengths**2, _FAINT_EDGE**2 + regions.usual_variance

    def candidates(piece: Array) -> tuple[Array, Unary]:
        """Give a piece's pixels their likelier class, and return those that are still close."""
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
        return pixels.take(close), Unary(lows.take(close), highs.take(close), leads.take(close))

    def cut(close: tuple[Array, Unary]) -> Array:
        return cut_pixels(picture.colors, flat, *close, moves, costs, halving)

    pieces = np.split(band, np.flatnonzero(np.diff(piece_of)) + 1)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        mapped = pool.map if len(pieces) > 1 else map
        for start in range(0, len(pieces), _AT_ONCE):
            # No label changes while pieces are cut, so the result does not depend on timing.
            closes = list(mapped(candidates, pieces[start : start + _AT_ONCE]))
            for (pixels, _), classes in zip(closes, list(mapped(cut, closes)), strict=True):
                flat[pixels] = classes


def _disputes(rag: RegionGraph, labelling: Labelling, evidence: Evidence) -> tuple[Array, Unary]:
    """Find the vertices that touch or hold another class, and each vertex's two candidates."""
    classes, edges = labelling.classes, rag.graph.touching.edges
    vertices, competitors = np.arange(len(rag)), evidence.sources > 0
    border = edges.compress(np.not_equal(*classes.take(edges)), axis=1)
    competitors[classes.take(border), border[::-1]] = True
    competitors[classes, vertices] = False
    runner_up = np.where(competitors, labelling.scores, -np.inf).argmax(axis=0).astype(np.uint16)
    lead = np.where(classes > runner_up, np.float32(_GRAPH_LEAD), np.float32(-_GRAPH_LEAD))
    unary = Unary(np.minimum(classes, runner_up), np.maximum(classes, runner_up), lead)
    return np.asarray(competitors.any(axis=0)), unary


def _painted_colors(picture: Picture, palette: Palette, evidence: Evidence) -> Array:
    """Count a sample of the painted pixels by (class, palette entry)."""
    classes = len(evidence.sources)
    marks = np.zeros(0, np.uint16) if evidence.fixed is None else evidence.fixed.reshape(-1)
    step = np.count_nonzero(marks) // _SAMPLES | 1
    pixels = step * np.flatnonzero(marks[::step] > 0)
    cells = (marks.take(pixels).astype(np.intp) - 1) * len(palette)
    cells += palette.entries(picture.colors, pixels)
    return np.bincount(cells, minlength=classes * len(palette)).reshape(classes, -1)


def _color_odds(rag: RegionGraph, labelling: Labelling, painted: Array, disputed: Array) -> Array:
    """The log-odds of each (class, palette entry), learned away from the outline.

    The colors of a blurred edge are then unseen and go to the nearer class, which puts the outline
    at half the edge's height.
    """
    colors = rag.features.histograms[0]
    own = (labelling.classes == np.arange(len(painted))[:, None]) * rag.sizes.astype(np.float32)
    examples = 2 * normalised(own * ~disputed) + 1e-7 * normalised(own)
    histograms = normalised(normalised(painted) + examples @ colors.shares)
    return entry_odds(histograms, colors.similarity, baseline=0.01)
