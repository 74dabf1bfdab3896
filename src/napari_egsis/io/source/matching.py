"""Align seeds, ground truth or a result with their image, ignoring axes of length one."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.source.geometry import FEW_CHANNELS, SPACE, UNNAMED, Axis
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.orientation import OrientationError, lined_up
from napari_egsis.io.source.overrides import with_channels_at


def with_axes_from_labels(image: Source, labels: Source | None) -> Source:
    """Name the axes that the image's file leaves unknown, using the shape and axes of labels."""
    settled = image.length("C") > 1 and image.geometry["C"].stated
    if labels is None:
        if settled or image.length("C") <= FEW_CHANNELS:
            return image
        return replace(image, geometry=image.geometry.with_channels_at(None, image.shape))
    theirs = labels.squeezed("")
    long = [i for i, n in enumerate(image.shape) if n > 1]
    if theirs.shape != image.squeezed("").shape or labels.shape == image.shape[:-1]:
        image = image if settled else _with_channel_axis_from(image, labels, long)
        long = [i for i in long if i != image.channel_axis]
    if theirs.shape != tuple(image.shape[i] for i in long):
        return image
    axes = list(image.geometry.axes)
    for i, other in zip(long, theirs.geometry.axes, strict=True):
        taken = "YX" + "".join(axis.name for axis in axes if axis.stated)
        if axes[i].stated:
            continue
        if other.stated and other.name not in taken:
            axes[i] = axes[i].renamed(other.name, stated=True)
        elif axes[i].name != "C" or image.shape[i] > 2 or i == long[-1]:  # Two are channels.
            axes[i] = replace(axes[i], name=UNNAMED)
    return replace(image, geometry=image.geometry.with_axes(axes).assumed(image.shape))


def _with_channel_axis_from(image: Source, labels: Source, long: list[int]) -> Source:
    """Make an axis of the image its channel axis if the labels lack just that axis."""
    last = len(image.shape) - 1
    known = [labels.record.get("channel_axis"), image.channel_axis, *long[-1:]]
    known += [last] * (not image.geometry.axes[last].stated)
    unnamed = [i for i in long if not image.geometry.axes[i].stated]
    for place in known + [i for i in unnamed if image.shape[i] <= FEW_CHANNELS]:
        rest = tuple(image.shape[i] for i in long if i != place)
        exact = labels.shape == tuple(n for i, n in enumerate(image.shape) if i != place)
        alike = place in long and len(rest) > 1 and labels.squeezed("").shape == rest
        if place is not None and (alike or (exact and place <= last)):
            found = with_channels_at(image, place)
            axes = list(found.geometry.axes)
            axes[place] = Axis("C", stated=place in known)
            return replace(found, geometry=found.geometry.with_axes(axes))
    return image


def with_dock_choices(image: Source, seeds: Source) -> Source:
    """Apply the dock's choices that were saved with the seeds: frames as Z, or a pixel size."""
    if seeds.record.get("role") != "seeds":
        return image
    geometry, theirs = image.geometry, seeds.squeezed()
    if seeds.record.get("stack") == "volume" and theirs.names == "TYX" and "Z" not in image.names:
        axes = (Axis("Z") if axis.name == "T" else axis for axis in geometry.axes)
        return replace(image, geometry=geometry.with_axes(axes))
    if not theirs.geometry.calibrated or "region" in seeds.record or len(image.levels) > 1:
        return image
    if not geometry.calibrated:
        axes = (replace(theirs.geometry[a.name], stated=a.stated) for a in geometry.axes)
        return replace(image, geometry=geometry.with_axes(axes))
    ours, other = (
        [one.uniform(geometry.unit)[name].step or 1 for name in theirs.names if name in SPACE]
        for one in (geometry, theirs.geometry)
    )
    if np.allclose(ours, other, atol=0):
        return image
    note = (
        f"The seeds were painted at a pixel size of {theirs.geometry.pixel_size()}, but the "
        "image's own is used. If that is wrong, give --spacing."
    )
    return replace(image, assumptions=(*image.assumptions, note))


