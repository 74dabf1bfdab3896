"""Train a network on all that the user has accepted, deleted, painted or marked as done."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import Status
from napari_egsis.core.window import Window
from napari_egsis.core.words import counted
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Changes, Snapshot
from napari_egsis.project.edits.training import TRAINED, done_parts, following, with_network
from napari_egsis.project.marks import key_of, refuse_trimap_levels
from napari_egsis.workflows.exports.contents import as_kept
from napari_egsis.workflows.fitting import TrainingImage, classifier_image_of, domain_for

STEP = "training"
"""The name under which Undo takes a training back."""
_SLIVER = 5
"""Deleted pixels are background only where they hold a square of this side."""


@dataclass(frozen=True)
class Training:
    """One training of a set, on the project as it was when that began."""

    project: Snapshot
    lead: Annotation
    """The annotation whose settings and model the training starts from."""

    @property
    def earlier(self) -> Model | None:
        own = self.lead.searching
        return own.classifier if own.job == TRAINED else None

    def models(
        self, progress: Progress, steps: int | None = None, seed: int = 0
    ) -> Iterator[Model]:
        """Yield a better model after each round."""
        work = [as_kept(one) for one in self.project.in_set(self.lead.set_name)]
        own = self.lead.searching
        objects = own.wants_objects or own.step.can_keep
        if self.earlier and not self.earlier.trained_for_objects:
            objects = own.wants_objects and any(one.objects.accepted for one in work)
        parts = [part for one in work for part in _parts(one, objects=objects)]
        if not parts:
            raise InputError(
                "There is nothing to train on yet. Outline or accept about 30 objects, and paint "
                "some background. For pixel classes, paint each class."
            )
        settings = replace(own.settings, method="refined", prior="none")
        frames = {
            (part.image.annotation.id, part.whole): part.image.frame(part.whole) for part in parts
        }
        domain = domain_for(list(frames.values()), settings)
        images = {key: classifier_image_of(frame, domain) for key, frame in frames.items()}
        labelled = [
            LabelledImage(images[one.image.annotation.id, one.whole], *one.labels, one.corner)
            for one in parts
        ]
        refuse_trimap_levels({n for one in labelled for n in one.class_ids})
        return rounds(labelled, domain, settings, Plan(self.earlier, steps, seed), progress)

    def changes(self, project: Snapshot, model: Model, *, first: bool = True) -> Changes:
        """The set's annotations as they are in `project` now, with a model of this training.

        The `first` model becomes the method of all the images. Later ones only take its place.
        """
        work = project.in_set(self.lead.set_name)
        if not first:
            user = next(one.searching for one in work if one.searching.job == TRAINED)
            return following(project, replace(user, classifier=model))
        lead = next((one for one in work if one.id == self.lead.id), self.lead)
        lead = with_network(lead, model, self.earlier)
        return {
            one.id: with_network(as_kept(one), model, self.earlier).with_setup_of(lead)
            for one in work
        }


@dataclass(frozen=True)
class _Part:
    image: TrainingImage
    whole: Grid
    labels: tuple[Array, Array | None, dict[int, int]]
    """The (z, y, x) seeds and objects, and the objects' classes."""
    corner: tuple[int, ...]


def _parts(annotation: Annotation, *, objects: bool) -> Iterator[_Part]:
    """The labels on each plane or volume. A large image gives a part for each labelled block."""
    own, known = annotation.searching, annotation.objects
    image = TrainingImage.of(replace(own, job=TRAINED, images=annotation.images))
    rows = {n: row for n, row in known.rows.items() if row.status != Status.REJECTED}
    strokes, done = own.seeds, set(map(key_of, done_parts(annotation)))
    if own.step.bounded and (own.is_boxed or strokes.ids != {BACKGROUND}):
        strokes = strokes.cleared()  # The background around one outline includes its neighbors.
    stores = [strokes, known.accepted, known.rejected] if objects else [strokes]
    windows = [strokes.window] * (annotation.done or not annotation.is_region)
    windows += _blocks(stores, windows) if annotation.is_region else []
    for window in windows:
        piece, complete = image.bounds.holding(window), annotation.done and window == strokes.window
        seeds, labels = (
            strokes.read(window),
            (known.labels if complete else known.accepted).read(window),
        )
        deleted = known.rejected.read(window) > 0
        for part in piece.parts(image.axes):
            there, index = image.window_of(part), piece.index(part)
            painted, found = (one[index].reshape(there.shape) for one in (seeds, labels))
            seen = complete and key_of(part) in done
            if not objects:
                if seen and own.result.labels:
                    painted = own.labels()[index].reshape(there.shape)
                if painted.any():
                    yield _Part(image, image.around(part), (painted, None, {}), there.starts)
                continue
            painted = np.where(
                seen | _solid(deleted[index].reshape(there.shape)), BACKGROUND, painted
            )
            if painted.any() or found.any():
                classes = {n: rows[n].class_id for n in np.unique(found[found > 0]).tolist()}
                yield _Part(image, image.around(part), (painted, found, classes), there.starts)


def _blocks(stores: list[LabelStore], taken: list[Window]) -> list[Window]:
    """Windows that cover the stores' labels. Those that touch are joined, so no object is cut."""
    found: list[Window] = []
    for block in (block for store in stores for block in store.blocks()):
        if any(block.common(other) == block for other in taken):
            continue
        while touching := [one for one in found if one.common(block.grown(1, stores[0].shape))]:
            found = [one for one in found if one not in touching]
            corners = np.array([(one.starts, one.stops) for one in (block, *touching)])
            block = Window.of(corners[:, 0].min(axis=0), corners[:, 1].max(axis=0))
        found.append(block)
    return found


def _solid(deleted: Array) -> Array:
    """The deleted pixels, without slivers that corrections cut off. Those may be a neighbor's."""
    if not deleted.any():
        return deleted
    return ndimage.grey_opening(deleted, (1, _SLIVER, _SLIVER))


def describe(network: TrainedNetwork) -> str:
    """Say how well a network did on the examples that were held out."""
    if not (found := network.validation):
        return "There are too few examples to estimate the accuracy."
    low, high = found.interval
    name, unit = ("F1", "object") if network.finds_objects else ("IoU", "area")
    held_out = counted(found.count, f"held-out {unit}")
    return f"{name} {found.score:.2f} on {held_out} (likely {low:.2f} to {high:.2f})."
