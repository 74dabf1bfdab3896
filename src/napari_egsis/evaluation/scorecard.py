"""One result against its references, beside the floor and the ceiling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.evaluation.frames import by_frame
from napari_egsis.io.cases import Truth
from napari_egsis.scoring.agreement import ceiling
from napari_egsis.scoring.baseline import blind_fill
from napari_egsis.scoring.metrics import Score, score_paired
from napari_egsis.scoring.pairing import Paired, pair
from napari_egsis.scoring.rules import Rules


@dataclass(frozen=True)
class Scorecard:
    truths: Sequence[Truth]
    rules: Rules
    seeds: Array | None
    spacing: tuple[float, ...]
    frames: int

    def pair(self, labels: Array) -> list[Paired]:
        """With each reference. The user's word on its background goes before its own record."""
        return [
            pair(labels, truth.labels, self._rules_for(truth), self.seeds) for truth in self.truths
        ]

    def scores(self, paired: Sequence[Paired]) -> list[Score]:
        return [score_paired(one, self.seeds, self.spacing, frames=self.frames) for one in paired]

    def floors(self, paired: Sequence[Paired]) -> list[Score]:
        """Each reference is read as it was for the result. Empty without seeds."""
        if self.seeds is None or not self.seeds.any():
            return []
        filled = by_frame(
            self.seeds,
            self.frames,
            lambda seeds, *_: blind_fill(seeds, self.spacing),
            boxed=self.seeds.max() == BACKGROUND,
        )
        both = zip(self.truths, paired, strict=True)
        return self.scores([pair(filled, truth.labels, one.rules) for truth, one in both])

    def ceiling(self, paired: Sequence[Paired]) -> Score:
        return ceiling(paired, self.seeds, self.spacing, self.frames)

    def _rules_for(self, truth: Truth) -> Rules:
        if self.rules.truth_background is None and self.rules.void != truth.background:
            return replace(self.rules, truth_background=truth.background)
        return self.rules
