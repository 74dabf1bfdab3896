"""Follow one object from its slice in both directions, until it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.propagation.network import uncertainty_of
from napari_egsis.engine.propagation.object_model import ObjectModel, View
from napari_egsis.engine.propagation.sections import MAX_ODDS, Section
from napari_egsis.engine.propagation.step import next_odds, touching_look_alikes

_MAX_UNCERTAINTY = 0.22
"""An object has ended when its next section is more uncertain than this."""
_MAX_UNCERTAINTY_IN_GROUP = 0.35
"""The same for an object whose neighbors are followed too, and keep it from straying."""
_CLEAR_END = 0.28
"""An end is uncertain if the section that was refused is less uncertain than this."""
_MIN_LOOK_ALIKE = 0.3
"""A look-alike on the marked slice counts if it has this share of the object's area."""


class SliceTrack:
    """An object's sections on both sides of its `start`, each computed when first needed."""

    def __init__(self, index: int, start: Section, model: Callable[[], ObjectModel]) -> None:
        """`model` is called only when the first step is taken, so the start can be shown early."""
        self.index, self.start, self.model = index, start, model
        self.neighbors: Sequence[SliceTrack] = ()
        """The tracks that touch this one at the start. They compete with it for pixels."""
        self._sections: dict[int, Section | None] = {index: start}
        self.uncertain_ends: set[int] = set()
        """The slices on which the track has ended, although the object may go on."""

    def at(self, index: int) -> Section | None:
        """The section on a slice, or None if the object has ended before it."""
        direction = 1 if index > self.index else -1
        for z in () if index in self._sections else range(self.index, index + direction, direction):
            if z not in self._sections:
                self._sections[z] = self._sections[z - direction] and self._step(z, direction)
        return self._sections[index]

    def _step(self, index: int, direction: int) -> Section | None:
        model, last = self.model(), self._sections[index - direction]
        assert last
        window = model.around(bounds(last.mask).moved(last.window.starts).scaled(1 / model.width))
        native = model.native(window)
        own, rival = last.on(native), np.full(native.shape, -MAX_ODDS, np.float16)
        for track in self.neighbors:
            if section := track.at(index - direction):
                np.maximum(rival, section.on(native), out=rival)
        mask = model.coarse(own > np.maximum(rival, 0))
        if not mask.any():
            return None
        others = model.coarse(rival > 0) & ~mask
        now, then = (model.view(z, window) for z in (index, index - direction))

        def odds_from(mask: Array, velocity: Array, now: View = now) -> Array:
            planes = model.inputs(now, then, mask, others, np.zeros(mask.shape))
            return next_odds(planes, mask, model.radius, velocity)

        earlier = last if last is self.start else self._sections[index - 2 * direction] or last
        odds = odds_from(mask, (last.centre - earlier.centre) / model.width)
        if uncertainty_of(odds) < (_MAX_UNCERTAINTY_IN_GROUP if others.any() else _MAX_UNCERTAINTY):
            return model.section(index, window, odds)
        # An object that would end here may go on in a branch that touches it.
        appearance = model.appearance_odds(index - direction, window)
        for piece in touching_look_alikes(appearance, mask | others, mask, model.radius):
            branch = odds_from(piece, np.zeros(2))
            if uncertainty_of(branch) < _MAX_UNCERTAINTY and not self._starts_beside_look_alike():
                return model.section(index, window, branch)
        beyond = 1.0
        if 0 <= index + direction < model.depth:
            beyond = uncertainty_of(
                odds_from(mask, np.zeros(2), model.view(index + direction, window))
            )
        if uncertainty_of(odds) < _CLEAR_END or beyond < _MAX_UNCERTAINTY:
            self.uncertain_ends.add(index)
        return None

    def _starts_beside_look_alike(self) -> bool:
        """If so, the user has shown that touching does not make a look-alike part of the object."""
        model = self.model()
        window = model.around(self.start.window.scaled(1 / model.width))
        mask = model.coarse(self.start.on(model.native(window)) > 0)
        pieces = touching_look_alikes(
            model.appearance_odds(self.index, window), mask, mask, model.radius
        )
        return any(piece.sum() > _MIN_LOOK_ALIKE * mask.sum() for piece in pieces)


@dataclass
class FollowedObject:
    """A track within one solve, in which marked slices may cut it short or take parts of it."""

    mark: int
    track: SliceTrack
    sections: dict[int, Section | None] = field(default_factory=dict)
    """Its section on each slice that has been reached, or None where it has ended."""
