"""The one unit of length of a table that covers several images."""

from collections.abc import Sequence

from napari_egsis.io.source.geometry import SPACE, Axis, Geometry
from napari_egsis.io.source.units import LENGTHS
from napari_egsis.measuring.columns import PIXEL

IN_PIXELS = "Sizes are in pixels, since some of the table's images have no pixel size with a unit."


def shared_unit(units: Sequence[str]) -> str:
    """From each image's `unit`: the first unit of length, if at least half of them have one.

    Otherwise it is the pixel, unless all agree. So the table keeps most of the images.
    """
    lengths = [unit for unit in units if unit in LENGTHS]
    if lengths and 2 * len(lengths) >= len(units):
        return lengths[0]
    return units[0] if len(set(units)) == 1 else PIXEL


def can_convert(own: str, unit: str) -> bool:
    return own in LENGTHS or unit not in LENGTHS


def in_pixels(geometry: Geometry) -> Geometry:
    """Without the calibration of space."""
    axes = (Axis(a.name, stated=a.stated) if a.name in SPACE else a for a in geometry.axes)
    return Geometry(tuple(axes))
