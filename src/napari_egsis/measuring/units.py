"""The unit of a table: the one that the user chose, or one that all its images share."""

import re
from collections.abc import Sequence

from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import SPACE, Axis, Geometry
from napari_egsis.io.source.units import LENGTHS, SYMBOLS
from napari_egsis.measuring.columns import PIXEL

IN_PIXELS = "Sizes are in pixels, since some of the table's images have no pixel size with a unit."
LITRES = {"fl": "micrometer", "µl": "millimeter", "ml": "centimeter"}
"""Each unit of volume with the length whose cube it is, which the table's other columns are in."""
VOLUME_UNIT = "volume_unit"
"""The column that names the unit of `volume`, if the user chose one of `LITRES`."""
_SPELLINGS = {
    **{name: name for name in (PIXEL, *LENGTHS, *LITRES)},
    **{SYMBOLS[name].lower(): name for name in LENGTHS},
    **{"px": PIXEL, "voxel": PIXEL, "micron": "micrometer"},
    **{"femtoliter": "fl", "microliter": "µl", "milliliter": "ml"},
}


def table_unit(text: str | None) -> str | None:
    """Parse a unit that the user asks for: `PIXEL`, one of `LENGTHS`, or one of `LITRES`.

    An area or a volume, such as "mm³" or "um^2", stands for its length.
    """
    if text is None:
        return None
    word = re.sub(r"s?(\^?[23]|[²³])?$", "", str(text).strip().lower(), count=1)
    word = re.sub("^[uμ](?=[ml]$)", "µ", word).replace("tre", "ter")
    if word not in _SPELLINGS:
        raise InputError(
            f"{text!r} is no unit for the table. Use pixel, a length such as um or mm, or one of "
            "fl, ul and ml for volumes."
        )
    return _SPELLINGS[word]


def length_of(unit: str) -> str:
    return LITRES.get(unit, unit)


def in_unit(geometry: Geometry, unit: str | None) -> Geometry:
    """The geometry in a table's unit. One without a unit of its own cannot be converted."""
    if unit == PIXEL:
        return in_pixels(geometry).uniform()
    length = length_of(unit or "")
    return geometry.uniform(length if geometry.unit and length in LENGTHS else None)


def shared_unit(units: Sequence[str]) -> str:
    """The first unit of length if half the images have one, else their common unit, else pixels."""
    lengths = [unit for unit in units if unit in LENGTHS]
    if lengths and 2 * len(lengths) >= len(units):
        return lengths[0]
    return units[0] if len(set(units)) == 1 else PIXEL


def can_convert(own: str, unit: str) -> bool:
    return own in LENGTHS or length_of(unit) not in LENGTHS


def in_pixels(geometry: Geometry) -> Geometry:
    """The geometry without its spatial calibration."""
    axes = (Axis(a.name, stated=a.stated) if a.name in SPACE else a for a in geometry.axes)
    return Geometry(tuple(axes))
