"""Prompt SAM for one class in several ways, and weigh its masks by the seeds and the draft.

The draft is the graph's result without SAM. It shows about how far a stroke is meant to reach,
which points on the stroke do not.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.sam.crops import CELLS, Crop
from napari_egsis.engine.sam.marks import Mark, spread_points
from napari_egsis.engine.sam.predictor import (
    FIRST_CORNER,
    INSIDE,
    LAST_CORNER,
    OUTSIDE,
    Mask,
    Predictor,
    Prompt,
)
from napari_egsis.engine.seeded.solver import softmax

_Points = Iterable[Array]
_MAX_MARKS = 6
"""A prompt has at most this many marks of each kind, since SAM's masks fray with more."""
_MAX_SINGLE_MARKS = 48
"""At most this many marks get a prompt of their own. The graph handles any others."""
_DRAFT_POINTS = 4
_CONFLICT_PENALTY = 4.0
"""A mask's score, a log-probability, falls by this much if it contradicts all the marks."""
_AREA_BONUS = 1.5
"""The largest mask gains this score: people mean whole objects, and SAM is surer of parts."""
_TEMPERATURE = 0.1
"""Masks whose scores are about this close are blended, and the graph settles their differences."""


@dataclass(frozen=True)
class MaskQuery:
    """The search for one class's mask in one crop, from the marks in the crop, longest first."""

    sam: Predictor
    crop: Crop
    own: list[Mark]
    others: list[Mark]
    draft: Array | None = None
    """A mask of the cells that the draft gives to the class."""
    box: Array | None = None
    """A mask of the cells inside the user's box."""
    corners: _Points = ()

    def best_mask(self) -> Mask:
        inside = [point for mark in self.own[:_MAX_MARKS] for point in mark.points(2)]
        outside = [mark.centre for mark in self.others if mark.centre is not None][:_MAX_MARKS]
        together = self._prompt(inside, outside, self.corners)
        clicked = all(mark.centre is not None for mark in self.own)
        masks: list[Mask] = []
        if self.box is not None:
            masks += self.sam.masks(self._prompt(corners=self.corners)) if inside or outside else []
        elif len(self.own) > 1 or outside:
            union, largest = self._one_by_one()
            masks.append(union)
            # SAM was trained on clicks in turn. The order is unknown, so the largest goes first.
            together = replace(together, after=largest) if clicked else together
        masks += self.sam.masks(together)
        if self.draft is not None and self.own[0].centre is None:
            core = ndimage.binary_erosion(self.draft, iterations=2)
            if len(cells := np.argwhere(core if core.any() else self.draft)):
                points = self.crop.pixels(spread_points(cells, _DRAFT_POINTS))
                masks += self.sam.masks(self._prompt(points))
        return _blend(masks, self._weights(masks, self.own, self.draft))

    def _prompt(self, inside: _Points = (), outside: _Points = (), corners: _Points = ()) -> Prompt:
        points = [*zip(corners, (FIRST_CORNER, LAST_CORNER), strict=False)]
        points += [(at, INSIDE) for at in inside] + [(at, OUTSIDE) for at in outside]
        placed = ((self.crop.places(at), kind) for at, kind in points)
        return Prompt(tuple((y, x, kind) for (y, x), kind in placed))

    def _one_by_one(self) -> tuple[Mask, tuple[Prompt, int]]:
        """The union of each mark's own mask, and the prompt and index of the largest mask.

        The marks may be on separate objects, which one prompt would merge. The union's quality
        falls with each further mask, since many masks are more often parts of one object.
        """
        found: list[Mask] = []
        origins = []
        for mark in self.own[:_MAX_SINGLE_MARKS]:
            if not any(self._covered(mask.odds, [mark]) > 0.9 for mask in found):
                masks = self.sam.masks(prompt := self._prompt(mark.points(2)))
                found.append(_blend(masks, weights := self._weights(masks, [mark], None)))
                origins.append((prompt, int(weights.argmax())))
        quality = float(np.mean([mask.quality for mask in found]) / np.sqrt(len(found)))
        union = Mask(np.max([mask.odds for mask in found], axis=0), quality)
        return union, origins[_areas(found).argmax()]

    def _weights(self, masks: list[Mask], own: list[Mark], draft: Array | None) -> Array:
        """The probability that each of the masks is the one that the marks `own` mean."""
        scores, areas = np.array([self._score(mask, own, draft) for mask in masks]), _areas(masks)
        largest = areas[scores >= scores.max() - _AREA_BONUS].max()
        scores += _AREA_BONUS * np.minimum(areas / largest, 1)
        return softmax(scores / _TEMPERATURE).astype(np.float32)

    def _score(self, mask: Mask, own: list[Mark], draft: Array | None) -> float:
        odds, inside = mask.odds, mask.odds > 0
        area = np.count_nonzero(inside) + 1
        stability = (np.count_nonzero(odds > 1) + 1) / (np.count_nonzero(odds > -1) + 1)
        stray = self._unmarked(inside, own) if self.box is None else inside & ~self.box
        faults = (
            np.hstack(
                [inside[[0, -1]], inside.T[[0, -1]]]
            ).mean()  # Objects seldom line the border.
            + np.count_nonzero(stray) / area
            + self._covered(odds, self.others)
            - self._covered(odds, own)
        )
        score = np.log(mask.quality * stability + 1e-4) - _CONFLICT_PENALTY * faults
        if draft is not None:
            score += np.count_nonzero(inside & draft) / (np.count_nonzero(inside | draft) + 1)
        return float(score)

    def _covered(self, odds: Array, marks: list[Mark]) -> float:
        """The sum of the marks' shares inside a mask, over the square root of their number."""
        if not marks:
            return 0.0
        sizes = np.array([len(mark.pixels) for mark in marks])
        held = self.crop.read(odds, np.vstack([mark.pixels for mark in marks])) > 0
        return float(held @ np.repeat(1 / sizes, sizes) / np.sqrt(len(marks)))

    def _unmarked(self, inside: Array, own: list[Mark]) -> Array:
        """The pieces of a mask that no mark lies on, such as look-alikes nearby."""
        pieces, count = ndimage.label(inside)
        cells = self.crop.places(np.vstack([mark.pixels for mark in own])) * CELLS
        unmarked = np.ones(count + 1, bool)
        unmarked[0] = unmarked[pieces[*cells.astype(int).T]] = False
        return np.asarray(unmarked.take(pieces))


def _areas(masks: list[Mask]) -> Array:
    return np.array([np.count_nonzero(mask.odds > 0) + 1 for mask in masks])


def _blend(masks: list[Mask], weights: Array) -> Mask:
    odds = np.tensordot(weights, [mask.odds for mask in masks], 1)
    return Mask(odds, float(weights @ [mask.quality for mask in masks]))
