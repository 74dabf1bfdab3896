"""Choose one unit of length for a table that covers several images."""

from collections.abc import Sequence

from napari_egsis.io.source.geometry import SPACE, Axis, Geometry
from napari_egsis.io.source.units import LENGTHS
from napari_egsis.measuring.columns import PIXEL

IN_PIXELS = "Sizes are in pixels, since some of the table's images have no pixel size with a unit."


def shared_unit(units: Sequence[str]) -> str:
    """The first unit of length if half the images have one, else their common unit, else pixels."""
    lengths = [unit for unit in units if unit in LENGTHS]
    if lengths and 2 * len(lengths) >= len(units):
        return lengths[0]
    return units[0] if len(set(units)) == 1 else PIXEL


def can_convert(own: str, unit: str) -> bool:
    return own in LENGTHS or unit not in LENGTHS


def in_pixels(geometry: Geometry) -> Geometry:
    """The geometry without its spatial calibration."""
    axes = (Axis(a.name, stated=a.stated) if a.name in SPACE else a for a in geometry.axes)
    return Geometry(tuple(axes))
