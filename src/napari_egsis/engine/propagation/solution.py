"""The result of propagation, and how the sections on one slice become its labels."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.propagation.sections import MAX_ODDS, Section
from napari_egsis.engine.seeded.solver import softmax


class Candidate(NamedTuple):
    """A section of the class `mark`, propagated from `offset` slices away."""

    mark: int
    offset: int
    section: Section


def blend(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Blend the candidates into one per class, with more weight for those from nearer slices.

    A candidate has no weight far outside its own outline, since it may have missed a branch there.
    """
    found = []
    for mark in dict.fromkeys(candidate.mark for candidate in candidates):
        own = [candidate for candidate in candidates if candidate.mark == mark]
        if len(own) == 1:
            found += own
            continue
        windows = [candidate.section.window for candidate in own]
        starts, stops = [w.starts for w in windows], [w.stops for w in windows]
        window = Window.of(np.min(starts, axis=0), np.max(stops, axis=0))
        fields: dict[int, Array] = {}
        for _, offset, section in own:
            field = fields.setdefault(offset, np.full(window.shape, -MAX_ODDS, np.float32))
            area = field[section.window.within(window)]
            np.maximum(area, section.odds, out=area)
        odds = np.array(list(fields.values()))
        distances = np.maximum(np.abs(list(fields)), 1e-3)[:, None, None]
        weights = np.minimum(1 + odds / MAX_ODDS, 1) / distances + 1e-6
        odds = np.average(odds, axis=0, weights=weights)
        nearest = min(abs(offset) for offset in fields)
        found.append(Candidate(mark, nearest, Section(window, odds.astype(np.float16))))
    return found


def to_labels(candidates: Sequence[Candidate], shape: tuple[int, ...], background: int) -> Array:
    """Give each pixel to its likeliest candidate, preferring those that start on this slice."""
    labels, best = np.full(shape, background, np.uint16), np.zeros(shape, np.float32)
    for mark, offset, section in candidates:
        area = section.window.slices
        odds = section.odds + MAX_ODDS * (section.mask & (offset == 0))
        labels[area][odds > best[area]] = mark
        np.maximum(best[area], odds, out=best[area])
    return labels


@dataclass(frozen=True)
class PropagatedSolution:
    """A volume's propagated labels, with the interface of a `Solution` but no graph."""

    labels: Array
    ids: Array
    fixed: Array
    """A mask that is nonzero where a seed fixed the label."""
    axis: int
    slice_uncertainty: Array
    """The uncertainty of each slice along the axis, from 0 to 1. It is 1 at uncertain ends."""
    candidates: Sequence[Sequence[Candidate]]
    """The candidates on each slice. Their marks and `background` are 1 + an index into `ids`."""
    background: int
    awaited: Future[Any] | None = None
    graph: None = None
    history: None = None

    def probabilities(self) -> Array:
        """The (class, ...) probabilities by ascending id. The largest is always the label's."""
        check_size("The array of probabilities", self.labels.size, len(self.ids))
        out = np.empty((len(self.ids), *self.labels.shape), np.float32)
        for index, plane in enumerate(np.moveaxis(out, self.axis + 1, 0)):
            plane[...] = self._shares(index)[np.argsort(self.ids)]
        return out

    def uncertainty(self) -> Array:
        """Each voxel's uncertainty: 0 where one class is certain, 1 where the best two tie."""
        out = np.empty(self.labels.shape, np.float32)
        for index, plane in enumerate(np.moveaxis(out, self.axis, 0)):
            second, best = np.partition(self._shares(index), -2, axis=0)[-2:]
            plane[...] = second / best
        return out

    def _shares(self, index: int) -> Array:
        labels, fixed = (np.moveaxis(one, self.axis, 0)[index] for one in (self.labels, self.fixed))
        scores = np.full((len(self.ids), *labels.shape), -MAX_ODDS, np.float32)
        scores[self.background - 1] = 0
        for mark, _, section in self.candidates[index]:
            scores[mark - 1][section.window.slices] = section.odds
        own = labels == self.ids[:, None, None]
        runner_up = np.where(own, -np.inf, scores).max(axis=0)
        scores = np.where(own, np.maximum(scores, runner_up + 0.1), scores)
        return np.where(fixed > 0, own, softmax(scores))
