"""The result of following, and how the sections of one slice make its labels."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.propagation.sections import SURE, Section
from napari_egsis.engine.seeded.solver import softmax


class Claim(NamedTuple):
    """A section of the class `mark`, which comes from so many slices away."""

    mark: int
    offset: int
    section: Section


def merged(claims: Sequence[Claim]) -> list[Claim]:
    """One for each class. Where an object arrives from two slices, the nearer has more say.

    None has a say far from its own outline, since it may not know of a branch there.
    """
    found = []
    for mark in dict.fromkeys(claim.mark for claim in claims):
        own = [claim for claim in claims if claim.mark == mark]
        if len(own) == 1:
            found += own
            continue
        windows = [claim.section.window for claim in own]
        window = Window.of(
            np.min([w.starts for w in windows], axis=0), np.max([w.stops for w in windows], axis=0)
        )
        fields: dict[int, Array] = {}
        for _, offset, section in own:
            field = fields.setdefault(offset, np.full(window.shape, -SURE, np.float32))
            area = field[section.window.within(window)]
            np.maximum(area, section.odds, out=area)
        odds = np.array(list(fields.values()))
        distances = np.maximum(np.abs(list(fields)), 1e-3)[:, None, None]
        weights = np.minimum(1 + odds / SURE, 1) / distances + 1e-6
        odds = np.average(odds, axis=0, weights=weights)
        nearest = min(abs(offset) for offset in fields)
        found.append(Claim(mark, nearest, Section(window, odds.astype(np.float16))))
    return found


def painted(claims: Sequence[Claim], shape: tuple[int, ...], background: int) -> Array:
    """Each pixel goes to the surest claim, but first to one that starts on this slice."""
    labels, best = np.full(shape, background, np.uint16), np.zeros(shape, np.float32)
    for mark, offset, section in claims:
        area = section.window.slices
        odds = section.odds + SURE * (section.mask & (offset == 0))
        labels[area][odds > best[area]] = mark
        np.maximum(best[area], odds, out=best[area])
    return labels


@dataclass(frozen=True)
class Followed:
    """As a `Solution`, but without a graph."""

    labels: Array
    ids: Array
    fixed: Array
    """Nonzero where a seed settled the label."""
    axis: int
    doubts: Array
    """Of each slice along the axis, from 0 to 1."""
    claims: Sequence[Sequence[Claim]]
    """Of each slice. Their marks, and that of the `background`, are 1 + a place in `ids`."""
    background: int
    awaited: Future[Any] | None = None
    graph: None = None
    history: None = None

    def probabilities(self) -> Array:
        """(class, ...) float32 in ascending order of id. The largest is always the label's."""
        check_size("The array of probabilities", self.labels.size, len(self.ids))
        out = np.empty((len(self.ids), *self.labels.shape), np.float32)
        for index, plane in enumerate(np.moveaxis(out, self.axis + 1, 0)):
            plane[...] = self._shares(index)[np.argsort(self.ids)]
        return out

    def uncertainty(self) -> Array:
        """From 0 where one class is certain to 1 where the best two tie."""
        out = np.empty(self.labels.shape, np.float32)
        for index, plane in enumerate(np.moveaxis(out, self.axis, 0)):
            second, best = np.partition(self._shares(index), -2, axis=0)[-2:]
            plane[...] = second / best
        return out

    def _shares(self, index: int) -> Array:
        labels, fixed = (np.moveaxis(one, self.axis, 0)[index] for one in (self.labels, self.fixed))
        scores = np.full((len(self.ids), *labels.shape), -SURE, np.float32)
        scores[self.background - 1] = 0
        for mark, _, section in self.claims[index]:
            scores[mark - 1][section.window.slices] = section.odds
        own = labels == self.ids[:, None, None]
        rival = np.where(own, -np.inf, scores).max(axis=0)
        scores = np.where(own, np.maximum(scores, rival + 0.1), scores)
        return np.where(fixed > 0, own, softmax(scores))
