"""SAM's masks as evidence: sources where it is sure, and log-odds for the rest and the outline."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.sam.crops import CELLS, Crop
from napari_egsis.engine.sam.predictor import MAX_ODDS
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.rag import RegionGraph

_SOURCE_LEAD = 2.0
"""A vertex whose best class leads by these log-odds becomes a source."""
_PIXEL_WEIGHT = 2.0
_SOFTEST = 3.5
"""Cells wider than this many pixels get more weight, or the minimum cut would be wide and slow."""
_MAX_PIXEL_ODDS = 3.0
"""SAM's log-odds at a pixel are clipped here, so that a clear edge still attracts the outline."""


@dataclass(frozen=True)
class ClassMask:
    """One class's log-odds against the background, in the cells of one crop."""

    label: int
    crop: Crop
    odds: Array

    def at(self, pixels: Array) -> Array:
        return np.where(self.crop.holds(pixels), self.crop.read(self.odds, pixels), -MAX_ODDS)

    def share_of(self, pixels: Array) -> float:
        """The share of a plane's true `pixels` that lies inside the mask."""
        cells = self.crop.sample(pixels)
        return float(np.sum(cells & (self.odds > 0)) / max(cells.sum(), 1))

    def is_hollow(self, box: Array) -> bool:
        """Whether the mask holds less of the box's middle than of its rim."""
        depth = ndimage.distance_transform_cdt(np.pad(self.crop.sample(box), 1))[1:-1, 1:-1]
        middle, rim = self.odds[depth > depth.max() / 2] > 0, self.odds[depth == 1] > 0
        return bool(middle.sum() * len(rim) < rim.sum() * len(middle))

    def over(self, rag: RegionGraph) -> Array:
        """The mean log-odds of each vertex, and the share of each that lies inside the mask."""
        graph, odds = rag.view, self.odds.ravel()
        vertices = graph.groups.take(self.crop.sample(graph.superpixels.labels[0])).ravel()
        middles = self.at(graph.centres[:, 1:])  # A vertex may be smaller than a cell.
        cells = np.bincount(vertices, minlength=len(rag)) + 1
        sums = np.bincount(vertices, odds, len(rag)) + middles
        inside = np.bincount(vertices, odds > 0, len(rag)) + (middles > 0)
        return np.array([sums, inside]) / cells


def mask_evidence(
    masks: list[ClassMask],
    background: int,
    strokes: Evidence,
    draft: Array | None,
    rag: RegionGraph,
    *,
    exhaustive: bool,
) -> Evidence:
    """Turn masks into evidence. Unless `exhaustive`, they say nothing about their outside."""
    odds, shares = np.full(strokes.sources.shape, -MAX_ODDS), np.zeros(strokes.sources.shape)
    for mask in masks:
        own = odds[mask.label], shares[mask.label]
        odds[mask.label], shares[mask.label] = np.maximum(own, mask.over(rag))
    odds[background], shares[background] = 0, np.maximum(1 - shares.sum(axis=0), 0)
    trusted = np.ones(len(rag), bool) if exhaustive else shares[background] < 1
    if draft is not None:
        trusted &= ~_overruled(shares, strokes.sources, draft, rag)
    second, best = np.partition(odds, -2, axis=0)[-2:]
    # A vertex that an outline crosses is a source of both classes, so its pixels get refined.
    held = (best - second > _SOURCE_LEAD) | (shares.max(axis=0) < 1)
    regions, groups = rag.view.superpixels, rag.view.groups
    weight = _PIXEL_WEIGHT * max(min(mask.crop.side for mask in masks) / CELLS / _SOFTEST, 1)

    def pixel_odds(pixels: Array, classes: Array) -> Array:
        found = np.where(classes == background, 0, np.float32(-MAX_ODDS))
        for mask in masks:
            asked = np.flatnonzero(classes == mask.label)
            places = np.column_stack(np.divmod(pixels.take(asked), regions.labels.shape[-1]))
            found[asked] = np.maximum(found.take(asked), mask.at(places))
        owners = groups.take(regions.labels.take(pixels))
        clipped = np.clip(weight * found, -_MAX_PIXEL_ODDS, _MAX_PIXEL_ODDS)
        return clipped * trusted.take(owners)

    return Evidence(shares * (held & trusted), odds * trusted, (pixel_odds,))


def _overruled(shares: Array, painted: Array, draft: Array, rag: RegionGraph) -> Array:
    """The vertices where the draft overrules the masks: those around a stroke that they miss."""
    vertices = np.arange(len(rag))
    differs = shares[draft, vertices] < 0.5
    wrong = (painted[draft, vertices] > 0) & (shares[draft, vertices] == 0)
    return rag.graph.touching.connected(wrong, np.where(differs, draft, np.int64(-1)))
