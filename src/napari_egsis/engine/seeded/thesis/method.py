"""EGSIS as published (Machado Neto): whole superpixels, labelled by LCU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import UNREACHED, Adjacency
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.features.extractors import EXTRACTORS, standardise
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.solution import GraphView, Solution
from napari_egsis.engine.seeded.thesis.lcu import edge_shares, unfold
from napari_egsis.engine.seeds import Seeds
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings


def similarities(features: Array, edges: Array, name: str) -> Array:
    """The thesis's edge weights, on features scaled so that neither formula underflows."""
    differences = np.subtract(*standardise(features)[edges])
    if name == "gabor":
        return 1 / (1 + np.log1p(np.abs(differences).sum(axis=1)))
    return np.asarray(np.exp(-np.sqrt((differences**2).mean(axis=1))))


def choose_sources(votes: Array) -> Array:
    """Give each superpixel the class of most of its seeds, or -1 if it has none.

    A class that wins nowhere takes the superpixel where it has most seeds, unless that is another
    class's only one.
    """
    sources = np.where(votes.any(axis=0), votes.argmax(axis=0), -1)
    for c in np.setdiff1d(np.arange(len(votes)), sources):
        held = np.bincount(sources + 1, minlength=len(votes) + 1)[sources + 1]
        claims = votes[c] * (held > 1)
        if claims.any():
            sources[claims.argmax()] = c
    return sources


class ThesisMethod:
    def __init__(self, picture: Picture, settings: Settings, progress: Progress) -> None:
        self._superpixels = regions = picture.superpixels
        features = EXTRACTORS[settings.features](picture, settings, progress)
        weights = similarities(features, regions.edges, settings.features)
        groups = np.arange(len(regions))
        self.graph = GraphView(regions, groups, regions.centres, regions.edges, weights)

    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress
    ) -> Solution:
        classes, edges = len(seeds.ids), self.graph.edges
        if box is not None:
            raise InputError(
                "The thesis method cannot work from a box. Use the default method, or paint "
                "strokes on the object and the background instead."
            )
        votes = np.zeros((classes, len(self._superpixels)))
        marked, painted, sizes = self._superpixels.count(seeds.marks)
        votes[marked, painted] = sizes
        sources = choose_sources(votes)
        graph, dynamics = (edges, self.graph.weights), (settings.competition, settings.steps)
        run = partial(unfold, *graph, sources, classes, *dynamics)
        for step, crossings in enumerate(run()):  # noqa: B007
            progress("Spreading the labels", step / settings.steps)
        shares = edge_shares(edges, crossings, sources)
        unreached = ~shares.any(axis=0)
        if unreached.any():  # Unreached vertices take the class of the source fewest edges away.
            starts = UNREACHED * (sources != np.arange(classes)[:, None])
            hops = Adjacency.of(edges, len(sources)).distances(starts, np.ones(edges.shape[1]))
            shares[hops.argmin(axis=0)[unreached], unreached] = 1
        return Solution(
            labels=seeds.named(self._superpixels.paint(shares.argmax(axis=0))),
            ids=seeds.ids,
            fixed=None,
            shares=shares,
            columns=self.graph.vertices_at,
            graph=self.graph,
            history=lambda: self._history(sources, run()),
        )

    def _history(self, sources: Array, steps: Iterator[Array]) -> Array:
        frames = [sources + 1]
        for crossings in steps:
            shares = edge_shares(self.graph.edges, crossings, sources)
            frames.append((shares.argmax(axis=0) + 1) * shares.any(axis=0))
        return np.array(frames, np.uint16)
