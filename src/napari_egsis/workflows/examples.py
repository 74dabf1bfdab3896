"""What a set's annotations can teach a network: objects, deletions, strokes and done marks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.tiles import MOST_PIXELS, evenly
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.training import TRAINED, done_parts
from napari_egsis.project.marks import key_of, refuse_trimap_levels
from napari_egsis.settings import Settings
from napari_egsis.workflows.fitting import TrainingImage, classifier_image_of, domain_for

_SLIVER = 5
"""Deleted pixels are background only where they hold a square of this side."""


class _Part(NamedTuple):
    whole: Grid
    """The plane or volume that the labels lie in."""
    seeds: Array
    objects: Array | None
    corner: tuple[int, ...]


def labelled_work(
    work: Sequence[Annotation], settings: Settings, *, objects: bool
) -> tuple[list[LabelledImage], Domain]:
    """The labelled planes or volumes of some annotations, for objects or for pixel classes."""
    # A folder may have a thousand finished images, which must not all be read.
    finished = [one for one in work if one.done or one.objects.imported]
    kept = evenly(finished, [math.prod(one.grid.shape) / MOST_PIXELS for one in finished])
    left_out = {one.id for one in finished} - {one.id for one in kept}
    parts = []
    for one in (one for one in work if one.id not in left_out):
        image = TrainingImage.of(replace(one.searching, job=TRAINED, images=one.images))
        parts += [(image, part) for part in _parts(one, image, objects=objects)]
    if not parts:
        raise InputError(
            "There is nothing to train on yet. Outline or accept about 30 objects, and paint some "
            "background. For pixel classes, paint each class."
        )
    frames = {(image.annotation.id, part.whole): image.frame(part.whole) for image, part in parts}
    domain, found = domain_for(list(frames.values()), settings), []
    pixels = {key: classifier_image_of(frame, domain) for key, frame in frames.items()}
    for image, (whole, seeds, labels, corner) in parts:
        own, ids = (
            image.annotation,
            [] if labels is None else np.unique(labels[labels > 0]).tolist(),
        )
        classes = {number: own.objects.rows[number].class_id for number in ids}
        found.append(LabelledImage(pixels[own.id, whole], seeds, labels, classes, corner))
    refuse_trimap_levels({n for one in found for n in one.class_ids})
    return found, domain


def _parts(annotation: Annotation, image: TrainingImage, *, objects: bool) -> Iterator[_Part]:
    """The labels on each plane or volume. A large image gives a part for each labelled block."""
    own, known = annotation.searching, annotation.objects
    strokes, done = own.seeds, set(map(key_of, done_parts(annotation)))
    if own.step.bounded and (
        own.is_boxed or (strokes.read()[known.accepted.read() == 0] > BACKGROUND).any()
    ):
        strokes = strokes.cleared()  # The background around one outline includes its neighbors.
    stores = [strokes, known.accepted, known.rejected] if objects else [strokes]
    windows = [strokes.window] * (annotation.done or (any(stores) and not annotation.is_region))
    for window in windows + (_blocks(stores, windows) if annotation.is_region else []):
        piece, in_view = image.bounds.holding(window), window == strokes.window
        seeds, deleted = strokes.read(window), known.rejected.read(window) > 0
        labels = (known.labels if annotation.done and in_view else known.accepted).read(window)
        for part in piece.parts(image.axes):
            there, index = image.window_of(part), piece.index(part)
            painted, found, false = (
                a[index].reshape(there.shape) for a in (seeds, labels, deleted)
            )
            complete = in_view and key_of(part) in done
            if objects:
                painted = np.where(complete | _solid(false), BACKGROUND, painted)
            elif complete and own.result.labels:
                painted = own.labels()[index].reshape(there.shape)
            if painted.any() or (objects and found.any()):
                yield _Part(image.around(part), painted, found if objects else None, there.starts)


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
