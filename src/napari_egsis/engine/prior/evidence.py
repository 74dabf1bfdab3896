"""SAM's masks as evidence. They are sources where SAM is sure, and log-odds everywhere."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.mesh import Mesh
from napari_egsis.engine.prior.views import View

J = dict(firm=2.0, vertex=1.0, pixel=1.0, hold=1.0, free=1.0)
_ABSENT = -8.0


@dataclass(frozen=True)
class Field:
    """One class's log-odds against the background, in one view."""

    owner: int
    view: View
    odds: Array


def odds_at(fields: list[Field], classes: int, background: int, pixels: Array) -> Array:
    """(class, pixel), for (pixel, yx)."""
    odds = np.full((classes, len(pixels)), _ABSENT, np.float32)
    odds[background] = 0
    for field in fields:
        own = np.where(field.view.holds(pixels), field.view.read(field.odds, pixels), _ABSENT)
        np.maximum(odds[field.owner], own, out=odds[field.owner])
    return odds


def mask_evidence(fields, background, strokes: Evidence, mesh: Mesh) -> Evidence:
    regions, groups, classes = mesh.view.superpixels, mesh.view.groups, len(strokes.sources)
    width = regions.labels.shape[-1]

    def at(flat: Array) -> Array:
        return odds_at(fields, classes, background, np.column_stack(np.divmod(flat, width)))

    samples = regions.samples(8)
    odds = at(samples.ravel()).reshape(classes, *samples.shape)
    wins = regions.average((odds == odds.max(axis=0)).mean(axis=2).T, groups).T
    odds = regions.average(odds.mean(axis=2).T, groups).T
    second, best = np.partition(odds, -2, axis=0)[-2:]
    sure = best - second > J["firm"]
    mixed = wins.max(axis=0) < 0.999
    sources = wins * np.where(mixed, J["hold"], sure)

    def pixel_odds(pixels: Array, owners: Array) -> Array:
        return J["pixel"] * np.take_along_axis(at(pixels), owners[None].astype(np.intp), 0)[0]

    return Evidence(sources, J["vertex"] * odds, (pixel_odds,))
