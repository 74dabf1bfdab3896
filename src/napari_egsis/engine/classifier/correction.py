"""Spread the strokes that contradict the classifier over superpixels, up to the image's edges."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.graph.affinity import build_graph
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.picture import prepare_picture, read_colors
from napari_egsis.engine.seeded.solver import SEED_RATE, softmax
from napari_egsis.settings import Settings

_RANGE = 5
"""Where no edge stops it, a correction spreads about this many object thicknesses."""
_MIN_DENSITY = 0.02
_FIXED = 30.0
"""The log-odds by which a painted pixel's class leads all others."""


def reach(thickness: float) -> float:
    """How far a correction can spread, in the units of `thickness`."""
    return 2 * _RANGE * thickness + 16


def correct(scores: Array, colors: Array, marks: Array, spacing: Array, thickness: float) -> None:
    """Correct (class, z, y, x) `scores` in place. `marks` is 1 + the class of painted pixels.

    A random walk from the strokes decides how much of each superpixel they take over.
    """
    places = np.array(np.nonzero(marks))
    classes = marks[*places].astype(np.intp) - 1
    if (wrong := scores[:, *places].argmax(axis=0) != classes).any():
        box = Window.of(places[:, wrong].min(axis=1), places[:, wrong].max(axis=1) + 1)
        near = (..., *box.grown(np.ceil(reach(thickness) / spacing), marks.shape).slices)
        _spread(scores[near], colors[near], marks[near], spacing, thickness)
    scores[classes, *places] = scores[:, *places].max(axis=0) + _FIXED


def _spread(scores: Array, colors: Array, marks: Array, spacing: Array, thickness: float) -> None:
    side, count = np.clip(thickness / 2, 3, 8), len(scores)
    wanted = np.clip(math.prod(marks.shape[1:]) * spacing[1:].prod() / side**2, 1, 1e6)
    layout = Layout(marks.shape, 0, tuple(np.where(np.array(marks.shape) > 1, spacing, 1).tolist()))
    picture = prepare_picture(
        *read_colors(colors, layout), layout, Settings(superpixels=int(wanted))
    )
    regions = picture.superpixels
    graph = build_graph(regions, picture.spacing / picture.grain, None, 0, Constants())
    classes, painted, sizes = regions.count(np.ascontiguousarray(marks, np.uint16))
    sources = np.zeros((count, len(regions)))
    sources[classes, painted] = sizes
    # A stroke that agrees with the classifier does not spread, but stops those that do.
    odds = scores.reshape(count, -1).take(regions.samples(4), axis=1).mean(axis=2)
    held = SEED_RATE * sources / np.maximum(sources.sum(axis=0), 1)
    inflow = held * (odds < odds.max(axis=0))
    births = (picture.grain / (_RANGE * thickness)) ** 2
    outflow = graph.linked.degrees(graph.affinities) + held.sum(axis=0) + births
    density = steady_state(graph.linked, graph.affinities, outflow, inflow, 0 * inflow, 1e-5)
    # The background is dilated, or an erased object would leave its blurred rim behind.
    removed = ndimage.maximum_filter(density[0].astype(np.float32)[regions.labels], (1, 5, 5))
    reached = (density.sum(axis=0) > _MIN_DENSITY)[regions.labels] | (removed > _MIN_DENSITY)
    pixels: tuple[Any, ...] = np.nonzero(reached)
    shares = density.take(regions.labels[pixels], axis=1)
    shares[0] = np.minimum(removed[pixels], 1 - shares[1:].sum(axis=0).clip(max=1))
    mixed = shares + np.maximum(1 - shares.sum(axis=0), 0) ** 2 * softmax(scores[:, *pixels])
    scores[:, *pixels] = np.log(mixed + 1e-6)
