"""Lay seeds, truth or a result over their image, whatever axes of length one either has."""

from dataclasses import replace

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.source.geometry import FEW_CHANNELS, UNNAMED, Axis
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.overrides import with_channels_at


def informed_by(image: Source, labels: Source | None) -> Source:
    """The image with the axes that its labels show, where its file leaves them open."""
    if image.length("C") > 1 and image.geometry["C"].stated:
        return image
    if labels is None:
        slices = image.length("C") > FEW_CHANNELS
        return (
            replace(image, geometry=image.geometry.with_channels_at(None, image.shape))
            if slices
            else image
        )
    long = [i for i, n in enumerate(image.shape) if n > 1]
    theirs, axes = labels.squeezed(""), list(image.geometry.axes)
    if theirs.shape != image.squeezed("").shape:
        known = [labels.record.get("channel_axis"), image.channel_axis, *long[-1:]]
        short = [i for i in long if not axes[i].stated and image.shape[i] <= FEW_CHANNELS]
        for place in known + short:
            rest = tuple(image.shape[i] for i in long if i != place)
            if place in long and len(rest) > 1 and theirs.shape == rest:
                found = with_channels_at(image, place)
                axes = list(found.geometry.axes)
                axes[place] = Axis("C", stated=place in known)
                return replace(found, geometry=found.geometry.with_axes(axes))
        return image
    told = {i: axis.name for i, axis in zip(long, theirs.geometry.axes, strict=True) if axis.stated}
    for i in (i for i in long if not axes[i].stated):
        if told.get(i, "X") not in "YX" + "".join(axis.name for axis in axes if axis.stated):
            axes[i] = axes[i].renamed(told[i], stated=True)
        elif axes[i].name != "C" or image.shape[i] > 2:  # Two planes make no volume.
            axes[i] = replace(axes[i], name=UNNAMED)
    return replace(image, geometry=image.geometry.with_axes(axes).assumed(image.shape))


def covered_by(image: Source, labels: Source) -> Source:
    """The part that the labels were painted on: a recorded region, a coarser level, or all."""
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
    return (
        image.region(shapes.index(shape)) if shape in shapes[1:] and shape != shapes[0] else image
    )


def lay_over(labels: Source, image: Source, name: str, image_name: str) -> Array:
    """As (T, Z, Y, X), with the axes that the image has. Labels on any channel count."""
    _check_orientation(labels, image, name, image_name)
    own, target = labels.squeezed(""), image.squeezed("")
    space = image.without_channels().arranged()
    names = _names_in(own, target)
    if names is None and "C" in own.names:  # Such as the three planes of a grey RGB image.
        rest = _names_in(own.without_channels(), target.without_channels())
        place = own.names.index("C")
        names = rest and f"{rest[:place]}C{rest[place:]}"
    if names is None:
        check_same_shape(name, labels.squeezed().shape, image_name, space.shape)
        raise InputError(f"{name} and {image_name} have their axes in different orders.")
    own = replace(own, geometry=own.geometry.with_axes(map(Axis, names))).ordered("CTZYX")
    values = own.read().max(axis=0) if "C" in names else own.read()
    values = values.reshape([own.length(axis) for axis in space.names])
    return values if values.shape == space.shape else np.broadcast_to(values, space.shape).copy()


def _names_in(labels: Source, image: Source) -> str | None:
    """The image's names for the labels' axes. They may lack its channels, and its stated time."""
    lengths = dict(zip(image.names, image.shape, strict=True))
    optional = ["C", ""] + ["CT", "T"] * image.geometry["T"].stated
    for lacking in optional:
        names = "".join(name for name in image.names if name not in lacking)
        stated = all(axis.stated for axis in (*labels.geometry.axes, *image.geometry.axes))
        if stated and sorted(names) == sorted(labels.names):
            names = labels.names
        if labels.shape == tuple(lengths[name] for name in names):
            return names
    return None


def _check_orientation(labels: Source, image: Source, name: str, image_name: str) -> None:
    """The identity is what programs write when they do not know."""
    ours, theirs = labels.geometry.direction, image.geometry.direction
    if not (ours and theirs) or any(np.allclose(one, np.eye(3)) for one in (ours, theirs)):
        return
    if np.diag(np.transpose(ours) @ np.array(theirs)).min() < 0.9:
        raise InputError(
            f"{name} and {image_name} are stored in different orientations, as their affines show. "
            "Reorient one to the other first."
        )
