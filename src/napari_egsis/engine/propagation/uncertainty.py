"""How uncertain each slice is, and where the user should check whether an object has ended."""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.propagation.solution import Candidate
from napari_egsis.engine.propagation.track import FollowedObject

_ABRUPT = 0.4
"""An end is uncertain if the last section still had this share of the marked one's area."""
_MAX_NAMED = 5


def slice_uncertainty(
    objects: Iterable[FollowedObject], index: int, present: Sequence[Candidate]
) -> float:
    """The highest uncertainty of the objects on a slice, or 1 if one of them ends abruptly.

    An object has not ended if its class is `present` in its place, from another marked slice.
    """
    values = [0.0]
    for one in objects:
        before = index - (1 if index > one.track.index else -1)
        if section := one.sections.get(index):
            values.append(section.uncertainty)
        elif (last := one.sections.get(before)) and not one.track.at(index):
            own = (other.section for other in present if other.mark == one.mark)
            if not any((section.on(last.window)[last.mask] > 0).any() for section in own):
                values.append(min(last.mask.sum() / (_ABRUPT * one.track.start.mask.sum()), 1))
    return float(max(values))


def request_for_correction(uncertainties: Array, first: int = 0) -> str:
    """Ask for marks where objects end abruptly, if any do. Slices are counted from `first`."""
    ends = (first + np.flatnonzero(uncertainties == 1)).tolist()
    if not ends:
        return ""
    where = f"slice{'s' * (len(ends) > 1)} {', '.join(map(str, ends[:_MAX_NAMED]))}"
    where += f" and {len(ends) - _MAX_NAMED} more" * (len(ends) > _MAX_NAMED)
    return (
        f"An object may not really end at {where}. Paint on it there if it goes on, or else paint "
        "background in its place."
    )
