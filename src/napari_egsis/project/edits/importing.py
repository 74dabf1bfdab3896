"""Take labels from another program as an annotation's objects."""

from collections.abc import Callable, Mapping

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import DABBED_BEFORE_IMPORT, IMPORTED, Row, Status, dividing
from napari_egsis.core.words import counted
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.lineage.tracked import presence_in, whole_divisions
from napari_egsis.io.outlines.reading.drawing import LARGEST_ID
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.linking import ids_hop, linked
from napari_egsis.project.edits.objects import with_object_set
from napari_egsis.project.edits.predictions import pieces_of
from napari_egsis.project.marks import count_objects, parts_of
from napari_egsis.project.series import time_axis

LINK = "Link ids through time"
HOPPING = f"Their ids change between frames. For tracks, press '{LINK}' under Review."


def checked_ids(labels: Array, name: str) -> Array:
    """The labels as unsigned integers. ImageJ saves ids as floats."""
    whole = labels.dtype.kind != "f" or np.array_equal(labels, np.floor(labels))
    if not whole or labels.min() < 0 or labels.max().item() > LARGEST_ID:
        raise InputError(
            f"{name} holds values from {labels.min()} to {labels.max()}. Objects need 0 for the "
            "background, and a whole number from 1 to 2⁶² each."
        )
    if not labels.any():
        raise InputError(f"{name} holds no object.")
    return labels.astype(np.min_scalar_type(int(labels.max())))


def import_objects(
    annotation: Annotation, labels: Array, class_id: int, name: str
) -> tuple[Annotation, str]:
    """Replace the window's objects by `labels`, as accepted ones, and say what was done.

    A mask of one value gets an id for each connected piece, and those are linked through time.
    """
    labels, old = checked_ids(labels, name), annotation.objects
    is_mask, timed = not np.any(labels[labels != labels.max()]), time_axis(annotation) is not None
    divisions: dict[int, int] = {}
    if is_mask:
        labels = _numbered(annotation, labels)
    if is_mask and timed:
        labels = (found := linked(annotation, labels, class_id)).labels
        divisions |= {} if found.predecessors is None else enumerate(found.predecessors.tolist())
    ids = old.labels.cleared().write(labels).ids
    after = with_imported(annotation, labels, dict.fromkeys(ids, class_id), divisions)
    count = count_objects(after)[0]
    return after, (
        f"Imported {count:,} object{'s' * (count > 1)}"
        + " in this region" * annotation.is_region
        + f", with {len(ids):,} id{'s' * (len(ids) > 1)}" * (len(ids) < count)
        + ", one for each piece of the mask" * (is_mask and not timed and count > 1)
        + ", by linking the pieces of the mask" * (is_mask and timed)
        + ", in place of the others" * bool(old)
        + "."
        + (f" {HOPPING}" if timed and not is_mask and ids_hop(after, labels) else "")
    )


def import_tracks(
    annotation: Annotation,
    labels: Array,
    name: str,
    mothers: Mapping[int, int],
    class_of: Callable[[int], int],
) -> tuple[Annotation, str, list[str]]:
    """Replace the window's objects by accepted tracks. Say what was done, and what was left out."""
    labels = checked_ids(labels, name)
    if (time := time_axis(annotation)) is None:
        raise InputError(
            f"{name} holds tracks, but '{annotation.image.name}' is not taken as a time-lapse. "
            "Its first axis must be time: in the window, name that slider t, and choose 'each "
            "plane' or 'each volume' under 'Image options'."
        )
    presence = presence_in(np.moveaxis(labels, annotation.grid.axes.index(time), 0))
    classes = {number: class_of(number) for number in presence}
    mothers, notes = whole_divisions(mothers, presence, classes)
    after = with_imported(annotation, labels, classes, mothers)
    said = (
        f"Imported {counted(len(presence), 'track')}"
        + " in this region" * annotation.is_region
        + f", with {counted(len(dividing(mothers)), 'division')}"
        + ", in place of the other objects" * bool(annotation.objects)
    )
    return after, f"{said}.", notes


def with_imported(
    annotation: Annotation,
    labels: Array,
    classes: Mapping[int, int],
    mothers: Mapping[int, int] = {},
) -> Annotation:
    """Replace the window's objects by `labels`, as accepted ones with these class ids."""
    old, seeds = annotation.objects, annotation.searching.seeds
    if classes.keys() & old.labels.cleared_in_window().ids:
        raise InputError("Objects elsewhere on this image have some of these ids already.")
    imported = np.full(labels.shape, IMPORTED, np.uint8)
    if seeds:
        imported[seeds.read() > BACKGROUND] = DABBED_BEFORE_IMPORT
    objects = old.changed(
        {n: Row(c, Status.ACCEPTED, predecessor=mothers.get(n, 0)) for n, c in classes.items()},
        labels=old.labels.write(labels),
        rejected=old.rejected and old.rejected.write(old.rejected.read() * (labels == 0)),
        former=old.former.cleared(),
        imported=old.imported.write(imported),
        pins=(),
    )
    return with_object_set(annotation, objects)


def _numbered(annotation: Annotation, mask: Array) -> Array:
    """Number the connected pieces of each plane or volume."""
    objects, count = np.zeros(mask.shape, np.uint32), 0
    for index in map(annotation.grid.index, parts_of(annotation)):
        pieces, classes = pieces_of((mask[index] > 0) * np.uint8(BACKGROUND + 1))
        objects[index] = np.where(pieces, pieces + count, 0)
        count += len(classes)
    return objects
