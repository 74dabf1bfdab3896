"""An image made ready for the graph: its working resolution, colors and superpixels."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.intensity import blur, sample_pixels, to_colors
from napari_egsis.engine.regions import Regions, measure
from napari_egsis.engine.resolution import reduce_levels
from napari_egsis.engine.slic import slic
from napari_egsis.engine.tuning import Tuning
from napari_egsis.settings import Settings

_SPREAD = 20.0
"""Colors are scaled to this standard deviation, which is about a photograph's in CIELAB."""
_WIDEST = 15
"""The image is reduced until a superpixel is at most this many pixels across."""
_NARROWEST = 3
_VERTEX_BUDGET = 60_000
_SLIC_ROUNDS = {"refined": 4, "thesis": 10}


@dataclass(frozen=True)
class Picture:
    """All but `factors` is at the working resolution."""

    factors: Array
    """How many of the image's pixels one working pixel spans, along z, y and x."""
    spacing: Array
    side: float
    """The usual width of a superpixel, in the units of `spacing`."""
    levels: Array
    colors: Array
    regions: Regions


def prepare_picture(
    levels: Array, spacing: tuple[float, ...], settings: Settings, tuning: Tuning
) -> Picture:
    steps = np.array(spacing)
    side = _superpixel_side(np.array(levels.shape[1:]), steps, settings)
    refined = settings.method == "refined"
    factors = np.ceil(side / steps / _WIDEST).astype(np.int64) if refined else np.ones(3, np.int64)
    factors = np.minimum(factors, levels.shape[1:])
    steps = steps * factors
    unit = steps[np.array(levels.shape[1:]) > 1].min(initial=steps.max())
    steps, side = steps / unit, side / unit
    levels = reduce_levels(levels, factors)
    colors = to_colors(levels)
    if refined:
        colors[0] *= tuning.lightness if len(colors) == 3 else 1
        colors *= _SPREAD / max(np.sqrt(sample_pixels(colors).var(axis=0).sum()), 2)
    rounds = _SLIC_ROUNDS[settings.method]
    labels = slic(blur(colors, settings.sigma / steps), steps, side, settings.compactness, rounds)
    return Picture(factors, steps, float(side), levels, colors, measure(labels, colors, steps))


def _superpixel_side(shape: Array, spacing: Array, settings: Settings) -> float:
    """The side that covers the widest plane as asked, within a budget for the whole volume."""
    extents = np.sort((shape * spacing)[shape > 1])[-2:]
    if len(extents) == 0:
        return 1.0
    side = (extents.prod() / settings.superpixels) ** (1 / len(extents))
    if len(extents) == 2 and side > extents[0]:
        side = extents[1] / settings.superpixels
    if settings.method == "refined":
        if settings.reach == "image":  # Objects that come in numbers are small.
            side = min(side, _WIDEST) / 2
        side = max(side, min(_NARROWEST, extents[-1] / 16))
    side = max(side, 1)
    while np.clip(shape * spacing / side, 1, shape).prod() > max(
        _VERTEX_BUDGET, settings.superpixels
    ):
        side *= 1.05
    return float(side)
