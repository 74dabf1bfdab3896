"""How uncertain each slice is, and where the user should check whether an object has ended."""

from collections.abc import Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.propagation.solution import Candidate
from napari_egsis.engine.propagation.track import FollowedObject

_MAX_NAMED = 5
_SPECK = 0.05


def slice_uncertainty(
    objects: Sequence[FollowedObject], index: int, present: Sequence[Candidate]
) -> float:
    """The highest uncertainty of the objects on a slice, or 1 if the end of one is uncertain.

    An object has not ended if its class is `present` in its place, from another marked slice.
    """
    values = [0.0]
    for one in objects:
        before = index - (1 if index > one.track.index else -1)
        if section := one.sections.get(index):
            values.append(section.uncertainty)
        elif (last := one.sections.get(before)) and index in one.track.uncertain_ends:
            if _is_speck(one, objects):
                continue
            own = (other.section for other in present if other.mark == one.mark)
            if not any((section.on(last.window)[last.mask] > 0).any() for section in own):
                values.append(1.0)
    return float(max(values))


def _is_speck(one: FollowedObject, objects: Sequence[FollowedObject]) -> bool:
    """Whether an object began as a tiny part of its class on its marked slice."""
    alike = (o for o in objects if (o.mark, o.track.index) == (one.mark, one.track.index))
    return bool(one.track.start.mask.sum() < _SPECK * max(o.track.start.mask.sum() for o in alike))


def request_for_correction(uncertainties: Array, first: int = 0) -> str:
    """Ask for marks where the end of an object is uncertain. Slices are counted from `first`."""
    ends = (first + np.flatnonzero(uncertainties == 1)).tolist()
    if not ends:
        return ""
    where = f"slice{'s' * (len(ends) > 1)} {', '.join(map(str, ends[:_MAX_NAMED]))}"
    where += f" and {len(ends) - _MAX_NAMED} more" * (len(ends) > _MAX_NAMED)
    return (
        f"An object may not really end at {where}. Paint on it there if it goes on, or else paint "
        "background in its place."
    )
