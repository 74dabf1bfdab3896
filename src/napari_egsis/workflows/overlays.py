"""The optional views that show why the engine decided as it did, as arrays on a part's grid."""

from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np
from skimage.segmentation import find_boundaries

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.solution import GraphView, Solution
from napari_egsis.engine.seeds import BACKGROUND

OVERLAYS = {
    "uncertainty": "Bright pixels are uncertain. A stroke there helps most.",
    "probabilities": "Show the probability of each class as a layer, for up to eight classes.",
    "superpixels": "Show the small regions that the image is divided into.",
    "graph": "Show the links between superpixels. Labels spread more along brighter links.",
    "LCU steps": "With the thesis preset, show on a slider how the labels spread.",
}
Drawn = dict[tuple[str, int], Any]
"""The overlays' data, by name and, for probabilities, by class."""
_MAX_CLASSES = 8
_MAX_EDGES = 30_000


def draw(
    wanted: frozenset[str],
    prepared: Prepared,
    solution: Solution | PropagatedSolution | None,
    part: Grid,
) -> Drawn:
    drawn: Drawn = {}
    graph = (solution and solution.graph) or prepared.method.graph
    if "superpixels" in wanted:
        vertices = graph.vertices(part.space_shape)
        planes = [
            find_boundaries(plane + 1, mode="outer")
            for plane in vertices.reshape(-1, *vertices.shape[-2:])
        ]
        drawn["superpixels", 0] = np.array(planes, np.uint8).reshape(part.shape)
    if "graph" in wanted:
        drawn["graph", 0] = _edges(graph, part)
    if solution and "uncertainty" in wanted:
        drawn["uncertainty", 0] = solution.uncertainty().reshape(part.shape)
    if solution and "probabilities" in wanted:
        drawn |= _by_class(sorted(solution.ids.tolist()), solution.probabilities(), part)
    if solution and solution.history and "LCU steps" in wanted:
        labels_by_step = np.insert(solution.ids, 0, 0)[solution.history()]
        vertices = graph.vertices(part.space_shape).reshape(part.shape)
        drawn["LCU steps", 0] = dask.array.from_array(labels_by_step, chunks=(1, -1)).map_blocks(
            lambda step: step[:, vertices],
            chunks=(1, *part.shape),
            drop_axis=1,
            new_axis=range(1, vertices.ndim + 1),
            meta=np.empty((0,) * (vertices.ndim + 1), labels_by_step.dtype),
        )
    return drawn


def draw_shares(wanted: frozenset[str], ids: Sequence[int], shares: Array, part: Grid) -> Drawn:
    """Draw the overlays that follow from a classifier's probabilities."""
    drawn = _by_class(ids, shares, part) if "probabilities" in wanted else {}
    if "uncertainty" in wanted:
        second, best = np.partition(shares, -2, axis=0)[-2:]
        drawn["uncertainty", 0] = (second / best).reshape(part.shape)
    return drawn


def _by_class(ids: Sequence[int], shares: Array, part: Grid) -> Drawn:
    layers = [pair for pair in zip(ids, shares, strict=True) if pair[0] != BACKGROUND]
    return {("probabilities", n): values.reshape(part.shape) for n, values in layers[:_MAX_CLASSES]}


def _edges(graph: GraphView, part: Grid) -> tuple[Array, Array]:
    """The strongest edges as napari's vectors, and their weights."""
    places = np.zeros((len(graph.centres), len(part.shape)))
    places[:, [part.axes.index(a) for a in part.space]] = graph.centres[:, -len(part.space) :]
    strongest = np.argsort(graph.weights)[-_MAX_EDGES:]
    start, end = places[graph.edges[:, strongest]]
    return np.stack([start, end - start], axis=1), graph.weights[strongest]
