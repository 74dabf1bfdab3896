"""Choose the parts of the labelled images to train on, within a fixed budget of memory."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.network.planes import RADIUS
from napari_egsis.engine.training.labels import LabelledImage

_PLANE_TILE, _VOLUME_TILE = np.array([1, 1536, 1536]), np.array([64, 256, 256])
_MARGIN = 12
"""A tile includes this many radii around its labels."""
MOST_PIXELS, _MOST_VALUES = 2**25, 2**26
"""The budget, in pixels of the images and in values on the network's grid."""
_Item = TypeVar("_Item")


def within_budget(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """The images that have labels, each cropped to those. Of very many, an even share is kept."""
    found = []
    for one in images:
        labelled = one.seeds > 0 if one.objects is None else (one.seeds > 0) | (one.objects > 0)
        if box := _box(labelled):
            found.append(one.cropped(box.moved(one.corner)))
    # The first image with each class is always kept, so that no class is lost.
    firsts = {n: one for one in found[::-1] for n in one.class_ids}
    chosen = evenly(found, [one.seeds.size / MOST_PIXELS for one in found])
    return [one for one in found if one in chosen or one in firsts.values()]


def tiles_of(images: Sequence[LabelledImage], model: Model) -> list[LabelledImage]:
    """Windows around the labels. Past the budget, they are spread evenly over the images."""
    assert model.trained
    found, costs = [], []
    for one in images:
        prediction = one.image.prediction(model)
        radii, shape = prediction.in_pixels(model.trained.radius), prediction.scene.native_shape
        size = _VOLUME_TILE if shape[0] > 1 else _PLANE_TILE
        # A pixel becomes this many values: its inputs and targets, in each view.
        values = (11 + 2 * len(model.channel_stats)) * min(RADIUS / radii.max(), 2) ** 2
        values *= 3 if shape[0] > 1 else 1
        labelled = (one.seeds > 0) | (one.numbered[0] > 0)
        for part in one.window.tiles(size.tolist()):
            if box := _box(labelled[part.within(one.window)]):
                margin = np.minimum(
                    np.ceil(_MARGIN * radii), size // 2 if shape[0] == 1 else size // 8
                )
                window = box.moved(part.starts).grown(margin, shape)
                found.append((one, window))
                costs.append(math.prod(window.shape) * max(1 / MOST_PIXELS, values / _MOST_VALUES))
    return [one.cropped(window) for one, window in evenly(found, costs)]


def evenly(items: list[_Item], costs: list[float]) -> list[_Item]:
    """As many items as cost about 1 together, at equal steps."""
    if sum(costs) <= 1:
        return items
    chosen = np.linspace(0, len(items) - 1, max(int(len(items) / sum(costs)), 1))
    return [items[round(n)] for n in chosen]


def _box(mask: Array) -> Window | None:
    spans = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return Window.of([s[0] for s in spans], [s[-1] + 1 for s in spans]) if len(spans[0]) else None
