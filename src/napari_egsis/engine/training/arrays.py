"""Read the arrays that `train` is given as labelled images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from skimage.metrics import contingency_table

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.classifier import examples_of
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.seeds import BACKGROUND, whole_numbers
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.errors import InputError, check_same_shape

_REMEDY = "Give 0 for the background and an id for each object."


def labelled_arrays(
    images: Sequence[Any],
    objects: Sequence[Any] | None,
    seeds: Sequence[Any] | None,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> tuple[list[LabelledImage], Domain]:
    if any(hasattr(one, "shape") for one in (images, objects, seeds)):
        raise InputError("train takes lists. For one image, write train([image], [objects]).")
    images = list(images)
    objects, seeds = (
        [None] * len(images) if own is None else list(own) for own in (objects, seeds)
    )
    if not images or not len(images) == len(objects) == len(seeds):
        raise InputError("Give at least one image, and as many arrays of objects or of seeds.")
    ids = [
        one if one is None else checked_objects(np.asarray(one), "The objects") for one in objects
    ]
    shown = [theirs if ours is None else ours for ours, theirs in zip(seeds, ids, strict=True)]
    if any(one is None for one in shown):
        raise InputError("Each image needs objects, seeds or both to learn from.")
    for image, own in zip(images, ids, strict=True):
        if own is not None and np.size(image) % max(own.size, 1):
            check_same_shape("the objects", own.shape, "the image", np.shape(image))
    examples, domain = examples_of(images, shown, channel_axis, spacing)
    found = []
    for example, own, painted in zip(examples, ids, seeds, strict=True):
        if own is not None and painted is not None:
            check_same_shape("the objects", own.shape, "the seeds", np.shape(painted))
        own = None if own is None else own.reshape(example.seeds.shape)
        found.append(labelled(example.image, own, None if painted is None else example.seeds))
    return found, domain


def checked_objects(objects: Array, name: str) -> Array:
    if objects.dtype == bool:
        raise InputError(
            f"{name} are a mask, which does not tell objects apart. {_REMEDY} "
            "scipy.ndimage.label numbers a mask's pieces."
        )
    return whole_numbers(objects, name, _REMEDY)


def labelled(
    image: ClassifierImage,
    objects: Array | None,
    seeds: Array | None,
    corner: tuple[int, ...] = (0, 0, 0),
) -> LabelledImage:
    """Objects without seeds are all that there are. With seeds, each has the class of its dab."""
    if objects is None or seeds is None:
        own = np.uint8(objects == 0) if seeds is None else seeds
        return LabelledImage(image, np.asarray(own), objects, corner=corner)
    dabbed = (seeds > BACKGROUND) & (objects > 0)
    (ids, rows), (kinds, columns) = (
        np.unique(a[dabbed], return_inverse=True) for a in (objects, seeds)
    )
    votes = contingency_table(rows, columns, sparse_type="array").argmax(axis=1) if len(ids) else []
    return LabelledImage(
        image, seeds, objects, dict(zip(ids.tolist(), kinds[votes].tolist(), strict=True)), corner
    )
