"""A blind comparison of two folders of results, and how often each metric agrees with it."""

import random
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import numpy as np
from scipy.stats import binomtest

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, without_erased
from napari_egsis.errors import InputError
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io import documents
from napari_egsis.io.access import reading, writing
from napari_egsis.io.cases import NO_OVERRIDES, Case, count_frame_axes, load_truths, open_case_image
from napari_egsis.io.checksums import pixel_checksum
from napari_egsis.io.datasets import files_by_case, find_cases, key_of
from napari_egsis.io.labels import open_labels
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels
from napari_egsis.io.trimaps import open_seeds
from napari_egsis.scoring.metrics import LOWER_IS_BETTER, METRICS, metric_values
from napari_egsis.scoring.pairing import pair
from napari_egsis.scoring.rules import Rules

Side = Literal["left", "right", "tie"]


@dataclass(frozen=True)
class Trial:
    case: str
    image: Source
    masks: tuple[Array, Array]
    """The left and right mask. They share one numbering, so that ids do not reveal the folder."""
    swapped: bool
    scores: list[dict[str, float | None]]
    """The metrics of the first and the second folder's result. Empty without ground truth."""
    checksums: list[str]


class Comparison:
    """A rater's choices. Each is saved at once, so that the rating can be resumed later."""

    def __init__(
        self, dataset: Path, first: Path, second: Path, ratings: Path, seeds: str | None = None
    ) -> None:
        self._folders, self._path = [str(folder.resolve()) for folder in (first, second)], ratings
        if self._folders[0] == self._folders[1]:
            raise InputError("Choose two different folders of results.")
        self._results = [files_by_case(folder) for folder in (first, second)]
        self._cases = {
            case.name: case
            for case in find_cases(dataset, seeds)
            if case.image and all(len(files.get(key_of(case), ())) == 1 for files in self._results)
        }
        if not self._cases:
            raise InputError(f"No case of {dataset} has a result in both {first} and {second}.")
        self.choices = self._earlier_choices()
        self._check_unchanged()
        self._queue = sorted(self._cases.keys() - {choice["case"] for choice in self.choices})
        random.shuffle(self._queue)

    @property
    def remaining(self) -> int:
        return len(self._queue)

    def draw(self) -> Trial | None:
        """Take the next case from the queue. A case that cannot be read is not put back."""
        if not self._queue:
            return None
        case = self._cases[self._queue.pop()]
        results = self._open_results(case)
        image = open_case_image(case.image or Path(), results[0], NO_OVERRIDES, case.parts)
        masks = [
            align_labels(one, image, f"a result for {case.name}", "the image") for one in results
        ]
        masks = [_as_classes(mask, one) for mask, one in zip(masks, results, strict=True)]
        seeds = None
        if case.seeds:
            painted = open_seeds(case.seeds, case.encoding)
            seeds = align_labels(painted, image, "the seeds", "the image", strokes=True)
        truths = load_truths(case, image)[:1]
        card = Scorecard(truths, Rules(), seeds, image, count_frame_axes(image, None))
        scores = [metric_values(one) for mask in masks for one in card.scores(card.pair(mask))]
        paired, swapped = pair(masks[0], masks[1], Rules("foreground")), random.random() < 0.5
        sides = (paired.truth, paired.prediction) if swapped else (paired.prediction, paired.truth)
        return Trial(case.name, image, sides, swapped, scores, [*map(pixel_checksum, results)])

    def choose(self, trial: Trial, side: Side) -> None:
        left, right = ("second", "first") if trial.swapped else ("first", "second")
        winner = {"left": left, "right": right, "tie": "tie"}[side]
        choice = {"case": trial.case, "winner": winner, "left": left, "scores": trial.scores}
        choices = [*self._earlier_choices(), choice | {"sha256": trial.checksums}]
        with writing(self._path) as file:
            file.write(documents.encode("ratings", {"folders": self._folders, "choices": choices}))
        self.choices = choices

    def summary(self) -> str:
        decided = [choice for choice in self.choices if choice["winner"] != "tie"]
        ties = len(self.choices) - len(decided)
        lines = [f"You have rated {len(self.choices)}, and called {ties} of them a tie."]
        if decided:
            wins = sum(choice["winner"] == "first" for choice in decided)
            first = Path(self._folders[0]).name
            lines.append(f"The first folder ({first}) won {_rate(wins, len(decided))}.")
        for metric, title in METRICS.items():
            agreed = [v for choice in decided if (v := _agrees(choice, metric)) is not None]
            if agreed:
                lines.append(f"{title} agreed with you in {_rate(sum(agreed), len(agreed))}.")
        return "\n".join(lines)

    def _earlier_choices(self) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        with reading(self._path, "ratings"):
            saved = documents.decode("ratings", self._path.read_bytes())
            if _differences(saved["folders"]) != _differences(self._folders):
                raise InputError(
                    f"It compares {' with '.join(saved['folders'])}. Choose a new file."
                )
            return list(saved["choices"])

    def _open_results(self, case: Case) -> list[Source]:
        return [open_labels(files[key_of(case)][0]) for files in self._results]

    def _check_unchanged(self) -> None:
        """Refuse to resume if a result that was rated has been replaced since."""
        for choice in self.choices:
            if choice["sha256"] and (case := self._cases.get(choice["case"])):
                found = [*map(pixel_checksum, self._open_results(case))]
                if found != choice["sha256"]:
                    raise InputError(
                        f"{self._path} rates other results of {case.name} than these folders "
                        "hold. Choose a new file."
                    )


def _differences(folders: list[str]) -> list[tuple[str, ...]]:
    """The folders' paths without their common start, so that both can be moved together."""
    parts = [PureWindowsPath(folder).parts for folder in folders]  # Accepts / and \.
    shared = len(list(takewhile(lambda both: both[0] == both[1], zip(*parts, strict=False))))
    return [own[shared:] for own in parts]


def _agrees(choice: dict[str, Any], metric: str) -> bool | None:
    """Whether the metric prefers the result that the rater chose. A tied metric does not."""
    values = [scores[metric] for scores in choice["scores"]]
    if not values or None in values:
        return None
    chosen, other = values if choice["winner"] == "first" else values[::-1]
    return bool(chosen < other if metric in LOWER_IS_BETTER else chosen > other)


def _rate(hits: int, count: int) -> str:
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return f"{hits} of {count}: {hits / count:.0%} (95% interval {low:.0%} to {high:.0%})"


def _as_classes(labels: Array, stored: Source) -> Array:
    """Turn a stored result into class ids. All objects together become one class."""
    role = stored.record.get("role")
    if role == "objects":
        return (labels > 0).astype(np.uint8) + BACKGROUND
    return without_erased(labels) if role == "result" else labels
