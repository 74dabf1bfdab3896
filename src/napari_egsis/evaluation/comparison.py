"""A blind comparison of two folders of results, and what the choices say of the metrics."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scipy.stats import binomtest

from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io import documents
from napari_egsis.io.access import reading, writing
from napari_egsis.io.cases import channels_of, load_truths, space_of
from napari_egsis.io.datasets import files_by_case, find_cases
from napari_egsis.io.pictures import Stored, read_image, read_labels
from napari_egsis.io.trimaps import read_seeds_file
from napari_egsis.scoring.metrics import LOWER_IS_BETTER, METRICS, metric_values, score
from napari_egsis.scoring.pairing import pair

Side = Literal["left", "right", "tie"]


@dataclass(frozen=True)
class Trial:
    case: str
    image: Stored
    masks: tuple[Array, Array]
    """Left and right, in one numbering, so that the ids betray no origin."""
    swapped: bool
    scores: list[dict[str, float | None]]
    """Of the first and the second folder; empty without truth."""


class Comparison:
    """Choices are saved as they are made, and a second sitting continues the first."""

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
            if case.image and all(len(files.get(case.name, ())) == 1 for files in self._results)
        }
        if not self._cases:
            raise InputError(f"No case of {dataset} has a result in both {first} and {second}.")
        self.choices = self._earlier_choices()
        self._queue = sorted(self._cases.keys() - {choice["case"] for choice in self.choices})
        random.shuffle(self._queue)

    @property
    def remaining(self) -> int:
        return len(self._queue)

    def draw(self) -> Trial | None:
        """The next case, which is not drawn again in this sitting even if it cannot be read."""
        if not self._queue:
            return None
        case = self._cases[self._queue.pop()]
        masks = [read_labels(files[case.name][0]) for files in self._results]
        stored = read_image(case.image or "")
        stored = Stored(stored.pixels, channels_of(stored, masks[0].shape))
        shape = space_of(stored)
        for mask in masks:
            check_same_shape(f"a result for {case.name}", mask.shape, "the image", shape)
        seeds = read_seeds_file(case.seeds, case.encoding) if case.seeds else None
        scores = [
            metric_values(score(mask, truth, seeds=seeds))
            for truth in load_truths(case, shape)[:1]
            for mask in masks
        ]
        paired, swapped = pair(masks[0], masks[1], "foreground"), random.random() < 0.5
        sides = (paired.truth, paired.prediction) if swapped else (paired.prediction, paired.truth)
        return Trial(case.name, stored, sides, swapped, scores)

    def choose(self, trial: Trial, side: Side) -> None:
        left, right = ("second", "first") if trial.swapped else ("first", "second")
        winner = {"left": left, "right": right, "tie": "tie"}[side]
        choices = [
            *self._earlier_choices(),
            {"case": trial.case, "winner": winner, "left": left, "scores": trial.scores},
        ]
        with writing(self._path) as file:
            file.write(documents.encode("ratings", {"folders": self._folders, "choices": choices}))
        self.choices = choices

    def summary(self) -> str:
        decided = [choice for choice in self.choices if choice["winner"] != "tie"]
        lines = [f"{len(self.choices)} rated, of which {len(self.choices) - len(decided)} tied."]
        if decided:
            wins = sum(choice["winner"] == "first" for choice in decided)
            lines.append(
                f"The first folder ({Path(self._folders[0]).name}) won {_rate(wins, len(decided))}."
            )
        for metric, title in METRICS.items():
            agreed = [v for choice in decided if (v := _agrees(choice, metric)) is not None]
            if agreed:
                lines.append(f"{title} agreed in {_rate(sum(agreed), len(agreed))}.")
        return "\n".join(lines)

    def _earlier_choices(self) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        with reading(self._path, "ratings"):
            saved = documents.decode("ratings", self._path.read_bytes())
            if [Path(folder).name for folder in saved["folders"]] != [
                Path(f).name for f in self._folders
            ]:
                raise InputError(
                    f"It compares {' with '.join(saved['folders'])}. Choose a new file."
                )
            return list(saved["choices"])


def _agrees(choice: dict[str, Any], metric: str) -> bool | None:
    """A metric that sees no difference has not agreed with a person who saw one."""
    values = [scores[metric] for scores in choice["scores"]]
    if not values or None in values:
        return None
    chosen, other = values if choice["winner"] == "first" else values[::-1]
    return bool(chosen < other if metric in LOWER_IS_BETTER else chosen > other)


def _rate(hits: int, count: int) -> str:
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return f"{hits} of {count}: {hits / count:.0%} (95% interval {low:.0%} to {high:.0%})"
