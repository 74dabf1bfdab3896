"""The public entries: check and normalise, then hand over to the prepared image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.classifier import Classifier, examples_of, fit_arrays
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.layout import Layout, as_arraylike, find_layout, layout_for
from napari_egsis.engine.instances.finding import Fit
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.tracking import arrays as tracking
from napari_egsis.settings import Settings


class Segmenter:
    """An image prepared once, for seeds that change.

    Parameters
    ----------
    image : array_like
        A plane or a volume, with at most one axis of channels. It is never modified.
    settings : Settings, optional
        By default, ``Settings()``.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Raises
    ------
    InputError
        If the image or its axes cannot be used.

    Notes
    -----
    Without `channel_axis` or `spacing`, a last axis of up to four is taken for channels. If the
    seeds then show otherwise, the image is prepared again.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
    >>> segmenter = egsis.Segmenter(image)
    >>> first = segmenter.segment(seeds)
    >>> seeds[58:62, 8:56] = 3  # A further stroke, of a new class.
    >>> second = segmenter.segment(seeds)
    >>> np.unique(first).tolist(), np.unique(second).tolist()
    ([1, 2], [1, 2, 3])
    """

    def __init__(
        self,
        image: Any,
        *,
        settings: Settings | None = None,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> None:
        self._image, self._axes = as_arraylike(image), (channel_axis, spacing)
        layout = find_layout(self._image, *self._axes, ndim=None)
        self._prepared = _prepared(self._image, layout, _checked(settings))

    def segment(self, seeds: Any) -> Array:
        """The class of every pixel, as a fresh `segment` would give it.

        Parameters
        ----------
        seeds : array_like of int
            0 where unlabelled, and any positive integers for at least two classes. By convention
            1 is background. It has the image's shape, without the channels. With a `prior` in
            the settings, one click on the object will do: a small round dab of 2.

        Returns
        -------
        labels : ndarray of int
            Of the seeds' shape. Every pixel has one of their ids.

        Raises
        ------
        InputError
            If the seeds do not fit the image, or have too few classes.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> image = np.zeros((64, 64))
        >>> image[16:48, 16:48] = 1  # A bright square.
        >>> seeds = np.zeros(image.shape, np.uint8)
        >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
        >>> egsis.Segmenter(image).segment(seeds)[32, 4::8].tolist()
        [1, 1, 2, 2, 2, 2, 1, 1]
        """
        return self._solve(seeds, None).labels

    def segment_box(self, box: Any, *, seeds: Any = None) -> Array:
        """The object inside `box`, as a fresh `segment_box` would give it.

        Parameters
        ----------
        box : array_like
            A mask of the image's pixels, nonzero inside a rectangle or any other loop, or only
            on its closed outline.
        seeds : array_like of int, optional
            Corrections. The object then takes their id.

        Returns
        -------
        labels : ndarray of int
            Of the box's shape: 2 for the object, and 1 for all else.

        Raises
        ------
        InputError
            If the box or the seeds cannot be used, or the method is the thesis's.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> image = np.zeros((64, 64))
        >>> image[16:48, 16:48] = 1  # A bright square.
        >>> box = np.zeros(image.shape, bool)
        >>> box[10:54, 10:54] = True
        >>> egsis.Segmenter(image).segment_box(box)[32, 4::8].tolist()
        [1, 1, 2, 2, 2, 2, 1, 1]
        """
        return self._solve(seeds, box).labels

    def probabilities(self, seeds: Any) -> Array:
        """Each class's probability at every pixel.

        They rank the classes and agree with the labels, but are not calibrated.

        Parameters
        ----------
        seeds : array_like of int
            0 where unlabelled, and any positive integers for at least two classes. By convention
            1 is background. It has the image's shape, without the channels. With a `prior` in
            the settings, one click on the object will do: a small round dab of 2.

        Returns
        -------
        probabilities : ndarray of float32
            With a leading entry per id, in ascending order. They sum to 1 at each pixel.

        Raises
        ------
        InputError
            If the seeds cannot be used, or the array would be past the size limit.

        Examples
        --------
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> image = np.zeros((64, 64))
        >>> image[16:48, 16:48] = 1  # A bright square.
        >>> seeds = np.zeros(image.shape, np.uint8)
        >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
        >>> probabilities = egsis.Segmenter(image).probabilities(seeds)
        >>> probabilities.shape
        (2, 64, 64)
        >>> bool(probabilities[1, 40, 32] > 0.5)  # Class 2, inside the square.
        True
        """
        return self._solve(seeds, None).probabilities()

    def _solve(self, seeds: Any, box: Any) -> Solution | PropagatedSolution:
        prepared = self._prepared
        layout = layout_for(self._image, seeds, box, *self._axes)
        if layout != prepared.layout:
            prepared = self._prepared = _prepared(self._image, layout, prepared.settings)
        return prepared.solve(seeds, box)


def segment(
    image: Any,
    seeds: Any,
    *,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Spread the classes of `seeds` over `image`.

    The same input gives the same result. Except under the thesis method [1]_ [2]_, each seed keeps
    its label. With ``Settings(prior="sam2")``, a small round dab is a click for Segment Anything,
    and one such click is enough, with no background stroke. In a volume, objects that are marked
    on a few slices are followed through the others until they end.

    Parameters
    ----------
    image : array_like
        A plane or a volume, with at most one axis of channels. It is never modified.
    seeds : array_like of int
        0 where unlabelled, and any positive integers for at least two classes. By convention
        1 is background. It has the image's shape, without the channels. With a `prior`, one
        class above 1 will do, and all else becomes 1.
    settings : Settings, optional
        By default, ``Settings()``.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    labels : ndarray of int
        Of the seeds' shape. Every pixel has one of their ids.

    Raises
    ------
    InputError
        If the image, the seeds or the axes cannot be used. The text names the cause.
    TypeError
        If `settings` is not a `Settings`.

    References
    ----------
    .. [1] Manoel Vilela Machado Neto's thesis on EGSIS, GitHub ``ryukinix/tcc``.
    .. [2] Verri, Urio and Zhao, "Network Unfolding Map by Vertex-Edge Dynamics Modeling",
       2018.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
    >>> labels = egsis.segment(image, seeds)
    >>> labels[32, 4::8].tolist()
    [1, 1, 2, 2, 2, 2, 1, 1]
    """
    return _once(image, seeds, None, settings, channel_axis, spacing)


