"""Ask SAM about one class in several ways, and weigh its masks by the seeds and the draft.

The draft is the graph's result without SAM. It knows about how far a stroke is meant to reach,
which points on the stroke do not tell.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.sam.marks import Mark, spread
from napari_egsis.engine.sam.network import (
    FIRST_CORNER,
    INSIDE,
    LAST_CORNER,
    OUTSIDE,
    Embedded,
    Mask,
    Prompt,
)
from napari_egsis.engine.sam.views import CELLS, View
from napari_egsis.engine.seeded.solver import softmax

_POINTS = 6
"""Marks of each kind in one prompt. SAM's masks fray with more."""
_APART = 48
"""Marks that are asked about alone. The graph answers for any further ones."""
_CORE = 4
"""Points that stand for the draft."""
_FAULT = 4.0
"""What a mask's score, a log-probability, loses if it is wholly against the marks."""
_WHOLE = 1.5
"""What the largest mask gains. People mean whole objects, and SAM is surer of their parts."""
_TIE = 0.1
"""Masks whose scores are about this close are blended, which leaves their disputes to the graph."""


@dataclass(frozen=True)
class Question:
    """Where one class is, in one view. Marks are those in the view, the longest first."""

    sam: Embedded
    view: View
    own: list[Mark]
    rivals: list[Mark]
    draft: Array | None = None
    """The cells that the draft gives to the class."""
    box: Array | None = None
    """The cells inside it."""
    corners: Iterable[Array] = ()

    def answer(self) -> Mask:
        inside = [point for mark in self.own[:_POINTS] for point in mark.points(2)]
        outside = [mark.centre for mark in self.rivals if mark.centre is not None][:_POINTS]
        together = self._prompt(inside, outside, self.corners)
        clicked = all(mark.centre is not None for mark in self.own)
        masks: list[Mask] = []
        if self.box is not None:
            masks += self.sam.masks(self._prompt(corners=self.corners)) if inside or outside else []
        elif len(self.own) > 1 or outside:
            union, largest = self._one_by_one()
            masks.append(union)
            # SAM has learned to take clicks in turn. Their order is unknown, but may be guessed.
            together = replace(together, after=largest) if clicked else together
        masks += self.sam.masks(together)
        if self.draft is not None and self.own[0].centre is None:
            core = ndimage.binary_erosion(self.draft, iterations=2)
            if len(cells := np.argwhere(core if core.any() else self.draft)):
                masks += self.sam.masks(self._prompt(self.view.pixels(spread(cells, _CORE))))
        return _blend(masks, self._weights(masks, self.own, self.draft))

    def _prompt(
        self,
        inside: Iterable[Array] = (),
        outside: Iterable[Array] = (),
        corners: Iterable[Array] = (),
    ) -> Prompt:
        points = [*zip(corners, (FIRST_CORNER, LAST_CORNER), strict=False)]
        points += [(at, INSIDE) for at in inside] + [(at, OUTSIDE) for at in outside]
        placed = ((self.view.places(at), kind) for at, kind in points)
        return Prompt(tuple((y, x, kind) for (y, x), kind in placed))

    def _one_by_one(self) -> tuple[Mask, tuple[Prompt, int]]:
        """The union of each mark's own object, and the prompt and the mask of the largest.

        The marks may be on separate objects, which one prompt would run together. But each further
        object makes that less likely than one of several parts.
        """
        found: list[Mask] = []
        origins = []
        for mark in self.own[:_APART]:
            if not any(self._covered(mask.odds, [mark]) > 0.9 for mask in found):
                masks = self.sam.masks(prompt := self._prompt(mark.points(2)))
                found.append(_blend(masks, weights := self._weights(masks, [mark], None)))
                origins.append((prompt, int(weights.argmax())))
        quality = float(np.mean([mask.quality for mask in found]) / np.sqrt(len(found)))
        union = Mask(np.max([mask.odds for mask in found], axis=0), quality)
        return union, origins[_areas(found).argmax()]

    def _weights(self, masks: list[Mask], own: list[Mark], draft: Array | None) -> Array:
        """How likely each of the masks is, as an answer to the marks `own`."""
        scores, areas = np.array([self._score(mask, own, draft) for mask in masks]), _areas(masks)
        scores += _WHOLE * np.minimum(areas / areas[scores >= scores.max() - _WHOLE].max(), 1)
        return softmax(scores / _TIE).astype(np.float32)

    def _score(self, mask: Mask, own: list[Mark], draft: Array | None) -> float:
        odds, inside = mask.odds, mask.odds > 0
        area = np.count_nonzero(inside) + 1
        stability = (np.count_nonzero(odds > 1) + 1) / (np.count_nonzero(odds > -1) + 1)
        astray = self._unmarked(inside, own) if self.box is None else inside & ~self.box
        faults = (
            np.hstack([inside[[0, -1]], inside.T[[0, -1]]]).mean()  # The frame is seldom meant.
            + np.count_nonzero(astray) / area
            + self._covered(odds, self.rivals)
            - self._covered(odds, own)
        )
        score = np.log(mask.quality * stability + 1e-4) - _FAULT * faults
        if draft is not None:
            score += np.count_nonzero(inside & draft) / (np.count_nonzero(inside | draft) + 1)
        return float(score)

    def _covered(self, odds: Array, marks: list[Mark]) -> float:
        """The shares of the marks that a mask holds. Each counts for less where there are many."""
        if not marks:
            return 0.0
        sizes = np.array([len(mark.pixels) for mark in marks])
        held = self.view.read(odds, np.vstack([mark.pixels for mark in marks])) > 0
        return float(held @ np.repeat(1 / sizes, sizes) / np.sqrt(len(marks)))

    def _unmarked(self, inside: Array, own: list[Mark]) -> Array:
        """The pieces of a mask that no mark lies on, such as look-alikes nearby."""
        pieces, count = ndimage.label(inside)
        cells = self.view.places(np.vstack([mark.pixels for mark in own])) * CELLS
        unmarked = np.ones(count + 1, bool)
        unmarked[0] = unmarked[pieces[*cells.astype(int).T]] = False
        return np.asarray(unmarked.take(pieces))


def _areas(masks: list[Mask]) -> Array:
    return np.array([np.count_nonzero(mask.odds > 0) + 1 for mask in masks])


def _blend(masks: list[Mask], weights: Array) -> Mask:
    odds = np.tensordot(weights, [mask.odds for mask in masks], 1)
    return Mask(odds, float(weights @ [mask.quality for mask in masks]))
