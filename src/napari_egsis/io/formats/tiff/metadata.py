"""What a dialect says of a series, in the form that all dialects share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS

RECORD_KEY = "egsis"
Sizes = dict[str, Axis]


@dataclass(frozen=True)
class Metadata:
    sizes: Sizes = field(default_factory=dict)
    """The steps of T, Z, Y and X, by name."""
    stack: Mapping[str, int] | None = None
    """The axes that the pages run through, with their lengths, where tifffile's are not right."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names along an axis, such as those of the channels (C) or stage positions (R)."""
    acquired: float | None = None
    height: float | None = None
    record: dict[str, Any] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    means_channels: bool = True
    """False if the axis C may only be tifffile's default name for the planes of any stack."""
    may_be_photograph: bool = False
    """Whether a palette may give the true colors, and not just a lookup table for display."""
    finish: Callable[[Source], Source] = lambda source: source
    """A last step, for what a dialect can decide only once the axes have their names."""


def lengths(x: Any, y: Any, z: Any = None, unit: Any = "micrometer") -> Sizes:
    """The Z, Y and X axes, or none if X has no unit of length. Metres become micrometres.

    `z` is the step between slices, or a list of their heights.
    """
    depth = Axis("Z").at(z, unit) if isinstance(z, list) else Axis("Z").sized(z, unit)
    axes = (depth, Axis("Y").sized(y, unit), Axis("X").sized(x, unit))
    if axes[-1].unit not in LENGTHS:
        return {}
    return {a.name: a.in_unit("micrometer") if a.unit == "meter" else a for a in axes}


def times(stamps: Any = (), interval: Any = None, unit: str = "second") -> Sizes:
    """The T axis from measured time stamps or, without usable ones, from the nominal interval."""
    return {"T": Axis("T").sized(interval, unit).at(stamps, unit)}


def refusal(kind: str, reason: str, remedy: str = "Export it as OME-TIFF") -> InputError:
    return InputError(f"It is {kind} {reason}. {remedy}.")