def segment_box(
    image: Any,
    box: Any,
    *,
    seeds: Any = None,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Find the object inside `box`. In its plane, all outside it is background.

    ``Settings(prior="sam2")`` adds Segment Anything's view of what the box holds.
    A box on one slice of a volume starts an object that is followed through the other slices.

    Parameters
    ----------
    image : array_like
        A plane or a volume, with at most one axis of channels. It is never modified.
    box : array_like
        A mask of the image's pixels, nonzero inside a rectangle or any other loop, or only on its
        closed outline.
    seeds : array_like of int, optional
        Corrections. The object then takes their id.
    settings : Settings, optional
        By default, ``Settings()``.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    labels : ndarray of int
        Of the box's shape: 2 for the object, and 1 for all else.

    Raises
    ------
    InputError
        If the image or the box cannot be used, or the method is the thesis's.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> box = np.zeros(image.shape, bool)
    >>> box[10:54, 10:54] = True
    >>> egsis.segment_box(image, box)[32, 4::8].tolist()
    [1, 1, 2, 2, 2, 2, 1, 1]
    """
    return _once(image, seeds, box, settings, channel_axis, spacing)


def segment_objects(
    image: Any,
    seeds: Any,
    *,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Find every object like the painted ones, and part those that touch.

    Two separate dabs are two objects, and one stroke across two pieces joins them.

    Parameters
    ----------
    image : array_like
        A plane or a volume, with at most one axis of channels. It is never modified.
    seeds : array_like of int
        0 where unlabelled, 1 on some background, and 2 in the middle of about five objects. Higher
        ids mark objects of other looks, or each dab may have its own. The lowest id is always the
        background, and is refused if it is just another dab. It has the image's shape, without the
        channels.
    settings : Settings, optional
        `channels`, `parting` and `min_size` count, and `features="dinov2"` adds the network
        `model`.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    objects : ndarray of uint32
        Of the seeds' shape: 0 for the background, and ids from 1 without gaps.

    Raises
    ------
    InputError
        If the image, the seeds or the axes cannot be used, or the method is the thesis's.
    TypeError
        If `settings` is not a `Settings`.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> y, x = np.mgrid[:64, :96]
    >>> image = sum(np.hypot(y - 32, x - middle) < 10 for middle in (16, 50, 69)).clip(0, 1)
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[29:35, 13:19], seeds[2:6, 8:88] = 2, 1
    >>> int(egsis.segment_objects(image, seeds).max())  # The last two disks touch.
    3
    """
    (example,), domain = examples_of([image], [seeds], channel_axis, spacing)
    found = Fit.to_dabs([example], domain, _checked(settings))
    return (
        found.detect_all(example.image, example.seeds)
        .sorted_by_class()
        .labels.reshape(np.shape(seeds))
    )


def fit(
    images: Sequence[Any],
    seeds: Sequence[Any],
    *,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Classifier:
    """Learn from strokes on some images what to find in others of the same experiment.

    Parameters
    ----------
    images : list of array_like
        Planes or volumes, with the same channels. They are never modified.
    seeds : list of array_like of int
        For each image: 0 where unlabelled, and positive integers for classes. Together they need
        two classes. The lowest id is the background.
    settings : Settings, optional
        `features="dinov2"` adds the network `model`, and `refine=False` leaves out the cut. Objects
        are sought in the `channels`, and `parting` and `min_size` are kept for them. The other
        settings are for `segment`.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    classifier : Classifier

    Raises
    ------
    InputError
        If the images, the seeds or the axes cannot be used, or the method is the thesis's.
    TypeError
        If `settings` is not a `Settings`.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
    >>> classifier = egsis.fit([image], [seeds])
    >>> classifier.predict(np.roll(image, -8, axis=1))[32, 4::8].tolist()
    [1, 2, 2, 2, 2, 1, 1, 1]
    """
    return fit_arrays(images, seeds, _checked(settings), channel_axis, spacing)


def track(
    film: Any,
    seeds: Any = None,
    *,
    box: Any = None,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Outline the marked objects, and follow them through a time series with their ids.

    They are followed forwards and backwards. One that vanishes or leaves the field ends. Marks on
    a further frame correct the result there, and spread from it.

    Parameters
    ----------
    film : array_like
        Frames along the first axis: planes or volumes, with at most one axis of channels. It may
        be lazy, and is never modified.
    seeds : dict of int to array_like, or array_like of int, optional
        The strokes of some frames by their index, as `segment` takes them, or one array for all
        frames. Paint 1 on the background, and in each object 2 or an id of its own.
    box : dict of int to array_like, or array_like, optional
        Likewise, masks as `segment_box` takes them.
    settings : Settings, optional
        By default, ``Settings()``. With ``prior="sam2"``, a dab in one object is enough.
    channel_axis : int, optional
        Where the time-lapse's channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    objects : ndarray of unsigned int
        Of the time-lapse's shape, without the channels: 0 for the background, and an id per object.
        That is the painted id. If several objects share one, the others get ids above all painted.
        A lost object that is marked again near its way, within ten frames, keeps its id.

    Raises
    ------
    InputError
        If the image, the marks or the axes cannot be used, the image is past the size limit,
        or the method is the thesis's.
    TypeError
        If `settings` is not a `Settings`.

    See Also
    --------
    link_objects : For all the objects that were found in each frame, also new ones.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> t, y, x = np.mgrid[:6, :48, :96]
    >>> film = np.hypot(y - 24, x - 20 - 8 * t) < 9  # A disc that moves to the right.
    >>> strokes = np.zeros(film.shape[1:], np.uint8)
    >>> strokes[21:27, 17:23], strokes[2:5, 8:88] = 2, 1
    >>> objects = egsis.track(film, {0: strokes})
    >>> table = egsis.measure(objects, axes="TYX")
    >>> table["id"].tolist(), table["centroid_x"].round().tolist()
    ([2, 2, 2, 2, 2, 2], [20.0, 28.0, 36.0, 44.0, 52.0, 60.0])
    """
    film, settings = as_arraylike(film), _checked(settings)
    return tracking.track(film, seeds, box, settings, channel_axis, spacing)


def link_objects(objects: Any, *, spacing: Sequence[float] | None = None) -> Array:
    """Give the objects of a time series ids that last from frame to frame.

    An object may be missed for two frames. Where known objects meet in one blob, that is split
    between them. A new object gets a new id, and no id is given twice.

    Parameters
    ----------
    objects : array_like of int
        Frames along the first axis, which are planes or volumes: 0 for the background, and any
        id for each object. What ids other frames have does not count. In a binary mask, each
        connected piece is an object.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    objects : ndarray of uint32
        The same pixels, with ids from 1 without gaps.

    Raises
    ------
    InputError
        If the objects are not whole numbers from 0 up, are class labels or past the size limit,
        or if their axes cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> found = np.zeros((2, 20, 60), int)
    >>> found[0, 5:15, 5:15], found[0, 5:15, 35:45] = 1, 2
    >>> found[1, 5:15, 9:19], found[1, 5:15, 39:49] = 8, 3
    >>> egsis.link_objects(found)[:, 10, [12, 42]].tolist()
    [[1, 2], [1, 2]]
    """
    return tracking.link(as_arraylike(objects), spacing)


def _once(
    image: Any,
    seeds: Any,
    box: Any,
    settings: Settings | None,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Array:
    image = as_arraylike(image)
    layout = layout_for(image, seeds, box, channel_axis, spacing)
    return _prepared(image, layout, _checked(settings)).solve(seeds, box).labels


def _prepared(image: Any, layout: Layout, settings: Settings) -> Prepared:
    return Prepared(with_channels(image, layout.channel_axis, settings.channels), layout, settings)


def _checked(settings: Settings | None) -> Settings:
    if settings is not None and not isinstance(settings, Settings):
        raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
    return settings or Settings()
