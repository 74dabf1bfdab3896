"""One axis of an array: its name, and where its pixels lie in space or time."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_egsis.io.source.units import LENGTHS, TIMES, convert, parse_unit, rounded


@dataclass(frozen=True)
class Axis:
    name: str
    step: float | None = None
    """The distance from one pixel to the next. None if it is unknown."""
    unit: str | None = None
    origin: float = 0.0
    """The position of the first pixel's centre."""
    stated: bool = True
    """False if the axis's name was guessed."""
    ticks: tuple[float, ...] = ()
    """On an uneven axis, each pixel's distance from the origin, in units of the mean `step`."""

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), ticks=tuple(values.get("ticks", ())))

    def as_plain(self) -> dict[str, Any]:
        values = asdict(self)
        ticks = list(values.pop("ticks"))
        return values | ({"ticks": ticks} if ticks else {})

    def sized(self, step: Any, unit: Any = None, origin: float = 0.0) -> Self:
        """Set the step and the unit as a file gives them. Zero, NaN and infinity mean unknown."""
        if step is None or not 0 < abs(float(step)) < math.inf:
            return self
        factor, known = parse_unit(str(unit).strip()) if unit else (1.0, None)
        step, origin = abs(float(step)) * factor, float(origin) * factor
        return replace(self, step=step, unit=known, origin=origin, ticks=())

    def at(self, positions: ArrayLike, unit: str | None) -> Self:
        """Set the step from each pixel's position, if there are several and they are monotonic."""
        stated = np.asarray(positions, float)
        # As a float, a time since 1970 is only precise to a microsecond.
        digits = 6 if unit == "second" else 12
        away = np.round(stated - stated[:1], digits)
        gaps = np.diff(away)
        if not (len(gaps) and np.isfinite(gaps).all() and ((gaps > 0).all() or (gaps < 0).all())):
            return self
        step = rounded(away[-1] / len(gaps))
        even = np.allclose(gaps, step, rtol=0, atol=10.0**-digits)
        return replace(self.sized(step, unit), ticks=() if even else tuple((away / step).tolist()))

    def position(self, index: int) -> float:
        """The position of a pixel's centre."""
        steps = self.ticks[index] if index < len(self.ticks) else index
        return rounded(self.origin + steps * (self.step or 1.0))

    def seconds(self, index: int) -> float | None:
        """A frame's time, if the axis has a step in a unit of time."""
        timed = self.step and self.unit in TIMES
        return convert(self.position(index), self.unit, "second") if timed else None

    def starting_at(self, index: int) -> Self:
        """The axis without the pixels before `index`."""
        ticks = tuple(tick - self.ticks[index] for tick in self.ticks[index:])
        return replace(self, origin=self.position(index), ticks=ticks)

    def renamed(self, name: str, *, stated: bool) -> "Axis":
        """Rename the axis. It loses its step if it changes from time to space, or the reverse."""
        kept = self if self.unit not in (LENGTHS if name == "T" else TIMES) else Axis(name)
        return replace(kept, name=name, stated=stated)

    def in_unit(self, unit: str | None) -> Self:
        step = self.step and convert(self.step, self.unit, unit)
        return replace(self, step=step, unit=unit, origin=convert(self.origin, self.unit, unit))
