"""A trimap's unknown band as evidence for the graph, where the network cannot decide alone."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.rag import RegionGraph
from napari_egsis.engine.seeded.sides import INNER, OUTER, band_distances
from napari_egsis.engine.seeded.trimap.band import BandReader, is_trimap
from napari_egsis.engine.seeded.trimap.position import position_odds


def trimap_evidence(
    strokes: Strokes, picture: Picture, rag: RegionGraph, palette: Palette
) -> Evidence | None:
    """The log-odds of the class that surrounds the others, or None if the seeds are no trimap."""
    marks, seeded = strokes.marks, np.bincount(strokes.classes, strokes.sizes, strokes.count)
    if not is_trimap(seeded, marks):
        return None
    pixels, across = np.flatnonzero(marks == 0), np.zeros(marks.shape, np.float32)
    vertices = rag.view.groups.take(picture.superpixels.labels.take(pixels))
    if len(marks) == 1:
        band = BandReader(picture.colors, picture.spacing[1:]).odds(marks[0], Runs.of(marks[0]))
        outer, across[0, *band.window.slices] = band.outer, -band.at_pixels()
    else:  # The network knows only planes.
        outer, near = int(seeded.argmax()), marks[bounds(marks == 0).grown(1, marks.shape).slices]
        sides = np.where(near == outer + 1, np.uint8(OUTER), np.uint8(INNER) * (near > 0))
        across.reshape(-1)[pixels] = position_odds(
            picture.colors,
            pixels,
            palette.entries(picture.colors, pixels),
            band_distances(sides, picture.spacing),
            _seed_colors(strokes.votes(rag.view.groups, len(rag)), outer, vertices, rag),
        )
    odds = np.zeros((strokes.count, len(rag)))
    odds[outer] = np.bincount(vertices, across.take(pixels), len(rag)) / rag.sizes
    return Evidence(0 * odds, odds, (lambda at, classes: across.take(at) * (classes == outer),))


def _seed_colors(votes: Array, outer: int, band: Array, rag: RegionGraph) -> Array:
    """The histograms of the inner and the outer seeds beside the vertices of the `band`."""
    near, edges = np.bincount(band, minlength=len(rag)) > 0, rag.graph.touching.edges
    near[edges.compress(near.take(edges).any(axis=0), axis=1)] = True
    sides = np.array([votes.sum(axis=0) - votes[outer], votes[outer]]) * near
    sides *= (sides / rag.sizes) ** 2
    return np.asarray(sides.astype(np.float32) @ rag.features.histograms[0].shares)
