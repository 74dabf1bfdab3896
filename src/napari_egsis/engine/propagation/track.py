"""Follow one object from its slice in both directions, until it ends."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.propagation.appearance import Examples
from napari_egsis.engine.propagation.filters import smooth
from napari_egsis.engine.propagation.object_model import ObjectModel
from napari_egsis.engine.propagation.sections import Section, signed_distance

_MIN_CONTRAST = 0.4
"""The object has ended when its outline has less than this share of the first one's contrast."""
_DISTRACTOR_ODDS = 2.0
"""The log-odds against a distractor: what looked like the object on the last slice but was not."""
_FLOW_RADIUS = 8
"""The radius, in working pixels, over which optical flow is taken to be uniform."""
_FLOW_TOLERANCE = 1.0
"""Flow forwards and then backwards may end this many object radii from where it started."""


@dataclass(frozen=True)
class _State:
    """The state that a track carries to the next slice, in a window of the working grid."""

    window: Window
    mask: Array
    examples: Examples
    distractors: Array


class SliceTrack:
    """An object's sections on both sides of its `start`, each computed when first needed."""

    def __init__(self, index: int, start: Section, model: Callable[[], ObjectModel]) -> None:
        """`model` is called only when the first step is taken, so the start can be shown early."""
        self.index, self.start, self.model = index, start, model
        self._sections: dict[int, Section | None] = {index: start}
        self._states: dict[int, _State] = {}

    def at(self, index: int) -> Section | None:
        """The section on a slice, or None. The slices between it and the start must have theirs."""
        if index not in self._sections:
            self._sections[index] = self._step(index, 1 if index > self.index else -1)
        return self._sections[index]

    def _step(self, index: int, direction: int) -> Section | None:
        """Find the object on the next slice, near where optical flow moves its last outline."""
        model = self.model()
        last = self._states.get(direction) or self._first(model)
        window = model.around(bounds(last.mask).moved(last.window.starts))
        now, then = (smooth(model.brightness(z, window), 2) for z in (index, index - direction))
        origins = _origins(now, then, _FLOW_TOLERANCE * model.radius)
        before = signed_distance(placed(last.mask, last.window, window))
        expected = ndimage.map_coordinates(before, origins, order=1, mode="nearest")
        distractors = placed(last.distractors, last.window, window)
        distractors = ndimage.map_coordinates(distractors, origins, order=0) & (expected < 0)
        match = model.match(index, window, expected, last.examples, -_DISTRACTOR_ODDS * distractors)
        if match is None or match.contrast < _MIN_CONTRAST:
            return None
        found = match.depth > 0
        agreement = (found & (expected > 0)).sum() / (found | (expected > 0)).sum()
        section = model.section(index, window, match, 1 - agreement * min(match.contrast, 1))
        self._states[direction] = _State(window, found, match.examples, match.distractors)
        return section if section.mask.any() else None

    def _first(self, model: ObjectModel) -> _State:
        window = model.around(self.start.window.scaled(1 / model.width))
        mask = model.coarse(self.start.on(model.native(window)) > 0)
        return _State(window, mask, model.examples_on(self.index, window, mask), mask & False)


def _origins(now: Array, then: Array, tolerance: float) -> Array:
    """The (yx, y, x) position that each pixel had on the slice before, by optical flow.

    Flow counts only where the reverse flow leads back. Otherwise a distractor that has just
    appeared would seem to come from the object.
    """
    from skimage.registration import optical_flow_ilk  # Slow to load.

    places = np.indices(now.shape)
    back = optical_flow_ilk(now, then, radius=_FLOW_RADIUS, num_warp=2)
    forth = optical_flow_ilk(then, now, radius=_FLOW_RADIUS, num_warp=2)
    forth = [ndimage.map_coordinates(one, places + back, order=1, mode="nearest") for one in forth]
    return np.asarray(places + back * (np.hypot(*(back + forth)) < tolerance))
