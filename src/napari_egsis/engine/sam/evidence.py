"""SAM's masks as evidence: sources where it is sure, and log-odds for the rest and the outline."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.sam.network import SURE
from napari_egsis.engine.sam.views import View
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.mesh import Mesh

_FIRM = 2.0
"""The lead, in log-odds, from which a vertex is a source."""
_OUTLINE = 2.0
"""The weight of SAM's log-odds at a pixel."""
_MOST = 3.0
"""The most that they then say, so that a plain edge nearby still draws the outline to it."""


@dataclass(frozen=True)
class Field:
    """One class's log-odds against the background, in the cells of one view."""

    owner: int
    view: View
    odds: Array

    def at(self, pixels: Array) -> Array:
        return np.where(self.view.holds(pixels), self.view.read(self.odds, pixels), -SURE)

    def share_of(self, pixels: Array) -> float:
        """How much of a plane's true `pixels` the mask holds."""
        cells = self.view.sample(pixels)
        return float(np.sum(cells & (self.odds > 0)) / max(cells.sum(), 1))

    def is_hollow(self, box: Array) -> bool:
        """Whether the mask holds less of the box's middle than of its rim."""
        depth = ndimage.distance_transform_cdt(np.pad(self.view.sample(box), 1))[1:-1, 1:-1]
        middle, rim = self.odds[depth > depth.max() / 2] > 0, self.odds[depth == 1] > 0
        return bool(middle.sum() * len(rim) < rim.sum() * len(middle))

    def over(self, mesh: Mesh) -> Array:
        """Of each vertex: the mean log-odds, and the share that is in the mask."""
        graph, odds = mesh.view, self.odds.ravel()
        vertices = graph.groups.take(self.view.sample(graph.superpixels.labels[0])).ravel()
        middles = self.at(graph.centres[:, 1:])  # For those that are smaller than a cell.
        cells = np.bincount(vertices, minlength=len(mesh)) + 1
        return np.array(
            [
                (np.bincount(vertices, own, len(mesh)) + middle) / cells
                for own, middle in ((odds, middles), (odds > 0, middles > 0))
            ]
        )


def mask_evidence(
    fields: list[Field],
    background: int,
    strokes: Evidence,
    draft: Array | None,
    mesh: Mesh,
    *,
    exhaustive: bool,
) -> Evidence:
    """Unless the masks are `exhaustive`, they say nothing about what lies outside them."""
    odds, shares = np.full(strokes.sources.shape, -SURE), np.zeros(strokes.sources.shape)
    for field in fields:
        own = odds[field.owner], shares[field.owner]
        odds[field.owner], shares[field.owner] = np.maximum(own, field.over(mesh))
    odds[background], shares[background] = 0, np.maximum(1 - shares.sum(axis=0), 0)
    heard = np.ones(len(mesh), bool) if exhaustive else shares[background] < 1
    if draft is not None:
        heard &= ~_overruled(shares, strokes.sources, draft, mesh)
    second, best = np.partition(odds, -2, axis=0)[-2:]
    # A vertex that an outline runs through holds both classes, which puts it in the pixels' cut.
    held = (best - second > _FIRM) | (shares.max(axis=0) < 1)
    regions, groups = mesh.view.superpixels, mesh.view.groups

    def pixel_odds(pixels: Array, classes: Array) -> Array:
        found = np.where(classes == background, 0, np.float32(-SURE))
        for field in fields:
            asked = np.flatnonzero(classes == field.owner)
            places = np.column_stack(np.divmod(pixels.take(asked), regions.labels.shape[-1]))
            found[asked] = np.maximum(found.take(asked), field.at(places))
        owners = groups.take(regions.labels.take(pixels))
        return np.clip(_OUTLINE * found, -_MOST, _MOST) * heard.take(owners)

    return Evidence(shares * (held & heard), odds * heard, (pixel_odds,))


def _overruled(shares: Array, painted: Array, draft: Array, mesh: Mesh) -> Array:
    """From each stroke that the masks miss, as far as the draft differs from them."""
    vertices = np.arange(len(mesh))
    differs = shares[draft, vertices] < 0.5
    wrong = (painted[draft, vertices] > 0) & (shares[draft, vertices] == 0)
    return mesh.graph.touching.connected(wrong, np.where(differs, draft, np.int64(-1)))
