"""The public `fit_object_classifier`, which checks plain arrays and gives names to classes."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.channels import fewest_shared, readings
from napari_egsis.engine.image.intensity import channels_of
from napari_egsis.engine.image.layout import Layout, as_arraylike, checked_spacing, find_layout
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.phenotypes.features import describe
from napari_egsis.engine.phenotypes.model import PhenotypeModel
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.training.arrays import checked_objects
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ObjectClassifier:
    """Gives each object a class. `fit_object_classifier` makes one, and it can be pickled.

    Attributes
    ----------
    classes : tuple
        The names of the classes, sorted if they can be.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> objects = np.kron([[1, 0, 2], [0, 0, 0], [3, 0, 4]], np.ones((9, 9), int))
    >>> image = np.array([5, 200, 40, 42, 190])[objects]
    >>> model = egsis.fit_object_classifier([image], [objects], [{1: "bright", 2: "dim"}])
    >>> model.classes
    ('bright', 'dim')
    """

    classes: tuple[Hashable, ...]
    _model: PhenotypeModel = field(repr=False)
    _channels: int = field(repr=False)
    _channel_axis: int | None = field(repr=False)
    _is_volume: bool = field(repr=False)
    _spacing: Sequence[float] | None = field(repr=False)
    _dinov2: str | None = field(repr=False)

    def predict(
        self,
        image: Any,
        objects: Any,
        *,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> dict[int, Hashable]:
        """The most probable class of each object.

        Parameters
        ----------
        image : array_like
            With the channels of the training images, and their scale of intensities.
        objects : array_like of int
            0 for the background, and an id for each object.
        channel_axis : int, optional
            Where the channels are, if not where they were in the training images.
        spacing : sequence of float, optional
            A pixel's size along each axis, if it differs from the `spacing` of the fit.

        Returns
        -------
        classes : dict
            The name of each id's class.

        Raises
        ------
        InputError
            If the objects do not fit the image, or the image has other channels or axes.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> objects = np.kron([[1, 0, 2], [0, 0, 0], [3, 0, 4]], np.ones((9, 9), int))
        >>> image = np.array([5, 200, 40, 42, 190])[objects]
        >>> model = egsis.fit_object_classifier([image], [objects], [{1: "bright", 2: "dim"}])
        >>> model.predict(image, objects)
        {1: 'bright', 2: 'dim', 3: 'dim', 4: 'bright'}
        """
        ids, found = self._apply(image, objects, channel_axis, spacing)
        names = [self.classes[n] for n in found.argmax(axis=1)]
        return dict(zip(ids.tolist(), names, strict=True))

    def probabilities(
        self,
        image: Any,
        objects: Any,
        *,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> "pd.DataFrame":
        """The probability of each class for each object.

        Parameters
        ----------
        image, objects : array_like
            As for `predict`.
        channel_axis, spacing : optional
            As for `predict`.

        Returns
        -------
        table : pandas.DataFrame
            A row for each `id`, which is the index, and a column for each class.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> objects = np.kron([[1, 0, 2], [0, 0, 0], [3, 0, 4]], np.ones((9, 9), int))
        >>> image = np.array([5, 200, 40, 42, 190])[objects]
        >>> model = egsis.fit_object_classifier([image], [objects], [{1: "bright", 2: "dim"}])
        >>> model.probabilities(image, objects).idxmax(axis=1).tolist()
        ['bright', 'dim', 'dim', 'bright']
        """
        import pandas as pd

        ids, found = self._apply(image, objects, channel_axis, spacing)
        columns = pd.Index(list(self.classes), tupleize_cols=False)
        return pd.DataFrame(found, pd.Index(ids, name="id"), columns)

    def _apply(
        self, image: Any, objects: Any, channel_axis: int | None, spacing: Sequence[float] | None
    ) -> tuple[Array, Array]:
        if channel_axis is None and np.ndim(image) > np.ndim(objects):
            channel_axis = self._channel_axis
        labels, offers, layout = _checked(image, objects, channel_axis)
        if (len(labels) > 1) != self._is_volume:
            kind = "volumes" if self._is_volume else "planes"
            raise InputError(
                f"The classifier is for {kind}, and the objects have the shape {layout.shape}. "
                "Give it one plane or volume at a time, of the kind that it was fitted on."
            )
        if self._channels not in offers:
            raise InputError(
                f"The classifier is for images of {self._channels} channel(s), and this one has "
                f"{max(offers)}. Give it the same channels, or say which axis holds them."
            )
        steps = _steps(spacing, self._spacing, layout)
        ids = np.unique(labels[labels > 0])
        pixels = np.asarray(offers[self._channels])
        rows = describe(labels, pixels, ids, steps, dinov2=self._dinov2)
        return ids, self._model.probabilities(rows)


def fit_object_classifier(
    images: Sequence[Any],
    objects: Sequence[Any],
    classes: Sequence[Mapping[int, Hashable]],
    *,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> ObjectClassifier:
    """Learn classes of objects, such as phenotypes, from a few examples of each.

    It uses shape, texture, surroundings and the stored intensities. Images are not normalised, so
    they must share their exposure. Each class counts alike, however many examples it has.

    Parameters
    ----------
    images : list of array_like
        Planes or volumes with the same channels.
    objects : list of array_like of int
        For each image, 0 for the background and an id for each object.
    classes : list of dict
        For each image, the class of some of its ids, or of none. A name may be any hashable value.
    settings : Settings, optional
        `features="dinov2"` adds the features of the network that `model` names.
    channel_axis : int, optional
        Where the images' channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each axis of the objects.

    Returns
    -------
    model : ObjectClassifier

    Raises
    ------
    InputError
        If there are fewer than two classes, an id has no object, or the arrays do not fit.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> objects = np.kron([[1, 0, 2], [0, 0, 0], [3, 0, 4]], np.ones((9, 9), int))
    >>> image = np.array([5, 200, 40, 42, 190])[objects]
    >>> model = egsis.fit_object_classifier([image], [objects], [{1: "bright", 2: "dim"}])
    >>> model.predict(image, objects)
    {1: 'bright', 2: 'dim', 3: 'dim', 4: 'bright'}
    """
    if any(hasattr(one, "shape") or isinstance(one, Mapping) for one in (images, objects, classes)):
        raise InputError(
            "fit_object_classifier takes lists. For one image, write "
            "fit_object_classifier([image], [objects], [classes])."
        )
    if not isinstance(settings, Settings | None):
        raise InputError(f"settings must be a Settings, not {settings!r}.")
    images, objects, classes = list(images), list(objects), list(classes)
    if not len(images) == len(objects) == len(classes):
        raise InputError(
            f"There are {len(images)} images, {len(objects)} arrays of objects and {len(classes)} "
            "dicts of classes. Give one of each per image, with {} for an image without examples."
        )
    taught = []
    given: list[Hashable] = []
    for number, (image, labels, own) in enumerate(zip(images, objects, classes, strict=True)):
        try:
            checked = _checked(image, labels, channel_axis)
            if examples := _examples(own, checked[0]):
                taught.append((*checked, list(examples)))
                given += examples.values()
        except InputError as error:
            raise InputError(f"Image {number}: {error}") if len(images) > 1 else error from None
    names: list[Any] = sorted(set(given), key=repr)
    with suppress(TypeError):
        names = sorted(names)
    if len(names) < 2:
        raise InputError(f"Give examples of at least two classes. There are only those of {names}.")
    volumes, offers, layouts, _ = zip(*taught, strict=True)
    if len({len(labels) > 1 for labels in volumes}) > 1:
        raise InputError("Some images are planes and others volumes. A classifier is for one kind.")
    if (channels := fewest_shared(list(offers))) is None:
        counts = ", ".join(str(max(offer)) for offer in offers)
        raise InputError(f"The images must have the same channels, but they have {counts}.")
    dinov2 = None
    if settings and settings.features == "dinov2":
        dinov2 = Weights(DINOV2, settings.model).pinned()
    rows = [
        describe(
            labels, np.asarray(offer[channels]), ids, _steps(None, spacing, layout), dinov2=dinov2
        )
        for labels, offer, layout, ids in taught
    ]
    model = PhenotypeModel.fit(np.concatenate(rows), np.array([names.index(n) for n in given]))
    axis = None if channel_axis is None else layouts[0].channel_axis
    steps = None if spacing is None else tuple(spacing)
    return ObjectClassifier(tuple(names), model, channels, axis, len(volumes[0]) > 1, steps, dinov2)


def _checked(
    image: Any, objects: Any, channel_axis: int | None
) -> tuple[Array, dict[int, Any], Layout]:
    """The (z, y, x) objects, the image as it reads with each number of channels, and its layout."""
    image, objects = as_arraylike(image), as_arraylike(objects)
    if channel_axis is None and tuple(objects.shape) not in (image.shape, image.shape[:-1]):
        check_same_shape("the objects", objects.shape, "the image", image.shape)
    layout = find_layout(image, channel_axis, None, len(objects.shape))
    check_same_shape("the objects", objects.shape, "the image", layout.shape)
    labels = checked_objects(np.asarray(objects), "The objects")
    refuse_classes(labels, "the objects")
    last = layout.channel_axis == len(layout.shape)
    offers = readings(channels_of(image, layout), may_have_alpha=last)
    return labels.reshape(layout.volume_shape), offers, layout


def _examples(classes: Any, labels: Array) -> dict[int, Hashable]:
    """Check one image's classes against its objects."""
    if not hasattr(classes, "items"):
        raise InputError(
            f"Classes must be a dict of ids and names, not a {type(classes).__name__}."
        )
    present = set(np.unique(labels[labels > 0]).tolist())
    for own, name in classes.items():
        if own not in present:
            raise InputError(f"There is no object with the id {own!r}. Remove it from the classes.")
        if not isinstance(name, Hashable) or name is None or name != name:
            raise InputError(
                f"The class of object {own} is {name!r}. Give a name or a number, or leave it out."
            )
    return {int(own): name for own, name in classes.items()}


def _steps(
    spacing: Sequence[float] | None, fitted: Sequence[float] | None, layout: Layout
) -> tuple[float, ...]:
    """The spacing along z, y and x, in the finest pixels of the training images' planes."""
    own = checked_spacing(fitted if spacing is None else spacing, len(layout.shape))
    unit = min((own if fitted is None else fitted)[-2:])
    depth = own[0] / unit if layout.volume_shape[0] > 1 else 1.0
    return depth, own[-2] / unit, own[-1] / unit
