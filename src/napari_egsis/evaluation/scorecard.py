"""Score a result against its ground truths, with a baseline (floor) and an agreement (ceiling)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.following import Follower, Marked, Place
from napari_egsis.io.cases import GroundTruth, frame_spacing
from napari_egsis.io.source.image import Source
from napari_egsis.scoring.agreement import ceiling
from napari_egsis.scoring.baseline import blind_fill
from napari_egsis.scoring.metrics import Score, score_paired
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

    def floors(self, paired: Sequence[Paired]) -> list[Score]:
        """Score the image-blind baseline by the same rules as the result. Empty without seeds."""
        if self.seeds is None or not self.seeds.any():
            return []
        filled, both = self._blind_fill(self.seeds), zip(self.truths, paired, strict=True)
        return self.scores([pair(filled, truth.labels, one.rules) for truth, one in both])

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
