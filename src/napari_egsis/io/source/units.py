"""Units of length and time, under the names that OME-Zarr and napari share."""

import math
from datetime import UTC, datetime
from functools import cache

LENGTHS = {
    "angstrom": 1e-10,
    "nanometer": 1e-9,
    "micrometer": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "meter": 1.0,
}
TIMES = {"microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0, "hour": 3600.0}
SIZES = LENGTHS | TIMES
SYMBOLS = dict(
    zip(SIZES, ("Å", "nm", "µm", "mm", "cm", "m", "µs", "ms", "s", "min", "h"), strict=True)
)
"""Each unit's symbol, as OME-XML spells it."""


@cache
def parse_unit(text: str) -> tuple[float, str | None]:
    """A unit as a factor and a known unit, such as 2.54 centimeter for "inch". Else (1, None)."""
    if text.lower() == "px":  # To pint, that is the pixel of CSS.
        return 1.0, None
    import pint  # Slow to load, and only calibrated files need it.

    registry = pint.application_registry.get()  # type: ignore[no-untyped-call]
    try:
        one = registry.Quantity(1, registry.get_name(text.lower() if len(text) > 2 else text))
    except pint.UndefinedUnitError:
        return 1.0, None
    for base, table in (("meter", LENGTHS), ("second", TIMES)):
        if one.is_compatible_with(base):
            size = one.m_as(base)
            nearest = min(table, key=lambda unit: abs(math.log(size / table[unit])))
            return rounded(size / table[nearest]), nearest
    return 1.0, None


def convert(value: float, unit: str | None, to: str | None) -> float:
    """Convert a value between units. A value without a unit is taken to be in `to` already."""
    return rounded(value * SIZES[unit] / SIZES[to]) if unit and to and unit != to else value


def rounded(value: float) -> float:
    """Round to 14 digits, so that 2 µm does not become 1999.9999999999998 nm."""
    return float(f"{value:.14g}")


def seconds_of(text: str) -> float:
    """An ISO date and time as seconds since 1970. One without a time zone is read as UTC."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
