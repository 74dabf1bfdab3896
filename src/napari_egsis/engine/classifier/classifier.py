"""The public classifier: check and normalise arrays, then hand over to the model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.channels import fewest_shared, readings
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.classifier.tiling import SEEDS_REMEDY, TiledImage
from napari_egsis.engine.image.intensity import channels_of
from napari_egsis.engine.image.layout import (
    Layout,
    as_arraylike,
    check_size,
    checked_spacing,
    find_layout,
    layout_for,
)
from napari_egsis.engine.network.trained import Validation
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

_FEW = 4
"""A last axis of at most this length is taken for channels."""


class Classifier:
    """A classifier that `fit` or `train` has made. It cannot be changed.

    Parameters
    ----------
    model : Model
        This is internal. Use `fit`, `train` or `read_classifier` to get a classifier.

    Attributes
    ----------
    classes : tuple of int
        The class ids, in ascending order. The first is the background.
    channels : int
        The number of channels that an image must have.
    ndim : int
        2 if the classifier was trained on 2D images, and 3 if it was trained on volumes.
    spacing : tuple of float or None
        The pixel size of the training images, if it was given.
    validation : Validation or None
        How a classifier from `train` did on the examples that were held out, if there were at least
        three. `score` is the F1 of the objects, or the mean IoU of the pixel classes without the
        background. `count` is the number of those examples, and `interval` a 90% interval.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
    >>> classifier = egsis.fit([image], [seeds])
    >>> classifier.classes, classifier.channels, classifier.ndim
    ((1, 2), 1, 2)
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return (
            f"<Classifier of the classes {list(self.classes)}, for {self.ndim}D images of "
            f"{self._model.domain.describe_channels()}>"
        )

    @property
    def classes(self) -> tuple[int, ...]:
        return self._model.ids

    @property
    def channels(self) -> int:
        return self._model.domain.channels

    @property
    def ndim(self) -> int:
        return self._model.domain.ndim

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self._model.domain.spacing

    @property
    def validation(self) -> Validation | None:
        return self._model.trained.validation if self._model.trained else None

    def predict(
        self,
        image: Any,
        seeds: Any = None,
        *,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> Any:
        """Give every pixel a class. The same input always gives the same labels.

        The image and the seeds may be dask or zarr arrays of any size, which are read in tiles.

        Parameters
        ----------
        image : array_like
            An image with the same channels as the training images. A 2D classifier processes a
            stack plane by plane.
        seeds : array_like of int, optional
            Strokes that correct the result. 0 means unlabelled, and other values must be in
            `classes`. Each stroke keeps its label, and spreads up to nearby edges in the image.
        channel_axis : int, optional
            The channel axis, if it differs from that of the training images.
        spacing : sequence of float, optional
            The pixel size along each spatial axis, if it differs from that of the training images.
            Use the same unit as in training.

        Returns
        -------
        labels : ndarray or dask array of int
            An array with the shape of the image, without the channel axis. Above ``2**28`` pixels
            it is a dask array, whose tiles are read, checked and classified each time that you
            compute them.

        Raises
        ------
        InputError
            If the image or the seeds do not match the classifier. The message says why.

        Warns
        -----
        UserWarning
            If the image does not look like the training images, for example if it is inverted.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> image = np.zeros((64, 64))
        >>> image[16:48, 16:48] = 1  # A bright square.
        >>> seeds = np.zeros(image.shape, np.uint8)
        >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
        >>> other = 100 + 50 * np.roll(image, 8, axis=1)  # Elsewhere, and at another exposure.
        >>> egsis.fit([image], [seeds]).predict(other)[32, 4::8].tolist()
        [1, 1, 1, 2, 2, 2, 2, 1]
        """
        return self._tiled(image, seeds, channel_axis, spacing).classes()

    def predict_objects(
        self,
        image: Any,
        seeds: Any = None,
        *,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> Any:
        """Find all objects that look like the painted ones, and split touching objects.

        The settings `parting` and `min_size` are those that were given to `fit`. The image and the
        seeds may be dask or zarr arrays of any size, which are read in tiles during the call.

        Parameters
        ----------
        image : array_like
            An image with the same channels as the training images. A 2D classifier processes a
            stack plane by plane, and never uses one id in two planes.
        seeds : array_like of int, optional
            Strokes that correct the result. 0 means unlabelled, and other values must be in
            `classes`. Two separate dabs are two objects, and one stroke across two pieces joins
            them.
        channel_axis : int, optional
            The channel axis, if it differs from that of the training images.
        spacing : sequence of float, optional
            The pixel size along each spatial axis, if it differs from that of the training images.
            Use the same unit as in training.

        Returns
        -------
        objects : ndarray or dask array of uint32
            An array with the shape of the image, without the channel axis. The background is 0, and
            the objects are numbered from 1. Above ``2**28`` pixels it is a dask array, whose tiles
            are kept compressed in memory.

        Raises
        ------
        InputError
            If the image or the seeds do not match the classifier. The message says why.

        Warns
        -----
        UserWarning
            If the image does not look like the training images, for example if it is inverted.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> y, x = np.mgrid[:64, :96]
        >>> image = sum(np.hypot(y - 32, x - middle) < 10 for middle in (16, 50, 69)).clip(0, 1)
        >>> seeds = np.zeros(image.shape, np.uint8)
        >>> seeds[29:35, 13:19], seeds[2:6, 8:88] = 2, 1
        >>> int(egsis.fit([image], [seeds]).predict_objects(image[:, ::-1]).max())
        3
        """
        return self._tiled(image, seeds, channel_axis, spacing).objects()

    def probabilities(
        self, image: Any, *, channel_axis: int | None = None, spacing: Sequence[float] | None = None
    ) -> Array:
        """Compute a probability map for each class.

        The most probable class of a pixel is the one that `predict` gives. The probabilities are
        not calibrated, so use them only to rank classes and pixels.

        Parameters
        ----------
        image : array_like
            An image with the same channels as the training images. A 2D classifier processes a
            stack plane by plane.
        channel_axis : int, optional
            The channel axis, if it differs from that of the training images.
        spacing : sequence of float, optional
            The pixel size along each spatial axis, if it differs from that of the training images.
            Use the same unit as in training.

        Returns
        -------
        probabilities : ndarray of float32
            The first axis has one map for each id in `classes`. The maps sum to 1 at each pixel.

        Raises
        ------
        InputError
            If the image does not match the classifier, or the result would exceed the size limit.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> image = np.zeros((64, 64))
        >>> image[16:48, 16:48] = 1  # A bright square.
        >>> seeds = np.zeros(image.shape, np.uint8)
        >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
        >>> probabilities = egsis.fit([image], [seeds]).probabilities(image)
        >>> probabilities.shape
        (2, 64, 64)
        >>> bool(probabilities[1, 40, 32] > 0.5)  # Class 2, inside the square.
        True
        """
        tiled = self._tiled(image, None, channel_axis, spacing)
        check_size("The array of probabilities", math.prod(tiled.shape), len(self.classes))
        return tiled.probabilities()

    def _layout(self, image: Any, axis: int | None, spacing: Sequence[float] | None) -> Layout:
        domain, shape = self._model.domain, tuple(image.shape)
        if axis is None and len(shape) > domain.ndim:
            usual = domain.channel_axis
            if usual is not None and (shape[usual] == domain.channels or shape[-1] > _FEW):
                axis = usual if domain.channels > 1 or shape[usual] == 1 else None
            if axis is None and (shape[-1] <= _FEW or domain.channels > 1 or len(shape) > 3):
                axis = -1
        ndim = len(shape) - (axis is not None)
        if axis == -1 and shape[-1] > _FEW and shape[-1] != domain.channels:
            raise InputError(
                f"The classifier is for images of {domain.describe_channels()}, and the last axis "
                f"of {shape} is not those. Give channel_axis, and drop other axes of length one."
            )
        valid = ndim in (2, 3) and 0 not in shape and -len(shape) <= (axis or 0) < len(shape)
        if valid and hasattr(image, "chunks"):  # A lazy image has no size limit.
            layout = find_layout(np.empty((1,) * len(shape), image.dtype), axis, None, ndim)
            space = tuple(n for a, n in enumerate(shape) if a != layout.channel_axis)
            layout = replace(layout, shape=space)
        else:
            layout = find_layout(image, axis, None, ndim)
        domain.check_ndim(sum(n > 1 for n in layout.volume_shape[:1]) + 2)
        if spacing is not None:
            checked_spacing(spacing, ndim if np.size(spacing) == ndim else domain.ndim)
        return layout

    def _tiled(
        self, image: Any, seeds: Any, axis: int | None, spacing: Sequence[float] | None
    ) -> TiledImage:
        layout, domain = self._layout(as_arraylike(image), axis, spacing), self._model.domain
        image, axis = _as_array(image), layout.channel_axis
        pixels = image[None] if axis is None else np.moveaxis(image, axis, 0)
        pixels = pixels[:, None] if pixels.ndim == 3 else pixels
        if isinstance(pixels, np.ndarray):
            pixels = np.ascontiguousarray(pixels)
        if len(pixels) != domain.channels:
            pixels = _readings(pixels, layout).get(domain.channels, pixels)
        if seeds is not None:
            check_same_shape("the seeds", np.shape(seeds), "the image", layout.shape)
            seeds = _as_array(seeds)[(None,) * (3 - len(layout.shape))]
        steps = None if spacing is None else tuple(map(float, spacing))[-domain.ndim :]
        return TiledImage(self._model, pixels, seeds, steps, layout.shape)


def model_of(classifier: Classifier) -> Model:
    if not isinstance(classifier, Classifier):
        raise TypeError(f"classifier must be a Classifier, not {type(classifier).__name__}.")
    return classifier._model


def fit_arrays(
    images: Sequence[Any],
    seeds: Sequence[Any],
    settings: Settings,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Classifier:
    return Classifier(learn(*examples_of(images, seeds, channel_axis, spacing), settings))


def examples_of(
    images: Sequence[Any],
    seeds: Sequence[Any],
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> tuple[list[Example], Domain]:
    if hasattr(images, "shape") or hasattr(seeds, "shape"):
        raise InputError(
            "fit takes two lists, with seeds for each image. For one image, write "
            "fit([image], [seeds])."
        )
    images, seeds = list(images), list(seeds)
    if not images or len(images) != len(seeds):
        raise InputError(
            f"There are {len(images)} images and {len(seeds)} arrays of seeds. Give at least one "
            "image, and seeds for each."
        )
    layouts, offers, strokes = [], [], []
    for number, (image, painted) in enumerate(zip(map(as_arraylike, images), seeds, strict=True)):
        try:
            layout = layout_for(image, painted, None, channel_axis, spacing)
            painted = whole_numbers(np.asarray(painted), "The seeds", SEEDS_REMEDY)
        except InputError as error:
            raise InputError(f"Image {number}: {error}") if len(images) > 1 else error from None
        layouts.append(layout)
        offers.append(_readings(channels_of(image, layout), layout))
        strokes.append(painted.reshape(layout.volume_shape))
    ndims = {2 + (layout.volume_shape[0] > 1) for layout in layouts}
    if len(ndims) > 1:
        raise InputError("Some images are planes and others volumes. A classifier is for one kind.")
    if (channels := fewest_shared(offers)) is None:
        counts = ", ".join(str(max(offer)) for offer in offers)
        raise InputError(f"The images must have the same channels, but they have {counts}.")
    ndim, axis = ndims.pop(), layouts[0].channel_axis
    steps = None if spacing is None else tuple(map(float, spacing))[-ndim:]
    axis = -1 if axis == len(layouts[0].shape) else axis
    examples = [
        Example(ClassifierImage(offer[channels], steps), painted)
        for offer, painted in zip(offers, strokes, strict=True)
    ]
    return examples, Domain(ndim, channels, steps, channel_axis=axis)


def _readings(pixels: Array, layout: Layout) -> dict[int, Any]:
    return readings(pixels, may_have_alpha=layout.channel_axis == len(layout.shape))


def _as_array(data: Any) -> Any:
    """Chunked data, such as a zarr array, as a dask array, and anything else in numpy."""
    if not hasattr(data, "chunks"):
        return np.asarray(data)
    import dask.array  # Slow to load, and only lazy images need it.

    return dask.array.asarray(data, chunks=data.chunks or "auto", name=False)
