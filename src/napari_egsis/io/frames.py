"""Prepare images from files and layers for a classifier: their frames, channels and pixel size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_egsis.engine.classifier.channels import fewest_shared, readings
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.errors import InputError
from napari_egsis.io.source.chunks import FileChunkCache
from napari_egsis.io.source.geometry import SPACE, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.overrides import with_channels_at
from napari_egsis.io.source.units import convert

Place = tuple[int, ...]
"""A frame's index along the axes that are not segmented together."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A plane or a volume, with its file's metadata."""

    name: str
    pixels: Any
    """The (channel, z, y, x) array, in numpy or dask."""
    geometry: Geometry
    """The geometry of the axes that are segmented together."""
    rgb: bool = False
    channel_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, image: Source, ndim: int, place: Place) -> "Frame":
        ordered = image.squeezed().ordered("CTZYX")
        pixels = ordered.levels[0] if "C" in ordered.names else ordered.levels[0][None]
        pixels = pixels[:, *place]
        space = ordered.without_channels().geometry
        return cls(
            str(image.path or "The image"),
            pixels[:, None] if pixels.ndim == 3 else pixels,
            space.with_axes(space.axes[-ndim:]),
            image.rgb or image.names.endswith("C"),
            image.channel_names,
        )

    @property
    def ndim(self) -> int:
        return 2 + (self.pixels.shape[1] > 1)

    @property
    def names(self) -> tuple[str, ...]:
        """The channels' names, if they are all given and distinct."""
        names = self.channel_names
        return names if all(names) and len(set(names)) == len(self.pixels) else ()

    def spacing(self) -> tuple[float, ...] | None:
        if not self.geometry.calibrated:
            return None
        return tuple(a.step or 1.0 for a in self.geometry.uniform().axes)[-self.ndim :]


def domain_of(frames: Sequence[Frame]) -> Domain:
    """The domain of a fit to these frames, with the first pixel size that any of them gives."""
    first = frames[0]
    offers = [readings(frame.pixels, may_have_alpha=frame.rgb) for frame in frames]
    channels = fewest_shared(offers) or min(offers[0])
    sized = next((frame for frame in frames if frame.spacing() and frame.ndim == first.ndim), first)
    return Domain(
        first.ndim,
        channels,
        sized.spacing(),
        sized.geometry.unit if sized.spacing() else None,
        first.names if len(first.names) == channels else (),
        None if len(first.pixels) == 1 else -1 if first.rgb else 0,
    )


def classifier_image(frame: Frame, domain: Domain) -> tuple[ClassifierImage, list[str]]:
    """Convert a frame to the classifier's channels and unit, and list what had to be assumed."""
    domain.check_ndim(frame.ndim)
    if frame.ndim > domain.ndim:
        raise InputError(
            "It is a volume, and the other images are planes. Take it plane by plane too."
        )
    pixels, said = _with_channels(frame, domain)
    spacing, more = _spacing(frame, domain)
    if not isinstance(pixels, np.ndarray):
        pixels = FileChunkCache(pixels, frame.name)
    domain.scene(pixels, spacing)
    return ClassifierImage(pixels, spacing), said + more


def with_inferred_channels(image: Source, domain: Domain) -> Source:
    """If the file does not name its axes, take the one of the right length for the channels."""
    if domain.channels == 1 or image.length("C") == domain.channels:
        return image
    if "C" in image.names and image.geometry["C"].stated:
        return image
    axes = enumerate(zip(image.geometry.axes, image.shape, strict=True))
    fitting = [i for i, (axis, n) in axes if not axis.stated and n == domain.channels]
    if len(fitting) != 1 or len(image.squeezed("").shape) <= domain.ndim:
        return image
    found = with_channels_at(image, fitting[0])
    assumed = (replace(a, stated=False) if a.name == "C" else a for a in found.geometry.axes)
    return replace(found, geometry=found.geometry.with_axes(assumed))


def with_slice_distance(image: Source, domain: Domain) -> Source:
    """A volume whose file gives only the size within a slice takes the classifier's distance."""
    geometry = image.geometry
    if domain.ndim < 3 or image.length("Z") == 1 or geometry["Z"].step or not geometry.unit:
        return image
    step = geometry["X"].step or 1.0
    if domain.spacing and domain.unit:
        step = convert(domain.spacing[0], domain.unit, geometry.unit)
    elif domain.spacing:
        step *= domain.spacing[0] / domain.spacing[-1]
    depth = replace(geometry["Z"], step=step, unit=geometry.unit)
    geometry = geometry.with_axes(depth if axis.name == "Z" else axis for axis in geometry.axes)
    said = (
        "It gives no distance between slices, so the classifier's was used, and its pixels were "
        f"taken as {geometry.pixel_size()}. If that is wrong, so are its volumes: give --spacing."
    )
    return replace(image, geometry=geometry, assumptions=(*image.assumptions, said))


def frame_places(image: Source, ndim: int) -> list[Place]:
    """List an image's frames. A classifier of planes takes each slice as a frame."""
    space = image.without_channels().arranged()
    together = sum(name in SPACE for name in space.names[-ndim:])
    return list(np.ndindex(space.shape[:-together]))


def _with_channels(frame: Frame, domain: Domain) -> tuple[Any, list[str]]:
    """Match channels by name if both sides have names. A single channel may have any name."""
    own, wanted = ([n.casefold() for n in names] for names in (frame.names, domain.channel_names))
    if own and wanted and own != wanted:
        names = ", ".join(frame.names)
        if set(wanted) <= set(own):
            said = f"Its channels ({names}) were matched to the classifier's by name."
            return frame.pixels[[own.index(name) for name in wanted]], [said]
        if len(own) == len(wanted) == 1:
            return frame.pixels, [f"Its channel {names} was taken for {domain.channel_names[0]}."]
        raise InputError(
            f"The classifier is for the channels {', '.join(domain.channel_names)}, and this image "
            f"has {names}. If they are the same stains, change the names in the classifier's file."
        )
    if len(frame.pixels) == domain.channels:
        return frame.pixels, []
    return readings(frame.pixels, may_have_alpha=frame.rgb).get(domain.channels, frame.pixels), []


def _spacing(frame: Frame, domain: Domain) -> tuple[tuple[float, ...] | None, list[str]]:
    own, unit = frame.spacing(), frame.geometry.unit
    if own is None or domain.spacing is None:
        said = "It gives no pixel size, and was taken to have the classifier's."
        return None, [said] * bool(domain.spacing)
    if frame.ndim == 3 and not frame.geometry["Z"].step:
        own = (own[-1] * domain.spacing[0] / domain.spacing[-1], *own[1:])
    if bool(unit) == bool(domain.unit):
        return tuple(convert(step, unit, domain.unit) for step in own), []
    if min(domain.spacing if unit else own) == 1:  # It tells only how the axes compare.
        said = "Its pixel size and the classifier's lack a common unit, and were taken as equal."
        return tuple(step * domain.spacing[-1] / own[-1] for step in own), [said]
    return own, [f"The pixel size that has no unit was taken to be in {unit or domain.unit}."]
