"""Keep long jobs from starting a download that the user has not agreed to."""

from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings


def require_weights(settings: Settings, *, classifier: bool) -> None:
    for weights in needed(settings, classifier=classifier):
        if weights.download_is_due():
            raise InputError(
                f"{weights.network.title} has to be downloaded first. The Segment dock offers that."
            )
