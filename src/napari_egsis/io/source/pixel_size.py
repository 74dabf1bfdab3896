"""A pixel size that the user gives, which replaces the file's along the axes that it names."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import SPACE, Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS, SYMBOLS, TIMES, convert, parse_unit, rounded

Step = tuple[float, str]
"""A number and its unit, such as (0.65, "micrometer")."""
TITLES = {"x": "pixel size", "y": "pixel size", "z": "slice distance", "t": "frame interval"}
_SMALLEST, _LARGEST = 1e-9, 1e9


@dataclass(frozen=True)
class PixelSize:
    """The step along each axis. An axis without one stays as it is."""

    x: Step | None = None
    y: Step | None = None
    z: Step | None = None
    t: Step | None = None

    @classmethod
    def checked(
        cls,
        size: float | tuple[float, float] | None = None,
        unit: str = "um",
        *,
        slice_distance: float | None = None,
        frame_interval: float | None = None,
        time_unit: str = "s",
    ) -> Self:
        """Check what a user gave. `size` is a pixel's width, or its height and its width."""
        y, x = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
        given = {"x": x, "y": y, "z": slice_distance, "t": frame_interval}
        return cls(
            **{
                name: _step(name, number, time_unit if name == "t" else unit)
                for name, number in given.items()
                if number is not None
            }
        )

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        """The steps that have a unit. Frames with uneven times have no interval."""
        axes = {name: geometry[name.upper()] for name in TITLES}
        known = {n: (a.step, a.unit) for n, a in axes.items() if a.step and a.unit and not a.ticks}
        return cls(**known)

    @classmethod
    def from_plain(cls, values: dict[str, Any] | None) -> Self:
        return cls(**{name: (step[0], step[1]) for name, step in (values or {}).items()})

    def as_plain(self) -> dict[str, Any]:
        return {name: list(step) for name, step in asdict(self).items() if step}

    def __bool__(self) -> bool:
        return bool(self.as_plain())

    def __or__(self, other: Self) -> Self:
        """The steps of both. Where both have one, that of `other` counts."""
        return self.from_plain(self.as_plain() | other.as_plain())

    def given_to(self, geometry: Geometry) -> Geometry:
        return geometry.with_axes(self._sized(axis, geometry) for axis in geometry.axes)

    def applied(self, image: Source) -> Source:
        return replace(image, geometry=self.given_to(image.geometry)) if self else image

    def _sized(self, axis: Axis, geometry: Geometry) -> Axis:
        given = self.as_plain().get(axis.name.lower())
        if not given and axis.name in SPACE and self.x and not axis.unit:
            # Steps without a unit only tell how the axes compare, and equal ones tell nothing.
            ratio = (axis.step or 0) / (geometry["X"].step or 1.0)
            if ratio in (0, 1):
                return replace(axis, step=None, origin=0.0)
            given = rounded(ratio * self.x[0]), self.x[1]
        if not given:
            return axis
        step, unit = given
        origin = convert(axis.origin, axis.unit, unit)
        origin *= 1 if axis.unit else step / (axis.step or 1.0)
        return replace(axis, step=step, unit=unit, origin=origin, ticks=())


def _step(name: str, number: Any, unit: str) -> Step:
    try:
        value = float(number)
    except (TypeError, ValueError):
        value = math.nan
    if not _SMALLEST <= value <= _LARGEST:
        raise InputError(
            f"The {TITLES[name]} must be a number above 0, such as 0.65, not {number}."
        )
    units, (factor, known) = TIMES if name == "t" else LENGTHS, parse_unit(str(unit))
    if not known or known not in units:
        symbols = ", ".join(SYMBOLS[one] for one in units)
        raise InputError(f"The unit of the {TITLES[name]} must be one of {symbols}, not '{unit}'.")
    return rounded(value * factor), known
