"""The axes and the pixel size that the user gives for an image, which override the file's."""

import re
from dataclasses import dataclass, replace
from typing import Self

from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import NAMES, SPACE, UNNAMED, Axis
from napari_egsis.io.source.image import Drawn, Source
from napari_egsis.io.source.sections import as_plane, as_stored
from napari_egsis.io.source.units import LENGTHS, parse_unit


@dataclass(frozen=True)
class Overrides:
    axes: str | None = None
    channel_axis: int | None = None
    spacing: tuple[float, ...] | None = None
    units: tuple[str, ...] | None = None
    """The unit of each number in `spacing`. Without them, the file's unit applies."""
    series: str | None = None
    masks: Drawn | None = None

    @classmethod
    def parse(
        cls,
        axes: str | None = None,
        channel_axis: int | None = None,
        spacing: str | None = None,
        series: str | None = None,
        masks: Drawn | None = None,
    ) -> Self:
        """Parse what a user typed, such as "zcyx" and "2,0.5,0.5um"."""
        letters = (axes or "").strip().upper().replace("S", "C")
        if letters and not len(set(letters)) == len(letters) == len(set(letters) & set(NAMES)):
            raise InputError(f"The axes must be letters of TCZYX, each once, not {axes!r}.")
        if letters and not {"Y", "X"} <= set(letters):
            raise InputError(f"The axes must have a Y and an X, which {axes!r} lacks.")
        if letters and channel_axis is not None:
            raise InputError("Give --axes or --channel-axis, not both.")
        sizes = _parse_spacing(spacing or "")
        return cls(letters or None, channel_axis, *sizes, series or None, masks)

    def name_axes(self, image: Source) -> Source:
        if self.channel_axis is not None:
            return with_channels_at(image, self.channel_axis)
        if self.axes is None:
            return image
        image = as_stored(image)
        places = _places(len(self.axes), image, list(range(len(image.shape))))
        if places is None:
            raise InputError(
                f"The axes {self.axes} do not fit an image of shape {image.shape}. Give a letter "
                "for each axis."
            )
        axes = [Axis(UNNAMED, stated=False)] * len(image.shape)
        for place, name in zip(places, self.axes, strict=True):
            old = image.geometry.axes[place]  # Assumed channels may carry the step of slices.
            sized = old if (old.name, name) == ("C", "Z") and old.step else image.geometry[name]
            axes[place] = replace(sized, name=name, stated=True)
        rgb = image.rgb and axes[image.names.index("C")].name == "C"
        return as_plane(replace(image, geometry=image.geometry.with_axes(axes), rgb=rgb))

    def size_pixels(self, image: Source) -> Source:
        """Apply the spacing. Its numbers for time and for axes of length one are optional."""
        if self.spacing is None:
            return image
        names, geometry = image.names, image.geometry
        space = [i for i, name in enumerate(names) if name in SPACE]
        others = [i for i, name in enumerate(names) if name != "C"]
        count = len(self.spacing)
        places = _places(count, image, space) or _places(count, image, others) or space
        steps = checked_spacing(self.spacing, len(places))
        axes, units = list(geometry.axes), self.units or [geometry.unit] * count
        for place, step, unit in zip(places, steps, units, strict=True):
            if place in space:
                axes[place] = replace(axes[place].in_unit(unit), step=step)
        sized = replace(image, geometry=geometry.with_axes(axes), assumptions=())
        if geometry.unit and not self.units:
            note = f"The spacing has no unit, and was taken as {sized.geometry.pixel_size()}."
            return replace(sized, assumptions=(note,))
        return sized


def with_channels_at(image: Source, place: int) -> Source:
    if not -len(image.shape) <= place < len(image.shape):
        raise InputError(f"channel_axis {place} is not an axis of an image of shape {image.shape}.")
    geometry = image.geometry.with_channels_at(place % len(image.shape), image.shape)
    return replace(image, geometry=geometry, rgb=image.rgb and image.names[place] == "C")


def _places(count: int, image: Source, among: list[int]) -> list[int] | None:
    """The axes that `count` entries stand for: all, or all but those of length one."""
    long = [i for i in among if image.shape[i] > 1 or image.names[i] in "YX"]
    return next((places for places in (among, long) if len(places) == count), None)


def _parse_spacing(text: str) -> tuple[tuple[float, ...] | None, tuple[str, ...] | None]:
    """Parse the steps and their units. A number without a unit takes the next number's."""
    if not text.strip():
        return None, None
    steps: list[float] = []
    units: list[str] = []
    factor, unit = 1.0, None
    try:
        for part in reversed(text.split(",")):
            number, word = re.findall(r"^(.*?)\s*([^\W\d]*)$", part.strip())[0]
            factor, unit = parse_unit(word) if word else (factor, unit)
            if word and unit not in LENGTHS:
                raise ValueError(word)
            steps.insert(0, float(number) * factor)
            units[:0] = [unit] if unit else []
        if 0 < len(units) < len(steps):
            raise ValueError(text)
    except (ValueError, IndexError):
        raise InputError(
            "The spacing must be numbers with commas between, and perhaps a unit of length at the "
            f"end, such as 6,1,1 or 2,0.5,0.5um, not {text!r}."
        ) from None
    return tuple(steps), tuple(units) or None
