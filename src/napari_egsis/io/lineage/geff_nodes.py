"""The nodes of a GEFF, with their times and places as the frames and pixels of some labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS, SIZES, TIMES, parse_unit

_JITTER = 0.25
"""A node's time may differ from that of its frame by this share of the time between frames."""


@dataclass(frozen=True)
class Nodes:
    group: Any
    axes: list[dict[str, Any]]
    ids: Array

    def has(self, name: str | None) -> bool:
        return bool(name) and f"nodes/props/{name}/values" in self.group

    def values(self, name: str, *, needed: bool = True) -> Array:
        """A property of each node. Where it is missing and not `needed`, it is 0 or empty."""
        if not self.has(name):
            raise InputError(f"Its nodes lack the property '{name}', which its metadata names.")
        own = self.group[f"nodes/props/{name}"]
        values = np.asarray(own["values"][...])
        if values.shape != self.ids.shape:
            raise InputError(f"The property '{name}' does not have one value for each node.")
        missing = own["missing"][...] if "missing" in own else np.zeros(len(values), bool)
        missing = missing.astype(bool) | (values.dtype.kind == "f" and ~np.isfinite(values))
        if needed and missing.any():
            raise InputError(f"The node {self.ids[missing][0]} has no '{name}'.")
        values[missing] = "" if values.dtype.kind in "UTO" else 0
        return values

    def frames(self, labels: Source) -> Array:
        """The frame of each node. Times in a unit count from the labels' first frame."""
        time = next((axis for axis in self.axes if axis.get("type") == "time"), {})
        name = next(filter(self.has, ("FRAME", "frame", time.get("name"), "t")), None)
        if not name:
            raise InputError("It has no axis of time, so it holds no tracks.")
        frames = given = self.values(name).astype(float)
        size, own = _size(time, TIMES) * (name == time.get("name")), labels.geometry["T"]
        count = labels.shape[0]
        if size and own.seconds(0) is not None:
            seconds = np.array([own.seconds(frame) for frame in range(count + 1)], float)
            seconds[-1] = 2 * seconds[-2] - seconds[-3] if count > 1 else seconds[-1]
            frames = np.interp(given * size, seconds - seconds[0], range(count + 1), -1)
        elif size and len(steps := np.diff(np.unique(given))):
            frames = given / steps.min()
        whole = np.round(frames)
        fits = (np.abs(frames - whole) <= _JITTER * bool(size)) & (whole >= 0) & (whole < count)
        for row in np.flatnonzero(~fits)[:1]:
            raise InputError(
                f"The node {self.ids[row]} has {name} = {given[row]:g}, which is none of the "
                f"labels' {count:,} frames. Check that the tracks are of this time-lapse"
                + ", and the time between its frames" * bool(size)
                + "."
            )
        return whole.astype(np.int64)

    def pixels(self, labels: Source) -> Array:
        """The nearest pixel to each node, as (node, axis). Lengths count from the first pixel."""
        space = [axis for axis in self.axes if axis.get("type") == "space"]
        named = {axis["name"][-1].upper(): axis for axis in space}
        if len(named) < len(space) or not named.keys() <= set(SPACE):
            named = dict(zip(SPACE[::-1], space[::-1], strict=False))
        columns, geometry = [], labels.geometry.uniform()
        for name in labels.names[1:]:
            if name not in named:
                raise InputError(f"Its nodes have no position along {name}, and no labels.")
            values, size = self.values(named[name]["name"]), _size(named[name], LENGTHS)
            step, unit = geometry[name].step, geometry[name].unit
            if size and not (step and unit):
                raise InputError(
                    f"Its positions are in the unit '{named[name]['unit']}', and the image has no "
                    "pixel size. Set that first."
                )
            columns.append(values * (size / (step * SIZES[unit]) if size and step and unit else 1))
        return np.round(np.column_stack(columns)).astype(np.int64)


def _size(axis: dict[str, Any], units: dict[str, float]) -> float:
    """An axis's unit in metres or seconds, or 0 if it counts pixels or frames."""
    factor, unit = parse_unit(axis["unit"]) if axis.get("unit") else (1.0, None)
    return factor * units.get(unit or "", 0.0)
