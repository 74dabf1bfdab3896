"""The public `grow_objects`: check plain arrays, then hand over to the growth."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.classifier import Classifier, examples_of, model_of
from napari_egsis.engine.growing.growth import Growth, expand
from napari_egsis.engine.image.layout import as_arraylike, check_size, checked_spacing, find_layout
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

_OBJECTS_REMEDY = "Give 0 for the background, and an id for each nucleus."
_FEW = 4
"""A first axis of at most this length is taken for channels."""
_SEEDS_REMEDY = "Paint 1 on the background, 2 on the cells, and leave the rest 0."


def grow_objects(
    objects: Any,
    image: Any = None,
    seeds: Any = None,
    distance: float | None = None,
    *,
    classifier: Classifier | None = None,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Grow a cell around each nucleus, by a distance or along the image.

    Parameters
    ----------
    objects : array_like of int
        The nuclei of a plane or a volume: 0 for the background, and an id for each.
    image : array_like, optional
        An image that shows the cells, of the same shape and perhaps with an axis of channels.
        Without it, each pixel within `distance` of a nucleus goes to the nearest one.
    seeds : array_like of int, optional
        Strokes on the image: 1 on the background, 2 and up on cells, and 0 elsewhere. Either kind
        may be missing. The surroundings of the nuclei then stand in for the cells, and the places
        far from all nuclei for the background.
    distance : float, optional
        How far the cells reach beyond their nuclei, in the unit of `spacing` or else in pixels.
        With an image it is only a limit, and is not needed.
    classifier : Classifier, optional
        A classifier from `fit` or `train`, whose classes above the background mean cell. It takes
        the place of learning from the seeds, which then only correct the result.
    settings : Settings, optional
        `channels` chooses the channels that show the cells.
    channel_axis : int, optional
        The image's axis of channels, if it is neither the last nor a short first one.
    spacing : sequence of float, optional
        The pixel size along each axis of the objects.

    Returns
    -------
    cells : ndarray of int
        The cells, under the ids of their nuclei. Each contains its nucleus, and is connected to it.

    Raises
    ------
    InputError
        If there is neither an image nor a distance, or the arguments do not fit the objects.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> y, x = np.mgrid[:96, :96]
    >>> nuclei = 7 * (np.hypot(y - 48, x - 48) < 6)
    >>> egsis.grow_objects(nuclei, distance=4)[48, 48::4].tolist()
    [7, 7, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    >>> image = np.hypot(y - 48, x - 52) < 14  # The cell reaches farther to the right.
    >>> egsis.grow_objects(nuclei, image)[48, 48::4].tolist()
    [7, 7, 7, 7, 7, 0, 0, 0, 0, 0, 0, 0]
    """
    if not isinstance(settings := Settings() if settings is None else settings, Settings):
        raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
    model = None if classifier is None else model_of(classifier)
    objects = _checked_objects(as_arraylike(objects))
    shape, steps = objects.shape, checked_spacing(spacing, objects.ndim)
    nuclei = objects.reshape(-1, *shape[-2:])
    if distance is not None and not (isinstance(distance, Real) and 0 <= distance < math.inf):
        raise InputError(f"distance must be a number from 0 up, not {distance!r}.")
    if image is None:
        if seeds is not None or model or channel_axis is not None:
            raise InputError("Seeds, a classifier and channel_axis need an image. Give that too.")
        if distance is None:
            raise InputError("Give a distance to grow by, or an image that shows the cells.")
        return expand(nuclei, distance, (1.0, *steps)[-3:]).reshape(shape)

    image = as_arraylike(image)
    if channel_axis is None and tuple(image.shape[1:]) == shape != tuple(image.shape[:-1]):
        channel_axis = 0 if image.shape[0] <= (model.domain.channels if model else _FEW) else None
    layout = find_layout(image, channel_axis, None, len(shape))
    check_same_shape("the objects", shape, "the image", layout.shape)
    if seeds is None:
        seeds = np.zeros(shape, np.uint8)
    check_same_shape("the seeds", np.shape(seeds), "the objects", shape)
    seeds = whole_numbers(np.asarray(seeds), "The seeds", _SEEDS_REMEDY)
    (example,), domain = examples_of([image], [seeds], layout.channel_axis, spacing)
    if model and model.domain.ndim != domain.ndim:
        raise InputError(
            f"The classifier is for {model.domain.ndim}D images, and the objects are "
            f"{domain.ndim}D. Grow the cells plane by plane, or fit one on images like this."
        )
    if model and distance and spacing is None:  # The growth counts in the classifier's unit.
        distance *= min(model.domain.spacing or (1.0,))
    if not nuclei.any():
        return objects.copy()
    whole = example.image, Window.whole(nuclei.shape), nuclei, example.seeds
    growth = Growth.fit([whole], domain, settings, classifier=model, distance=distance)
    return growth.cells(*whole).reshape(shape)


def _checked_objects(objects: Any) -> Array:
    if len(objects.shape) not in (2, 3) or 0 in objects.shape:
        raise InputError(
            f"Cells cannot be grown around objects of shape {objects.shape}: they need two or "
            "three non-empty axes of space. Take a time-lapse frame by frame."
        )
    check_size("The array of objects", math.prod(objects.shape))
    checked = whole_numbers(np.asarray(objects), "The objects", _OBJECTS_REMEDY)
    refuse_classes(checked, "the objects")
    return checked
