"""The public `measure`: check plain arrays, and give them axes and a calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_egsis.engine.image.layout import as_arraylike, checked_spacing
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS, TIMES, parse_unit
from napari_egsis.measuring.ratios import add_ratios
from napari_egsis.measuring.table import object_table

if TYPE_CHECKING:
    import pandas as pd

_AXES = ("YX", "ZYX", "TYX", "TZYX")
_NO_UNIT = ("", "px", "pixel", "pixels", "voxel", "voxels", "dimensionless")


def measure(
    objects: Any,
    image: Any = None,
    *,
    spacing: Sequence[float] | None = None,
    units: str | Sequence[str | None] | None = None,
    channel_axis: int | None = None,
    channel_names: Sequence[str] | None = None,
    axes: str | None = None,
    by_plane: bool = False,
    name: str | None = None,
    classes: Mapping[int, str] | None = None,
    ratios: Mapping[str, tuple[str, str]] | None = None,
) -> "pd.DataFrame":
    """The place, size, shape and intensity of each object.

    Parameters
    ----------
    objects : array_like of int
        0 for the background, and an id for each object. It may be lazy, and larger than memory.
    image : array_like, optional
        Of the same shape, and perhaps with an axis of channels. Its stored values are measured,
        apart from NaN and infinite ones.
    spacing : sequence of float, optional
        A pixel's size along each axis of the objects. That of time may be left out.
    units : str or sequence of str, optional
        Of the spacing, such as "um": one for all of space, or one per axis. Lengths are converted
        to the unit of X.
    channel_axis : int, optional
        Where the image's channels are, if not last.
    channel_names : sequence of str, optional
        They end the names of the intensity columns, in place of numbers from 1.
    axes : {"YX", "ZYX", "TYX", "TZYX"}, optional
        Those of the objects. Three axes are a volume, unless the first has a unit of time.
    by_plane : bool, optional
        Whether the planes of a stack are independent, and not a volume.
    name : str, optional
        The image's name, for a column `image`.
    classes : mapping of int to str, optional
        The class of each object id, for a column `class`.
    ratios : mapping of str to (str, str), optional
        The name of each further column, with the columns of its numerator and its denominator. It
        is NaN where the denominator is zero.

    Returns
    -------
    table : pandas.DataFrame
        A row per object, and per `frame` or independent `plane` that it is in. The Notes list the
        columns.

    Raises
    ------
    InputError
        If the objects are not whole numbers from 0 up, or the other arguments do not fit them.
        Class labels, whose background is 1, are refused too.

    Notes
    -----
    The columns, in their order. Those that do not apply are left out.

    `image`
        The `name`.
    `frame`, `time_seconds`, `plane`
        The index in time, that time if its step and unit are known, and the index of an
        independent plane. Indices count from 0.
    `id`, `class`
        The object's label, and its entry in `classes`.
    `unit`
        Of all lengths, areas and volumes: a name such as "micrometer", "pixel" without a
        spacing, or "unknown" for a spacing without a unit.
    `centroid_z`, `centroid_y`, `centroid_x`
        The mean place of its pixels' centres.
    `area`, `perimeter`, or `volume`, `surface`
        The outline is Crofton's estimate, and includes that of holes.
    `equivalent_diameter`
        Of the disc or ball of its size.
    `axis_major_length`, `axis_middle_length`, `axis_minor_length`
        Of the ellipse or ellipsoid with its second moments, as in `skimage.measure.regionprops`.
    `eccentricity`
        In 2D: from 0 for a disc to 1 for a line.
    `circularity` or `sphericity`
        4π area / perimeter², or the surface of the ball of its volume over its own. At most 1.
    `solidity`
        Its size over that of its convex hull, as in `skimage.measure.regionprops`.
    `feret_diameter_max`, `feret_diameter_min`
        The largest and the smallest gap of a caliper that is turned around it.
    `skeleton_length`, `width`
        The length of its centre line from tip to tip, with all branches, and its mean width or
        diameter across that line. A compact object is measured along its major axis.
    `neighbor_distance`
        From its centroid to the nearest other one in its plane or volume. NaN if it is alone.
    `touches_border`
        Whether it reaches the edge of its plane or volume.
    `intensity_mean`, `intensity_std`, `intensity_min`, `intensity_max`, `intensity_total`
        For each channel, as in `intensity_mean_DAPI`. A lone channel without a name adds no
        ending. The standard deviation is that of the population.
    `intensity_median`, `intensity_background`
        The background is the median of the pixels within 8 pixels of the object (5 in a volume)
        that are over 2 pixels from every object. Among crowded objects the search widens, and
        where it finds no background the value is NaN.
    `intensity_corrected_mean`, `intensity_corrected_total`
        The mean and the total after that background is subtracted from each pixel.
    `pixels`, `bbox_start_y`, `bbox_stop_y` and so on
        Its count of pixels, and its bounding box in pixels, as a slice would have it.

    An object whose bounding box has over 2²⁵ pixels has NaN for its solidity, Feret diameters,
    median and background and, unless it is thin, for its skeleton.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> objects = np.zeros((20, 20), int)
    >>> objects[:4, :4], objects[10:15, 10:16] = 1, 7
    >>> table = egsis.measure(objects, 10.0 * objects, spacing=(0.5, 0.5), units="um")
    >>> table[["id", "unit", "area", "touches_border", "intensity_mean"]]
       id        unit  area  touches_border  intensity_mean
    0   1  micrometer   4.0            True            10.0
    1   7  micrometer   7.5           False            70.0
    >>> ratios = {"aspect": ("feret_diameter_max", "feret_diameter_min")}
    >>> egsis.measure(objects, ratios=ratios)["aspect"].round(2).tolist()
    [1.25, 1.44]
    """
    objects = as_arraylike(objects)
    source = source_of(objects, image, spacing, units, channel_axis, channel_names, axes)
    refuse_classes(objects, "the objects")
    ndim = 2 if by_plane else 3
    table = object_table(
        objects, source, name=name, class_names=classes, ndim=ndim, intensities=image is not None
    )
    add_ratios(table, {} if ratios is None else ratios)
    return table


def source_of(
    objects: Any,
    image: Any,
    spacing: Sequence[float] | None,
    units: str | Sequence[str | None] | None,
    channel_axis: int | None,
    channel_names: Sequence[str] | None,
    axes: str | None,
) -> Source:
    """The image with the axes and the calibration that `measure` is given, or else the objects."""
    space = _axes(tuple(objects.shape), axes, spacing, units)
    if image is None:
        if channel_axis is not None or channel_names is not None:
            raise InputError("There are channels, but no image. Give that too.")
        return replace(Source.of(objects), geometry=Geometry(space))
    source = _image(as_arraylike(image), tuple(objects.shape), space, channel_axis)
    return replace(source, channel_names=_names(channel_names, source.length("C")))


def _axes(shape: tuple[int, ...], axes: str | None, spacing: Any, units: Any) -> tuple[Axis, ...]:
    if not 2 <= len(shape) <= 4 or 0 in shape:
        raise InputError(
            f"Objects of shape {shape} cannot be measured: they need two or three non-empty axes "
            "of space, and at most one of time before those."
        )
    several = np.iterable(units) and not isinstance(units, str)
    each = [_unit(one) for one in units] if several else None
    timed = each and len(each) == len(shape) == 3 and each[0][1] in TIMES
    names = str(axes).upper() if axes else "TYX" if timed else "TZYX"[-len(shape) :]
    if names not in _AXES or len(names) != len(shape):
        fitting = " or ".join(one for one in _AXES if len(one) == len(shape))
        raise InputError(f"The axes of objects of shape {shape} must be {fitting}, not {axes!r}.")
    ndim = len(names.removeprefix("T"))
    count = ndim if spacing is None or np.size(spacing) != len(names) else len(names)
    steps = [None] * (len(names) - count) + list(checked_spacing(spacing, count))
    each = [_unit(units)] * ndim if each is None else each
    if len(each) not in (ndim, len(names)):
        raise InputError(f"units must be one unit, or one for each axis of {names}, not {units}.")
    lengths = {unit for _, unit in each[-ndim:]}
    if not (lengths <= set(LENGTHS) or lengths == {None}) or any(
        unit in LENGTHS for _, unit in each[:-ndim]
    ):
        raise InputError(
            f"The units {units} do not fit the axes {names}. Give a unit of length for every axis "
            "of space or for none, and one of time only for T."
        )
    each = [(1.0, None)] * (len(names) - len(each)) + each
    return tuple(
        Axis(name, step and step * factor, unit)
        for name, step, (factor, unit) in zip(names, steps, each, strict=True)
    )


def _unit(given: Any) -> tuple[float, str | None]:
    """Parse a unit's name, or a layer's pint unit, into a factor and a known unit."""
    if given is None or (text := str(given).strip()).lower() in _NO_UNIT:
        return 1.0, None
    factor, unit = parse_unit(text)
    if unit is None:
        raise InputError(f"{text!r} is no known unit. Give one such as 'um', 'nm' or 's'.")
    return factor, unit


def _image(
    image: Any, shape: tuple[int, ...], space: tuple[Axis, ...], channel_axis: int | None
) -> Source:
    own, axes = list(image.shape), list(space)
    if channel_axis is None and tuple(own[:-1]) == shape:
        channel_axis = -1
    if channel_axis is not None:
        if not -len(own) <= channel_axis < len(own) or not own[channel_axis]:
            raise InputError(
                f"channel_axis {channel_axis} is not an axis of an image of shape {image.shape}."
            )
        axes.insert(channel_axis % len(own), Axis("C"))
        del own[channel_axis]
    check_same_shape("the objects", shape, "the image", tuple(own))
    return replace(Source.of(image), geometry=Geometry(tuple(axes)))


def _names(given: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if given is None:
        return ()
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if not (len(set(names)) == len(names) == count and all(names)):
        raise InputError(
            f"channel_names must be {count} different name{'s' * (count > 1)}, one per channel, "
            f"not {given}."
        )
    return names