def region_of_labels(image: Source, labels: Source) -> Source:
    """The part of the image that the labels cover: a recorded region, a coarser level, or all."""
    region = labels.record.get("region")
    space = [i for i, name in enumerate(image.names) if name != "C" and image.shape[i] > 1]
    if region and region["of"] == [image.shape[i] for i in space]:
        if region["level"] >= len(image.levels):
            raise InputError(f"The labels are of level {region['level']}, which the image lacks.")
        window = [(0, n) for n in image.levels[region["level"]].shape]
        for i, span in zip(space, region["window"], strict=True):
            window[i] = span
        return image.region(region["level"], window)
    shapes = [tuple(n for i in space if (n := level.shape[i]) > 1) for level in image.levels]
    shape = labels.squeezed("").shape
    level = shapes.index(shape) if shape in shapes else 0
    return image.region(level) if level else image


def align_labels(
    labels: Source, image: Source, name: str, image_name: str, *, strokes: bool = False
) -> Array:
    """Return the labels as an array with those axes of (T, Z, Y, X) that the image has.

    `strokes` count on any channel, and on every frame if they have no time. Other labels must be
    the same on all channels that have any.
    """
    _check_orientation(labels, image, name, image_name)
    labels = _in_stored_order(labels, image, name, image_name)
    own, target = labels.squeezed(""), image.squeezed("")
    space = image.without_channels().arranged()
    names = _names_in(own, target, strokes)
    if names is None and "C" in own.names:  # Such as the three planes of a grey RGB image.
        rest = _names_in(own.without_channels(), target.without_channels(), strokes)
        place = own.names.index("C")
        names = rest and f"{rest[:place]}C{rest[place:]}"
    if names is None:
        check_same_shape(name, labels.squeezed().shape, image_name, space.shape)
        raise InputError(f"{name} and {image_name} have their axes in different orders.")
    own = replace(own, geometry=own.geometry.with_axes(map(Axis, names))).ordered("CTZYX")
    values = own.read()
    if "C" in names:
        channels, values = values, values.max(axis=0)
        if not (strokes or all(not one.any() or (one == values).all() for one in channels)):
            raise InputError(
                f"{name} has {len(channels)} channels that differ. Save it with one id per pixel."
            )
    values = values.reshape([own.length(axis) for axis in space.names])
    return values if values.shape == space.shape else np.broadcast_to(values, space.shape).copy()


def _names_in(labels: Source, image: Source, timeless: bool) -> str | None:
    """The image's names for the labels' axes, which may lack C and, if `timeless`, T."""
    lengths = dict(zip(image.names, image.shape, strict=True))
    optional = ["C", ""] + ["CT", "T"] * (timeless and image.geometry["T"].stated)
    for lacking in optional:
        names = "".join(name for name in image.names if name not in lacking)
        stated = all(axis.stated for axis in (*labels.geometry.axes, *image.geometry.axes))
        if stated and sorted(names) == sorted(labels.names):
            names = labels.names
        if labels.shape == tuple(lengths[name] for name in names):
            return names
    return None


def _in_stored_order(labels: Source, image: Source, name: str, image_name: str) -> Source:
    plane = image.length("Y"), image.length("X")
    if found := lined_up(labels, image.geometry.orientation, plane, image.drawn):
        return found
    raise OrientationError(
        f"The photograph has an EXIF rotation, and {name} fits {image_name} both upright and as "
        "it is stored. If it was drawn upright, as most tools do, give --masks upright; if it was "
        "drawn in napari or ImageJ, give --masks stored. In napari, 'Open case…' asks, and the "
        "Data set dock has 'masks' under 'More'."
    )


def _check_orientation(labels: Source, image: Source, name: str, image_name: str) -> None:
    """Refuse labels whose affine is turned against the image's. A plain scale means unknown."""
    ours, theirs = labels.geometry.direction, image.geometry.direction
    affine = labels.geometry.affine()
    if not (ours and theirs) or np.allclose(affine, np.diag(np.abs(np.diag(affine)))):
        return
    if np.diag(np.transpose(ours) @ np.array(theirs)).min() < 0.9:
        raise InputError(
            f"{name} and {image_name} are stored in different orientations, as their affines show. "
            "Reorient one to the other first."
        )
