"""The table's columns: their names and units, and their values from the sums."""

import math
from collections.abc import Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.measuring.sums import Sums

Columns = dict[str, Array]
PIXEL, UNKNOWN = "pixel", "unknown"
"""The `unit` of an image without a pixel size, and of one whose pixel size has no unit."""
_POWERS = {
    **dict.fromkeys(("centroid_z", "centroid_y", "centroid_x"), ""),
    **dict.fromkeys(("perimeter", "equivalent_diameter"), ""),
    **dict.fromkeys(("axis_major_length", "axis_middle_length", "axis_minor_length"), ""),
    **dict.fromkeys(("feret_diameter_max", "feret_diameter_min"), ""),
    **dict.fromkeys(("skeleton_length", "width", "neighbor_distance"), ""),
    **dict.fromkeys(("area", "surface"), "²"),
    "volume": "³",
}


def unit_of(column: str, unit: str) -> str:
    """A column's unit, such as "µm²" for `area` in "micrometer". Empty if it has none."""
    if column not in _POWERS or unit == UNKNOWN:
        return ""
    return SYMBOLS.get(unit, unit) + _POWERS[column]


def unit_name(geometry: Geometry) -> str:
    return geometry.unit or (PIXEL if set(geometry.spacing) == {1} else UNKNOWN)


def channel_suffixes(image: Source) -> list[str]:
    """Each channel's column suffix: its name if all are distinct, else its number if several."""
    count, names = image.length("C"), image.channel_names
    if not (len(set(names)) == len(names) == count and all(names)):
        names = ("red", "green", "blue", "alpha")[:count] if image.rgb else ()
    if len(names) != count:
        return [f"_{number + 1}" for number in range(count)] if count > 1 else [""]
    return [f"_{name}" for name in names]


def centroid_columns(sums: Sums, geometry: Geometry, plane: int) -> Columns:
    """The centroids in world coordinates. A plane has a z only if its file gives a direction."""
    means, affine = sums.means(), geometry.affine()
    ndim = means.shape[1]
    world = means @ affine[:3, 3 - ndim : 3].T + affine[:3, 3] + plane * affine[:3, 0]
    names = "zyx" if geometry.direction else "zyx"[-ndim:]
    return {f"centroid_{name}": world[:, "zyx".index(name)].copy() for name in names}


def shape_columns(sums: Sums, spacing: tuple[float, ...]) -> Columns:
    """The size and shape columns. The axes are those of the ellipse with the same moments.

    Circularity and sphericity are capped at 1, which the estimate for a tiny object may exceed.
    """
    size = sums.counts * math.prod(spacing)
    variances = np.linalg.eigvalsh(sums.covariances() * np.outer(spacing, spacing)).clip(0).T
    lengths = np.sqrt(4 * (len(spacing) + 2) * variances)
    if len(spacing) == 2:
        minor, major = variances
        ratio = np.divide(minor, major, out=np.ones(len(size)), where=major > 0)
        return {
            "area": size,
            "perimeter": sums.boundary,
            "equivalent_diameter": np.sqrt(4 / math.pi * size),
            "axis_major_length": lengths[1],
            "axis_minor_length": lengths[0],
            "eccentricity": np.sqrt(1 - ratio),
            "circularity": np.minimum(4 * math.pi * size / sums.boundary**2, 1),
        }
    diameter = np.cbrt(6 / math.pi * size)
    return {
        "volume": size,
        "surface": sums.boundary,
        "equivalent_diameter": diameter,
        "axis_major_length": lengths[2],
        "axis_middle_length": lengths[1],
        "axis_minor_length": lengths[0],
        "sphericity": np.minimum(math.pi * diameter**2 / sums.boundary, 1),
    }


def touches_border(sums: Sums, shape: Sequence[int]) -> Array:
    ends = zip(sums.lowest, sums.highest, shape, strict=True)
    return np.any([(low == 0) | (high == length - 1) for low, high, length in ends], axis=0)


def intensity_columns(sums: Sums, ids: Array, suffix: str) -> Columns:
    """One channel's intensity columns. They are NaN for an object with no finite pixel."""
    found = {
        "mean": sums.means()[:, 0],
        "std": np.sqrt(sums.covariances()[:, 0, 0]),
        "min": sums.lowest[0],
        "max": sums.highest[0],
        "total": sums.totals[0],
    }
    columns, rows = {}, np.searchsorted(ids, sums.ids)
    for name, values in found.items():
        columns[f"intensity_{name}{suffix}"] = column = np.full(len(ids), np.nan)
        column[rows] = values
    return columns


def pixel_columns(sums: Sums) -> Columns:
    """The columns of the pixel count and of the bounding box, whose stops are exclusive."""
    columns = {"pixels": sums.counts.astype(np.int64)}
    for name, low, high in zip("zyx"[-len(sums.lowest) :], sums.lowest, sums.highest, strict=True):
        columns[f"bbox_start_{name}"] = low.astype(np.int64)
        columns[f"bbox_stop_{name}"] = high.astype(np.int64) + 1
    return columns
