"""A layer's axes and pixel size as a `Geometry`, and back.

A layer's notes can hold more than its transform shows: an oblique affine, a unit per axis, uneven
frame times, or all that napari's own reader ignored. That counts for as long as the layer's scale
and units stay. The frames' times count for as long as those of their own axis stay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from napari_egsis.io.source.geometry import SPACE, UNNAMED, Axis, Geometry
from napari_egsis.io.source.transforms import layer_matrix
from napari_egsis.io.source.units import LENGTHS, TIMES, convert, parse_unit

_LABELS = {"time": "T", "channel": "C", "channels": "C", **{n.lower(): n for n in "TCZYX"}}
AS_NOTED = -1
_UNTIMED = {"step": None, "unit": None, "origin": 0.0, "ticks": ()}
STACKED = ("T", "Z")
"""Files often take one of these for the other, so a layer's label overrules its notes."""


def name_for(label: Any) -> str | None:
    """The name of the axis that a label in napari stands for, such as "T" for "time"."""
    return _LABELS.get(str(label).lower())


def geometry_from(
    options: Mapping[str, Any],
    notes: Mapping[str, Any],
    shape: Sequence[int],
    channel_axis: int | None = AS_NOTED,
) -> Geometry:
    """The geometry that a layer's options and notes give. `channel_axis` is the user's choice."""
    placed = unscaled(shape) | dict(options)
    noted = _noted(notes.get("geometry"), placed, tuple(shape))
    named = (
        _relabelled(Geometry.from_plain(noted), placed, shape) if noted else _named(placed, shape)
    )
    if channel_axis != AS_NOTED:
        named = named.with_channels_at(channel_axis, shape)
    if noted and noted["shown"] == _shown(placed):
        return named
    moved, time = _placed(named, placed), named.names.find("T")
    if noted and _shown_at(noted["shown"], time) == _shown_at(_shown(placed), time):
        return moved.with_axes(named["T"] if a.name == "T" else a for a in moved.axes)
    return moved


def geometry_note(
    geometry: Geometry, placed: Mapping[str, Any], shape: Sequence[int]
) -> dict[str, Any]:
    """The note that stores a geometry on a layer of this shape with the transform `placed`."""
    return {"geometry": geometry.as_plain() | {"shown": _shown(placed), "shape": list(shape)}}


def transform_for(geometry: Geometry) -> dict[str, Any]:
    """A layer's transform, in one unit and with no out-of-plane rotation, for napari's brush."""
    uniform = geometry.uniform()
    axes = [Axis("C") if axis.name == "C" else axis for axis in uniform.axes]
    origins = np.array([axis.origin for axis in axes])
    placed: dict[str, Any] = {
        "scale": [axis.step or 1.0 for axis in axes],
        "units": [axis.unit or "pixel" for axis in axes],
    }
    if geometry.direction:
        places = [i for i, axis in enumerate(axes) if axis.name in SPACE]
        rows = [SPACE.index(axes[i].name) for i in places]
        turn = np.eye(len(axes))
        turn[np.ix_(places, places)] = np.array(geometry.direction)[np.ix_(rows, rows)]
        origins = np.linalg.lstsq(turn, origins)[0]
        if np.allclose(np.abs(geometry.direction[0]), [1, 0, 0]) and np.allclose(
            np.abs(geometry.direction)[:, 0], [1, 0, 0]
        ):
            placed["affine"] = block_diag(turn, 1).tolist()
    return placed | {"translate": origins.tolist()}


def _noted(noted: Any, placed: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any] | None:
    """Fit a noted geometry to its layer, which may have been split, projected or cut since."""
    if not noted:
        return None
    if len(noted["axes"]) == len(shape):
        lengths = zip(noted["axes"], noted.get("shape", shape), shape, strict=False)
        # Once frames have been cut out of the layer, nothing tells which times are left.
        axes = [
            axis | _UNTIMED if "ticks" in axis and before != now else axis
            for axis, before, now in lengths
        ]
        return noted | {"axes": axes}
    for gone in range(len(noted["shape"])):
        axes, before, scale = (
            [entry for i, entry in enumerate(entries) if i != gone]
            for entries in (noted["axes"], noted["shape"], noted["shown"][0])
        )
        if tuple(before) == shape:
            return noted | {"axes": axes, "shown": [scale, _shown(placed)[1]]}
    return None


def unscaled(shape: Sequence[int]) -> dict[str, Any]:
    return {"scale": [1] * len(shape), "units": ["pixel"] * len(shape)}


def _shown(placed: Mapping[str, Any]) -> list[list[Any]]:
    return [[float(step) for step in placed["scale"]], [str(unit) for unit in placed["units"]]]


def _shown_at(shown: list[list[Any]], axis: int) -> list[Any]:
    return [entries[axis] for entries in shown]


def _relabelled(noted: Geometry, placed: Mapping[str, Any], shape: Sequence[int]) -> Geometry:
    axes = list(noted.axes)
    for i, label in enumerate(placed.get("axis_labels", ())[: len(axes)]):
        name, old = name_for(label) or "", noted.axes[i]
        if name in STACKED and label != old.name and old.name in (*STACKED, UNNAMED):
            axes = [Axis(UNNAMED, stated=False) if one.name == name else one for one in axes]
            axes[i] = old.renamed(name, stated=True)
    return noted if tuple(axes) == noted.axes else noted.with_axes(axes).assumed(shape)


def _named(placed: Mapping[str, Any], shape: Sequence[int]) -> Geometry:
    """Name the axes by the layer's axis labels, or by a unit of time."""
    axes: list[Axis] = []
    for label, unit in zip(
        placed.get("axis_labels", [""] * len(shape)), placed["units"], strict=True
    ):
        name = "T" if _unit(unit)[1] in TIMES else name_for(label)
        known = name is not None and name not in (axis.name for axis in axes)
        axes.append(Axis(name if name and known else UNNAMED, stated=known))
    return Geometry(tuple(axes)).assumed(shape)


def _placed(named: Geometry, placed: Mapping[str, Any]) -> Geometry:
    """The geometry `named`, with the pixel size and position of a transform."""
    count = len(named.axes)
    matrix = layer_matrix(placed)
    factors, units = zip(*map(_unit, placed["units"]), strict=True)
    matrix = matrix[:count] * np.array(factors)[:, None]
    axes = [
        Axis(axis.name, abs(float(matrix[i, i])), units[i], float(matrix[i, -1])).renamed(
            axis.name, stated=axis.stated
        )
        for i, axis in enumerate(named.axes)
    ]
    upright = replace(named, axes=tuple(axes), direction=None)
    places = [i for i, axis in enumerate(axes) if axis.name in SPACE]
    block = matrix[np.ix_(places, places)]
    if np.allclose(block, np.diag(np.abs(np.diag(block))), atol=0):
        return upright
    rows, affine = [SPACE.index(axes[i].name) for i in places], np.eye(4)
    common = [convert(1.0, units[i] if units[i] in LENGTHS else None, upright.unit) for i in places]
    affine[np.ix_(rows, [*rows, 3])] = matrix[np.ix_(places, [*places, -1])] * np.c_[common]
    return upright.with_affine(affine, upright.unit)


def _unit(unit: Any) -> tuple[float, str | None]:
    return parse_unit(str(unit))
