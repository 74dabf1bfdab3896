"""Turn labelled tiles into planes of inputs and targets, on the network's grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.instances.scales import scale_steps
from napari_egsis.engine.network.planes import MARKS, NetworkInputs, Plane
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.training.held_out import HeldOut
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.targets import object_targets

_CENTRES = 400
"""Crops are cut around this many places of each plane."""
_MOST_PLANES = 24
"""A tile of a volume gives at most this many planes for each view."""
_BALANCE = 0.3
"""A class weighs its rarity to this power. Without that, thin classes come out too thin."""
_VISIBLE = 12
"""No crops are cut around an object of fewer pixels than this on the network's grid."""
_PER_DAB, _PER_BACKGROUND = 72, 2600
"""So many pixels of the grid get as many crops as one object, in a dab or in the background."""


@dataclass(frozen=True, eq=False)
class TrainingPlane:
    values: Array
    """The (plane, row, column) inputs, then the targets, then a mask of what is not held out."""
    centres: Array
    """The (centre, 2) places around which crops are cut."""
    share: float
    """How often the plane is chosen, relative to the others."""


def object_planes(
    tile: LabelledImage, model: Model, held_out: HeldOut, found: Array | None
) -> Iterator[TrainingPlane]:
    """A tile's planes at each scale. `found` is a mask of the objects that the network sees."""
    base, objects = tile.image.prediction(model).trained_inputs(tile.window), tile.numbered[0]
    free, labelled = ~held_out.mask(tile), (objects > 0) | (tile.seeds > 0)
    for factor in (1, *(scale for _, scale in scale_steps(base.larger))):
        inputs = replace(base, radii=base.radii * factor)
        for plane in _labelled_planes(inputs, labelled):
            own, seeds = objects[plane.index], tile.seeds[plane.index]
            neighbors = None if found is None else found[plane.index]
            targets = object_targets(own, seeds, neighbors, plane.zooms)
            sizes = np.bincount(own.ravel()) * plane.zooms.prod()
            on_objects = np.where(sizes > _VISIBLE, 1 / sizes.clip(1), 0)[own]
            on_strokes = (seeds > BACKGROUND) / _PER_DAB + (seeds == BACKGROUND) / _PER_BACKGROUND
            dabs = (targets[1] > 0.95) & (own % 2 == 1)  # So that the network still obeys dabs.
            others = free[plane.index], np.where(own, on_objects, on_strokes), dabs
            yield _on_grid(plane, inputs, targets, *others)


def class_planes(
    tile: LabelledImage, model: Model, held_out: HeldOut, counts: Array
) -> Iterator[TrainingPlane]:
    """A tile's planes. `counts` are the `output_counts` of all the tiles."""
    inputs, free = tile.image.prediction(model).trained_inputs(tile.window), ~held_out.mask(tile)
    marks = _output_marks(tile, model)
    density = np.append(0, 1 / counts.clip(1))  # Each class gets equally many crops.
    weights = (counts.max() * density[1:]).astype(np.float32) ** _BALANCE
    for plane in _labelled_planes(inputs, marks > 0):
        own = marks[plane.index]
        targets = (own == np.arange(1, len(density))[:, None, None]) * weights[:, None, None]
        yield _on_grid(plane, inputs, targets, free[plane.index], density[own], np.zeros_like(own))


def output_counts(tiles: Sequence[LabelledImage], model: Model) -> Array:
    """How many pixels of the tiles are labelled for each output of a network for pixel classes."""
    assert model.trained
    marks, length = (_output_marks(one, model) for one in tiles), model.trained.output_count + 1
    return np.sum([np.bincount(own.ravel(), minlength=length)[1:] for own in marks], axis=0)


def _output_marks(tile: LabelledImage, model: Model) -> Array:
    """1 + the network's output for each labelled pixel of a tile of pixel classes."""
    assert model.trained
    return np.minimum(model.marks(tile.seeds), model.trained.output_count)


def _labelled_planes(inputs: NetworkInputs, labelled: Array) -> Iterator[Plane]:
    for axes in inputs.views:
        numbers = np.flatnonzero(labelled.any(axis=axes))
        for number in numbers[:: len(numbers) // _MOST_PLANES + 1].tolist():
            yield Plane.of(inputs, axes, number)


def _on_grid(
    plane: Plane, inputs: NetworkInputs, targets: Sequence[Array] | Array, *others: Array
) -> TrainingPlane:
    """`others` are the pixels that are not held out, the density of crops, and the dabs."""
    values = plane.inputs(inputs)
    *wanted, free, density, dabs = plane.to_grid(np.array([*targets, *others], np.float32))
    values[MARKS], free = dabs > 0.5, ndimage.minimum_filter(free > 0.5, 5)
    values = np.array([*values, *wanted, free], np.float32)[:, *plane.inside]
    sums = np.cumsum(density[plane.inside], dtype=float)
    pixels = sums.searchsorted((np.arange(_CENTRES) + 0.5) / _CENTRES * sums[-1])
    centres = np.column_stack(np.unravel_index(pixels, values.shape[1:]))
    return TrainingPlane(np.ascontiguousarray(values), centres, float(sums[-1]))
