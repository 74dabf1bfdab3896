"""The public entries: check and normalise, then hand over to the prepared image."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.classifier import Classifier, examples_of, fit_arrays, model_of
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.layout import Layout, as_arraylike, find_layout, layout_for
from napari_egsis.engine.instances.finding import Fit
from napari_egsis.engine.lineage.arrays import link
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.propagation.uncertainty import request_for_correction
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.tracking import arrays as tracking
from napari_egsis.engine.training.arrays import labelled_arrays
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.settings import Settings


class Segmenter:
    """Prepare an image once, so that it can be segmented quickly after each new stroke.

    Parameters
    ----------
    image : array_like
        A 2D or 3D image, with at most one channel axis. It is never modified.
    settings : Settings, optional
        The default is ``Settings()``.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Raises
    ------
    InputError
        If the image or its axes cannot be used.

    Notes
    -----
    Without `channel_axis` or `spacing`, a last axis of length four or less is read as channels. If
    the shape of the seeds later shows that this was wrong, the image is prepared again.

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
        """Give every pixel a class. The result equals that of the function `segment`.

        Parameters
        ----------
        seeds : array_like of int
            An array with the shape of the image, without the channel axis. 0 means unlabelled, and
            positive integers mark at least two classes. By convention, 1 is the background. With
            ``prior="sam2"``, one small round dab of 2 on the object is enough.

        Returns
        -------
        labels : ndarray of int
            The class id of each pixel, in an array with the shape of the seeds.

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
        return _labels_of(self._solve(seeds, None), 3)

    def segment_box(self, box: Any, *, seeds: Any = None) -> Array:
        """Segment the object inside `box`. The result equals that of the function `segment_box`.

        Parameters
        ----------
        box : array_like
            A mask with the shape of the image, without the channel axis. It is nonzero inside a
            rectangle or any other shape around the object, or only on that shape's closed outline.
        seeds : array_like of int, optional
            Strokes that correct the result. The object gets the class id that is painted on it.

        Returns
        -------
        labels : ndarray of int
            An array with the shape of `box`, in which the object is 2 and the background is 1.

        Raises
        ------
        InputError
            If the box or the seeds cannot be used, or if the settings choose the thesis method.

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
        return _labels_of(self._solve(seeds, box), 3)

    def probabilities(self, seeds: Any) -> Array:
        """Compute a probability map for each class.

        The most probable class of a pixel is its label. The probabilities are not calibrated, so
        use them only to rank classes and pixels.

        Parameters
        ----------
        seeds : array_like of int
            An array with the shape of the image, without the channel axis. 0 means unlabelled, and
            positive integers mark at least two classes. By convention, 1 is the background. With
            ``prior="sam2"``, one small round dab of 2 on the object is enough.

        Returns
        -------
        probabilities : ndarray of float32
            The first axis has one map for each class id, in ascending order. The maps sum to 1 at
            each pixel.

        Raises
        ------
        InputError
            If the seeds cannot be used, or if the result would exceed the size limit.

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
    """Segment an image from a few labelled pixels, which are called seeds.

    The same input always gives the same result. Each seed keeps its label, except in the thesis
    method. With ``Settings(prior="sam2")``, a small round dab counts as a click for Segment
    Anything, and no background stroke is needed. In a volume, objects that are marked on a few
    slices are followed through the other slices until they end.

    Parameters
    ----------
    image : array_like
        A 2D or 3D image, with at most one channel axis. It is never modified.
    seeds : array_like of int
        An array with the shape of the image, without the channel axis. 0 means unlabelled, and
        positive integers mark at least two classes. By convention, 1 is the background. With
        ``prior="sam2"``, one class above 1 is enough, and the rest of the image becomes 1.
    settings : Settings, optional
        The default is ``Settings()``.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    labels : ndarray of int
        The class id of each pixel, in an array with the shape of the seeds.

    Raises
    ------
    InputError
        If the image, the seeds or the axes cannot be used. The message names the cause.
    TypeError
        If `settings` is not a `Settings`.

    Warns
    -----
    UserWarning
        If it is uncertain where an object ends in a volume. The message names the slices to mark.

    References
    ----------
    - Manoel Vilela Machado Neto's thesis on EGSIS, GitHub ``ryukinix/tcc``.
    - Verri, Urio and Zhao, "Network Unfolding Map by Vertex-Edge Dynamics Modeling", 2018.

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
    """Segment the object inside a box.

    Everything outside the box is background. If the box is on one slice of a volume, this applies
    only to that slice, and the object is followed through the other slices. With
    ``Settings(prior="sam2")``, Segment Anything helps to find the object.

    Parameters
    ----------
    image : array_like
        A 2D or 3D image, with at most one channel axis. It is never modified.
    box : array_like
        A mask with the shape of the image, without the channel axis. It is nonzero inside a
        rectangle or any other shape around the object, or only on that shape's closed outline.
    seeds : array_like of int, optional
        Strokes that correct the result. The object gets the class id that is painted on it.
    settings : Settings, optional
        The default is ``Settings()``.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    labels : ndarray of int
        An array with the shape of `box`, in which the object is 2 and the background is 1.

    Raises
    ------
    InputError
        If the image or the box cannot be used, or if the settings choose the thesis method.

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
    """Find all objects that look like the painted ones, and split touching objects.

    Two separate dabs are two objects, and one stroke across two pieces joins them.

    Parameters
    ----------
    image : array_like
        A 2D or 3D image, with at most one channel axis. It is never modified.
    seeds : array_like of int
        An array with the shape of the image, without the channel axis. 0 means unlabelled. Paint 1
        on some background, and 2 in the middle of about five objects. Use higher ids for objects
        that look different, or give each dab its own id. The lowest id is always the background. If
        that id is not 1, or if each dab has its own id, the seeds are refused unless they have a
        stroke on the background.
    settings : Settings, optional
        `channels` chooses the channels to segment, `parting` controls the splitting, and `min_size`
        is the minimum size. ``features="dinov2"`` adds the network that `model` names.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    objects : ndarray of uint32
        An array with the shape of the seeds. The background is 0, and the objects are numbered from
        1 without gaps.

    Raises
    ------
    InputError
        If the image, the seeds or the axes cannot be used, or the settings choose the thesis
        method.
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
    """Train a classifier on painted images, to segment other images of the same experiment.

    Parameters
    ----------
    images : list of array_like
        2D or 3D images that all have the same channels. They are never modified.
    seeds : list of array_like of int
        One array for each image, in which 0 means unlabelled and positive integers are classes.
        Together, the arrays need at least two classes. The lowest id is the background.
    settings : Settings, optional
        ``features="dinov2"`` adds the network that `model` names, and ``refine=False`` turns off
        the smoothing of outlines. `channels` chooses the channels in which objects are found.
        `parting` and `min_size` are stored for `Classifier.predict_objects`. The other settings
        have no effect on a classifier.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    classifier : Classifier

    Raises
    ------
    InputError
        If the images, the seeds or the axes cannot be used, or the settings choose the thesis
        method.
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


def train(
    images: Sequence[Any],
    objects: Sequence[Any] | None = None,
    seeds: Sequence[Any] | None = None,
    *,
    start: Classifier | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Classifier:
    """Train a small neural network on outlined objects or on pixel classes, in about a minute.

    Training needs PyTorch, from the 'deep' extra. The classifier that it gives does not.

    Parameters
    ----------
    images : list of array_like
        2D or 3D images that all have the same channels. They are never modified.
    objects : list of array_like of int, optional
        For each image, an id for each object whose whole outline is known. Without seeds, the image
        is labelled completely, and 0 is the background. With seeds, 0 says nothing.
    seeds : list of array_like of int, optional
        For each image, class ids with 0 for unlabelled. Beside objects, 1 marks the background, and
        higher ids mark objects and their classes. Seeds alone are strokes or whole masks of pixel
        classes. An image's entry may be None in one of the two lists.
    start : Classifier, optional
        An earlier result of `train` to go on from, which takes only 450 steps. If the
        classes, the channels or the size of the objects have changed, training starts afresh.
    steps : int, optional
        The number of training steps, in place of the usual 600 to 2,400.
    seed : int, optional
        The seed of the random crops. On one computer, the same input and seed give the same model.
    settings : Settings, optional
        `channels` chooses the channels in which objects are found. `parting` and `min_size` are
        stored for `Classifier.predict_objects`. The other settings have no effect.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    classifier : Classifier
        Its `validation` estimates its accuracy, from examples that were held out.

    Raises
    ------
    InputError
        If the arrays cannot be used, there are too few examples, or PyTorch is not installed. The
        message says what to add.

    Warns
    -----
    UserWarning
        If the network gets most of the held-out examples wrong.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> y, x = np.mgrid[:64, :128]
    >>> objects = sum(n * (np.hypot(y - 32, x - 25 * n) < 10) for n in (1, 2, 3, 4))
    >>> image = (objects > 0) + np.random.default_rng(0).normal(0, 0.1, objects.shape)
    >>> classifier = egsis.train([image], [objects], steps=20)  # Leave steps out for real images.
    >>> int(classifier.predict_objects(image[::-1]).max())
    4
    """
    plan = Plan(None if start is None else model_of(start), steps, seed)
    labelled, domain = labelled_arrays(images, objects, seeds, channel_axis, spacing)
    *_, model = rounds(labelled, domain, _checked(settings), plan)
    if model.trained and (found := model.trained.validation) and found.is_poor:
        warnings.warn(
            f"The network scores only {found.score:.2f} on the held-out examples. Give it more. If "
            "some objects are unlabelled, give seeds too, or those are learned as background.",
            stacklevel=2,
        )
    return Classifier(model)


def track(
    film: Any,
    seeds: Any = None,
    *,
    box: Any = None,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Outline the marked objects, and track them through a time-lapse.

    The objects are tracked forwards and backwards in time. A track ends when its object disappears
    or leaves the field. Marks on another frame correct the result on that frame and on the frames
    around it.

    At a cell division, the mother's track ends, and both daughters are tracked under new ids.
    Before the birth of a marked cell, her mother is tracked under another id, but not her sister.

    Parameters
    ----------
    film : array_like
        The time-lapse, with time as its first axis. Each frame is 2D or 3D, with at most one
        channel axis. It may be a lazy array, and is never modified.
    seeds : dict of int to array_like, or array_like of int, optional
        A dictionary from a frame's index to its seeds, or one array with the seeds of all frames.
        Paint 1 on the background. Paint 2 in every object, or give each object its own id.
    box : dict of int to array_like, or array_like, optional
        A dictionary from a frame's index to a mask as in `segment_box`, or one array with the masks
        of all frames.
    settings : Settings, optional
        The default is ``Settings()``. With ``prior="sam2"``, a dab in one object is enough. With
        ``reach="image"``, similar objects are tracked too, and get ids above all painted ids.
    channel_axis : int, optional
        The channel axis of the whole time-lapse, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    objects : ndarray of unsigned int
        An array with the shape of the time-lapse, without the channel axis. The background is 0,
        and each object has the id that it was painted with. If several objects were painted with
        one id, one keeps it and the others get ids above all painted ids. A lost object keeps its
        id if it is marked again near its path within ten frames. Mothers and daughters that were
        not painted get ids above all painted ids.

    Raises
    ------
    InputError
        If the image, the marks or the axes cannot be used, the image exceeds the size limit, or the
        settings choose the thesis method.
    TypeError
        If `settings` is not a `Settings`.

    See Also
    --------
    link_objects : Track objects that were already found in every frame, including new ones.
    link_lineage : Make a table of the tracks, with each one's mother.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> t, y, x = np.mgrid[:6, :48, :96]
    >>> movie = np.hypot(y - 24, x - 20 - 8 * t) < 9  # A disc that moves to the right.
    >>> strokes = np.zeros(movie.shape[1:], np.uint8)
    >>> strokes[21:27, 17:23], strokes[2:5, 8:88] = 2, 1
    >>> objects = egsis.track(movie, {0: strokes})
    >>> table = egsis.measure(objects, axes="TYX")
    >>> table["id"].tolist(), table["centroid_x"].round().tolist()
    ([2, 2, 2, 2, 2, 2], [20.0, 28.0, 36.0, 44.0, 52.0, 60.0])
    """
    film, settings = as_arraylike(film), _checked(settings)
    return tracking.track(film, seeds, box, settings, channel_axis, spacing)


