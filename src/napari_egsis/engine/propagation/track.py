"""Follow one object from its slice in both directions, until it ends."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.propagation.appearance import Examples
from napari_egsis.engine.propagation.filters import smooth
from napari_egsis.engine.propagation.sections import Section, bounds, depths
from napari_egsis.engine.propagation.template import Template

_FADED = 0.4
"""The object has ended when its outline has less than this share of the first one's contrast."""
_RIVAL = 2.0
"""The log-odds against what looked like the object on the last slice, but was not."""
_FLOW = 8
"""The radius, in working pixels, over which optical flow is taken to be uniform."""
_MISMATCH = 1.0
"""In radii: how far from its start the flow there and back may end."""


@dataclass(frozen=True)
class _State:
    """What one slice hands to the next, in a window of the working grid."""

    window: Window
    mask: Array
    examples: Examples
    rivals: Array


class Track:
    """The sections on either side of a `start`. Each is found once, when it is first asked for."""

    def __init__(self, index: int, start: Section, template: Callable[[], Template]) -> None:
        """The `template` is made when it is first needed, so that the start can be shown."""
        self.index, self.start, self.template = index, start, template
        self._sections: dict[int, Section | None] = {index: start}
        self._states: dict[int, _State] = {}

    def at(self, index: int) -> Section | None:
        """The slice before it, coming from the start, must have been asked for and have had one."""
        if index not in self._sections:
            self._sections[index] = self._step(index, 1 if index > self.index else -1)
        return self._sections[index]

    def _step(self, index: int, direction: int) -> Section | None:
        """Optical flow moves the last outline to where the object is expected."""
        template = self.template()
        last = self._states.get(direction) or self._first(template)
        window = template.around(bounds(last.mask).moved(last.window.starts))
        now, then = (smooth(template.brightness(z, window), 2) for z in (index, index - direction))
        origins = _origins(now, then, _MISMATCH * template.radius)
        before = depths(placed(last.mask, last.window, window))
        expected = ndimage.map_coordinates(before, origins, order=1, mode="nearest")
        rivals = placed(last.rivals, last.window, window)
        rivals = ndimage.map_coordinates(rivals, origins, order=0) & (expected < 0)
        match = template.match(index, window, expected, last.examples, -_RIVAL * rivals)
        if match is None or match.contrast < _FADED:
            return None
        found = match.depth > 0
        agreement = (found & (expected > 0)).sum() / (found | (expected > 0)).sum()
        section = template.section(index, window, match, 1 - agreement * min(match.contrast, 1))
        self._states[direction] = _State(window, found, match.examples, match.rivals)
        return section if section.mask.any() else None

    def _first(self, template: Template) -> _State:
        window = template.around(self.start.window.scaled(1 / template.width))
        mask = template.coarse(self.start.on(template.native(window)) > 0)
        return _State(window, mask, template.examples_on(self.index, window, mask), mask & False)


def _origins(now: Array, then: Array, tolerance: float) -> Array:
    """(2, y, x): where each pixel was on the slice before.

    Flow counts only where the reverse flow leads back. A look-alike that has just appeared would
    otherwise be taken to come from the object.
    """
    from skimage.registration import optical_flow_ilk  # Slow to load.

    places = np.indices(now.shape)
    back, forth = (
        optical_flow_ilk(*pair, radius=_FLOW, num_warp=2) for pair in ((now, then), (then, now))
    )
    forth = [ndimage.map_coordinates(one, places + back, order=1, mode="nearest") for one in forth]
    return np.asarray(places + back * (np.hypot(*(back + forth)) < tolerance))
