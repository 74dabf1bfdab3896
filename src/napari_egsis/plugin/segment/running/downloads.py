"""Weights that the settings need and the computer lacks. Only the user starts their download."""

from dataclasses import dataclass, replace

from psygnal import Signal

from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights, megabytes, needed
from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.project.annotation import Annotation
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class MissingWeights:
    weights: Weights
    size: int | None = None
    problem: str = ""

    @property
    def text(self) -> str:
        title = self.weights.network.title
        if self.problem:
            return self.problem
        if self.size is None:
            return f"{title} is not on this computer yet. Asking Hugging Face for its size…"
        return (
            f"{title} needs a download of {megabytes(self.size)}, once: '{self.weights.name}' "
            "from Hugging Face. Your images stay on this computer."
        )


class Downloads:
    changed = Signal()

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.lack: MissingWeights | None = None
        """The missing weights that the user is asked about."""
        self.under_way = False
        runner.failed.connect(self._failed)

    def follow(self, annotation: Annotation) -> None:
        lack = next(iter(_missing(annotation)), None)
        if (lack and lack.weights) != (self.lack and self.lack.weights):
            self.runner.cancel()
            self.under_way = False
            self._inquire(lack)

    def fallback(self, annotation: Annotation) -> Settings | None:
        """The settings to use while weights are missing. None if none are missing."""
        settings = annotation.settings
        for lack in _missing(annotation):
            settings = without(settings, lack.weights)
        return None if settings == annotation.settings else settings

    def accept(self) -> None:
        """Start the download. After a failure, first fetch its size for the user to agree to."""
        if not (lack := self.lack):
            return
        if lack.problem or lack.size is None:
            self._inquire(_if_missing(lack.weights))
        else:
            self.under_way = True
            self.runner.submit(lack.weights.download, lambda _: self._set(None))

    def cancel(self) -> None:
        self.runner.cancel()
        self.under_way = False

    def _inquire(self, lack: MissingWeights | None) -> None:
        self.lack = lack
        if lack and not lack.problem:
            self.runner.submit(
                lambda _: lack.weights.download_size(),
                lambda size: self._set(replace(lack, size=size)),
            )

    def _failed(self, text: str) -> None:
        self._set(self.lack and replace(self.lack, problem=text))

    def _set(self, lack: MissingWeights | None) -> None:
        self.lack, self.under_way = lack, False
        self.changed.emit()


def _missing(annotation: Annotation) -> list[MissingWeights]:
    classifier = annotation.uses_classifier
    return list(filter(None, map(_if_missing, needed(annotation.settings, classifier=classifier))))


def without(settings: Settings, weights: Weights) -> Settings:
    if weights.network == DINOV2:
        return replace(settings, features="color")
    return replace(settings, prior="none")


def _if_missing(weights: Weights) -> MissingWeights | None:
    try:
        return MissingWeights(weights) if weights.download_is_due() else None
    except InputError as error:
        return MissingWeights(weights, problem=str(error))
