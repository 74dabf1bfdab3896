"""What a fit has learned about the cells, and the evidence that it gives in a window."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.growing.features import Channel, Features, View
from napari_egsis.engine.growing.solving import Evidence
from napari_egsis.engine.instances.distance_map import distance_map_of

_BIAS, _FADING, _FAINTEST = 1.5, 0.5, -1.5
"""The prior log-odds at a nucleus, their fall over the cells' usual extent, and their least."""
_ENVELOPE = 0.3
"""Edges within this many radii of a nucleus are its own, and no cell's outline."""
_TRUST = 0.3
"""Texture and glow spill past a cell, so the odds for a cell have this share of the weight."""


@dataclass(frozen=True, eq=False)
class CellModel:
    channels: tuple[Channel, ...]
    cell: Array
    """The weights of all channels' features for a cell, and an offset."""
    border: Array
    """The same for a border between cells, with a weight for a network's outlines."""
    edge: float
    """The usual squared slope near the nuclei, summed over the channels."""
    extent: float = 1.0
    """How far the usual cell reaches beyond its nucleus, in nuclear radii and at least 1."""
    background: float = 0.0
    """The median log-odds of the background, without the prior."""
    classifier: Model | None = None
    """If given, it takes the place of the weights for a cell."""

    def evidence(
        self, features: Iterable[Features], away: Array, given: Evidence | None
    ) -> Evidence:
        """Weigh the features. `away` is the distance to the nuclei, and `given` is `classified`."""
        prior = np.maximum(_BIAS - np.float32(_FADING / self.extent) * away, _FAINTEST)
        odds, edges = prior + self.cell[-1], np.zeros_like(away)
        borders, count = edges + self.border[-1], len(self.channels)
        weights = self.cell[:-1].reshape(count, -1), self.border[:-2].reshape(count, -1)
        for own, cell, border in zip(features, *weights, strict=True):
            odds += np.einsum("f,f...", cell, own.cell)
            borders += np.einsum("f,f...", border, own.border)
            edges += np.square(own.slope) / self.edge
        edges[away <= _ENVELOPE] = 0
        if given:
            return Evidence(given.odds, borders + self.border[-2] * given.borders, edges)
        # A gap that membranes wall off must not become a cell by the prior alone.
        return Evidence(odds, borders, edges, _TRUST, max(self.background + _BIAS, 0))


def classified(classifier: Model | None, view: View, tick: Callable[[], None]) -> Evidence | None:
    """A classifier's odds for a cell and, if it was trained on whole objects, their outlines."""
    if classifier is None:
        return None
    prediction = view.image.prediction(classifier)
    wide = prediction.surroundings(view.window, corrected=False)
    if trained := classifier.trained_for_objects:
        odds, depth = distance_map_of(prediction.trained_inputs(wide), trained, tick)
    else:
        scores, _ = prediction.scores(wide, tick)
        odds, depth = scores[1:].max(axis=0) - scores[0], np.ones_like(scores[0])
    odds, depth = (view.grid.means(own[view.window.within(wide)]) for own in (odds, depth))
    return Evidence(odds, 1 - depth, np.zeros_like(odds))
