"""What an array's axes are, and where its pixels lie in the world."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.axis import Axis as Axis
from napari_egsis.io.source.units import SYMBOLS, convert

NAMES, SPACE, UNNAMED = "TCZYX", "ZYX", "Q"
FEW_CHANNELS = 4


@dataclass(frozen=True)
class Geometry:
    axes: tuple[Axis, ...]
    direction: tuple[tuple[float, ...], ...] | None = None
    """A matrix whose columns are the world's directions of Z, Y and X, if the file gives them."""
    section: str = ""
    """For an XZ or YZ section that is treated as a plane, the file's names for Z, Y and X."""
    orientation: int = 1
    """A photograph's EXIF orientation. It is not applied: the pixels stay in stored order."""
    nifti: tuple[float, ...] = ()
    """A NIfTI's sform and qform codes, then the 4 × 4 matrix from sform's world to qform's."""

    @classmethod
    def named(cls, names: Iterable[str], shape: Sequence[int]) -> "Geometry":
        """Make axes from letters. An axis with an unknown or repeated letter is guessed."""
        axes: list[Axis] = []
        for name in names:
            known = name in NAMES and name not in (axis.name for axis in axes)
            axes.append(Axis(name if known else UNNAMED, stated=known))
        if len(long := [n for n in shape if n > 1]) > 2 and not any(a.stated for a in axes):
            last = max(i for i, n in enumerate(shape) if n > 1)
            axes[last] = Axis("C" if long[-1] <= FEW_CHANNELS else UNNAMED, stated=False)
        return cls(tuple(axes)).assumed(shape)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        direction = values["direction"] and tuple(map(tuple, values["direction"]))
        others = {name: values[name] for name in ("section", "orientation") if name in values}
        axes = tuple(map(Axis.from_plain, values["axes"]))
        return cls(axes, direction, nifti=tuple(values.get("nifti", ())), **others)

    def as_plain(self) -> dict[str, Any]:
        direction = self.direction and [list(row) for row in self.direction]
        others = {
            one.name: list(value) if isinstance(value, tuple) else value
            for one in fields(self)[2:]
            if (value := getattr(self, one.name)) != one.default
        }
        return {"axes": [axis.as_plain() for axis in self.axes], "direction": direction, **others}

    @property
    def names(self) -> str:
        return "".join(axis.name for axis in self.axes)

    @property
    def unit(self) -> str | None:
        """The unit of `spacing`, which is that of X."""
        return next((self[name].unit for name in "XYZ" if self[name].unit), None)

    @property
    def calibrated(self) -> bool:
        return any(a.unit or a.step not in (None, 1) for a in self.axes if a.name != "C")

    @property
    def stated(self) -> bool:
        """Whether every axis's name is known and not guessed, apart from Y and X."""
        return all(axis.stated or axis.name in f"YX{UNNAMED}" for axis in self.axes)

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(axis.step or 1.0 for axis in self.uniform().axes if axis.name in SPACE)

    def __getitem__(self, name: str) -> Axis:
        return next((axis for axis in self.axes if axis.name == name), Axis(name))

    def assumed(self, shape: Sequence[int]) -> Self:
        """Give unnamed axes the free names, from the right. An axis of length one needs none."""
        free = [name for name in "XYZTC" if name not in self.names]
        unnamed = [i for i, axis in enumerate(self.axes) if axis.name == UNNAMED][::-1]
        to_name = [i for i in unnamed if shape[i] > 1]
        singletons = [i for i in unnamed if shape[i] == 1]
        to_name += singletons[: max(len({"X", "Y"} & set(free)) - len(to_name), 0)]
        axes = list(self.axes)
        for i, name in zip(sorted(to_name, reverse=True), free, strict=False):
            axes[i] = axes[i].renamed(name, stated=False)
        if len(axes) > 1 and not {"Y", "X"} <= {axis.name for axis in axes}:  # Such as a kymograph.
            return self.with_axes(replace(a, name=UNNAMED) for a in axes).assumed(shape)
        return self.with_axes(axes)

    def with_axes(self, axes: Iterable[Axis]) -> Self:
        return replace(self, axes=tuple(axes))

    def with_channels_at(self, place: int | None, shape: Sequence[int]) -> Self:
        """Make the axis at `place` the channel axis, or none. Guess the others' names as needed."""
        old = self["C"] if place is None else self.axes[place]
        if place == (self.names.index("C") if "C" in self.names else None):
            return self.with_axes(replace(a, stated=True) if a == old else a for a in self.axes)
        axes = [
            axis
            if axis.stated and axis.name != "C" and old.name not in "YX"
            else replace(axis, name=UNNAMED, stated=False)
            for axis in self.axes
        ]
        if place is not None:
            axes[place] = Axis("C")
        return self.with_axes(axes).assumed(shape)

    def uniform(self, unit: str | None = None) -> Self:
        """Convert the spatial axes to one unit. An axis without a step takes that of X."""
        unit = unit or self.unit
        usual = next((self[n].in_unit(unit).step for n in "XYZ" if self[n].step), None)
        return self.with_axes(
            replace(a.in_unit(unit), step=a.in_unit(unit).step or usual) if a.name in SPACE else a
            for a in self.axes
        )

    def affine(self) -> Array:
        """The matrix that takes (z, y, x, 1) in pixels to world coordinates in `unit`."""
        axes, matrix = [self.uniform()[name] for name in SPACE], np.eye(4)
        matrix[:3, :3] = np.array(self.direction or np.eye(3)) * [a.step or 1.0 for a in axes]
        matrix[:3, 3] = [axis.origin for axis in axes]
        return matrix

    def with_affine(self, matrix: Array, unit: str | None) -> Self:
        steps = np.linalg.norm(matrix[:3, :3], axis=0)
        if not (np.isfinite(matrix).all() and steps.all()):
            return self
        axes = [
            replace(a, step=float(steps[i]), unit=unit, origin=float(matrix[i, 3]))
            if (i := SPACE.find(a.name)) >= 0
            else a
            for a in self.axes
        ]
        direction = tuple(map(tuple, (matrix[:3, :3] / steps).tolist()))
        return replace(self, axes=tuple(axes), direction=direction)

    def sampled(self, factors: Sequence[float], starts: Sequence[int]) -> Self:
        """The geometry of a window at `starts`, on a level with pixels `factors` times as large."""
        filled = self.uniform()
        steps = [
            a.step or (convert(b.step, b.unit, a.unit) if b.step else 1.0)
            for a, b in zip(self.axes, filled.axes, strict=True)
        ]
        moves = np.multiply(steps, np.multiply(starts, factors) + np.subtract(factors, 1) / 2)
        if self.direction:
            places = [i for i, axis in enumerate(self.axes) if axis.name in SPACE]
            rows = [SPACE.index(self.axes[i].name) for i in places]
            moves[places] = np.array(self.direction)[np.ix_(rows, rows)] @ moves[places]
        axes = list(self.axes)
        for i, a in enumerate(self.axes):
            factor, move = float(factors[i]), float(moves[i])
            if factor == 1 and move and a.ticks and a.name not in SPACE:
                axes[i] = a.starting_at(starts[i])
            elif factor != 1 or move:
                axes[i] = replace(a, step=steps[i] * factor, origin=a.origin + move, ticks=())
        return self.with_axes(axes)

    def pixel_size(self) -> str:
        """The spacing as text, such as "2 × 0.5 × 0.5 µm"."""
        sizes = " × ".join(f"{step:.6g}" for step in self.spacing)
        return f"{sizes} {SYMBOLS[self.unit]}" if self.unit else sizes