def link_objects(objects: Any, *, spacing: Sequence[float] | None = None) -> Array:
    """Link the objects of a time-lapse into tracks, so that each keeps its id in all frames.

    A track continues if its object is missing for up to two frames, or six if the masks often miss
    objects. At a division, the mother's track ends and each daughter gets a new id. If tracked
    objects merge into one blob, the blob is split between them. No pixel is added or dropped, and
    no id is used twice.

    Parameters
    ----------
    objects : array_like of int
        2D or 3D label images, with time as the first axis. The background is 0, and each object has
        its own id within its frame. The ids need not agree between frames. In a binary mask, each
        connected piece is an object.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    objects : ndarray of uint32
        The same objects, with their tracks numbered from 1 without gaps.

    Raises
    ------
    InputError
        If the array holds negative or fractional values, holds class labels, exceeds the size
        limit, or has axes that cannot be used.

    See Also
    --------
    link_lineage : Get each track's mother and measurements too, and mend faulty masks.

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
    return link(as_arraylike(objects), spacing)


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
    return _labels_of(_prepared(image, layout, _checked(settings), lazy=True).solve(seeds, box), 4)


def _labels_of(solution: Solution | PropagatedSolution, stacklevel: int) -> Array:
    if isinstance(solution, PropagatedSolution) and (
        said := request_for_correction(solution.slice_uncertainty)
    ):
        warnings.warn(said, stacklevel=stacklevel)
    return solution.labels


def _prepared(image: Any, layout: Layout, settings: Settings, *, lazy: bool = False) -> Prepared:
    image = with_channels(image, layout.channel_axis, settings.channels)
    return Prepared(image, layout, settings, lazy=lazy)


def _checked(settings: Settings | None) -> Settings:
    if settings is not None and not isinstance(settings, Settings):
        raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
    return settings or Settings()
