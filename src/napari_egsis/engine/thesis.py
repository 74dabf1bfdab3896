"""EGSIS as published (Machado Neto): whole superpixels, labelled by LCU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.features import standardise
from napari_egsis.engine.lcu import edge_shares, unfold
from napari_egsis.engine.network import Network
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import count_votes
from napari_egsis.engine.verdict import Verdict
from napari_egsis.settings import Settings


def similarities(features: Array, edges: Array, name: str) -> Array:
    """The thesis's edge weights, on features scaled so that neither formula underflows."""
    differences = np.subtract(*standardise(features)[edges])
    if name == "gabor":
        return 1 / (1 + np.log1p(np.abs(differences).sum(axis=1)))
    return np.asarray(np.exp(-np.sqrt((differences**2).mean(axis=1))))


def choose_sources(votes: Array) -> Array:
    """The majority class of each superpixel, or -1.

    A class that wins no vote takes the superpixel where it has most seeds, unless that is
    its holder's last.
    """
    sources = np.where(votes.any(axis=0), votes.argmax(axis=0), -1)
    for c in np.setdiff1d(np.arange(len(votes)), sources):
        held = np.bincount(sources + 1, minlength=len(votes) + 1)[sources + 1]
        claims = votes[c] * (held > 1)
        if claims.any():
            sources[claims.argmax()] = c
    return sources


class ThesisMethod:
    keeps_seeds = False

    def __init__(self, picture: Picture, features: Array, settings: Settings) -> None:
        self._regions, self.edges = picture.regions, picture.regions.edges
        self.weights = similarities(features, self.edges, settings.features)

    def decide(self, marks: Array, classes: int, settings: Settings, progress: Progress) -> Verdict:
        sources = choose_sources(
            count_votes(marks, self._regions.labels, len(self._regions), classes)
        )
        run = partial(
            unfold, self.edges, self.weights, sources, classes, settings.competition, settings.steps
        )
        for step, crossings in enumerate(run()):  # noqa: B007
            progress("Spreading the labels", step / settings.steps)
        shares = edge_shares(self.edges, crossings, sources)
        unreached = ~shares.any(axis=0)
        if unreached.any():  # They take the class of the source that is fewest edges away.
            network, lengths = Network.of(self.edges, len(sources)), np.ones(len(self.weights))
            hops = np.array([network.distances(sources == c, lengths) for c in range(classes)])
            shares[hops.argmin(axis=0)[unreached], unreached] = 1
        decided = shares.argmax(axis=0).astype(np.uint16).take(self._regions.labels)
        return Verdict(decided, shares, lambda: self._history(sources, run()))

    def _history(self, sources: Array, steps: Iterator[Array]) -> Array:
        frames = [sources + 1]
        for crossings in steps:
            shares = edge_shares(self.edges, crossings, sources)
            frames.append((shares.argmax(axis=0) + 1) * shares.any(axis=0))
        return np.array(frames, np.uint16)
