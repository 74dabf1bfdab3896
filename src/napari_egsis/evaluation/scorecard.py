"""Score a result against its ground truths, beside the baseline and the truths' agreement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.engine.tracking.following import Follower, Marked, Place
from napari_egsis.io.cases import GroundTruth, frame_spacing
from napari_egsis.io.source.image import Source
from napari_egsis.scoring.agreement import ceiling
from napari_egsis.scoring.baseline import blind_fill
from napari_egsis.scoring.metrics import Score, mean_score, score_paired
from napari_egsis.scoring.pairing import Paired, pair
from napari_egsis.scoring.rules import Rules
from napari_egsis.settings import PRESETS


@dataclass(frozen=True)
class Scorecard:
    truths: Sequence[GroundTruth]
    rules: Rules
    seeds: Array | None
    image: Source
    frames: int
    box_class: int = OBJECT
    """The class that the baseline gives to a box that has no object's seeds in it."""

    @property
    def spacing(self) -> tuple[float, ...]:
        return frame_spacing(self.image, self.frames)

    def pair(self, labels: Array) -> list[Paired]:
        """Pair the labels with each truth's. A background in `rules` overrides a truth's own."""
        return [
            pair(labels, truth.labels, self._rules_for(truth), self.seeds) for truth in self.truths
        ]

    def scores(self, paired: Sequence[Paired]) -> list[Score]:
        return [score_paired(one, self.seeds, self.spacing, frames=self.frames) for one in paired]

    def score_like(self, paired: Sequence[Paired], labels: Array) -> Score:
        """The mean score of other labels, with each truth read as it was for `paired`."""
        both = zip(self.truths, paired, strict=True)
        return mean_score(self.scores([pair(labels, t.labels, one.rules) for t, one in both]))

    @cached_property
    def baseline(self) -> Array | None:
        """The labels of the image-blind baseline. None without seeds."""
        if self.seeds is None or not self.seeds.any():
            return None
        filled = self._blind_fill(self.seeds)
        if self.box_class != OBJECT and self.seeds.max() == BACKGROUND:
            return np.where(filled == OBJECT, self.box_class, filled.astype(np.int64))
        return filled

    def ceiling(self, paired: Sequence[Paired]) -> Score:
        return ceiling(paired, self.seeds, self.spacing, self.frames)

    def _blind_fill(self, seeds: Array) -> Array:
        """A frame with too few seeds borrows the nearest frame's, as in the thesis's method."""
        if not self.frames:
            return blind_fill(seeds, self.spacing)
        shape, boxed = seeds.shape[: self.frames], seeds.max() == BACKGROUND
        marks = {
            place: Marked(seeds[place], seeds[place] == 0 if boxed and seeds[place].any() else None)
            for place in np.ndindex(shape)
        }

        def fill(_place: Place, own: Array, _box: Array | None) -> Array:
            return blind_fill(own, self.spacing)

        follower = Follower(shape, seeds.__getitem__, fill, self.spacing, PRESETS["thesis"])
        filled = {step.place: step.labels for step in follower.follow(marks)}
        return np.reshape([filled[place] for place in marks], seeds.shape)

    def _rules_for(self, truth: GroundTruth) -> Rules:
        if self.rules.truth_background is None and self.rules.void != truth.background:
            return replace(self.rules, truth_background=truth.background)
        return self.rules
