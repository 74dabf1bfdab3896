"""The marks on a frame, and the objects in its segmentation."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.shapes import ObjectMask, shapes_of
from napari_egsis.settings import Settings

_REGION = 0.2
"""A piece that holds this share of the frame's edge is a region, such as the sky, not an object."""
SPECK = 0.1
"""A piece that is smaller than this share of the largest one is a speck."""
_NECK = 0.85
"""Two strokes are two objects if their piece narrows between them to this share of either."""


@dataclass(frozen=True, eq=False)
class Marked:
    """The seeds and the box on one frame."""

    seeds: Array
    box: Array | None = None

    @property
    def ids(self) -> list[int]:
        return [int(one) for one in np.unique(self.seeds[self.seeds > 0])]

    def suffices(self, settings: Settings) -> bool:
        """Whether the frame can be segmented from these marks alone."""
        ids, prompted = self.ids, settings.prior != "none" and settings.method != "thesis"
        return self.box is not None or len(ids) > 1 or (prompted and ids not in ([], [BACKGROUND]))

    def digest(self) -> bytes:
        where = np.flatnonzero(self.seeds)
        parts = where, self.seeds.ravel()[where].astype(np.uint64)
        box = b"" if self.box is None else np.packbits(self.box).tobytes()
        return hashlib.sha256(b"".join(part.tobytes() for part in parts) + box).digest()


def first_of(marks: Mapping[int, Marked], settings: Settings) -> int:
    """The earliest frame that has enough marks, and over half as much background as any other."""
    amounts = {
        time: np.sum(own.seeds == BACKGROUND if own.box is None else own.box == 0)
        for time, own in marks.items()
        if own.suffices(settings)
    }
    return min(time for time, amount in amounts.items() if 2 * amount >= max(amounts.values()))


def background_of(labels: Array) -> int:
    """The background's id: 1 if it holds much of the frame's edge, or else the id with most."""
    ids, counts = np.unique(_edge(labels), return_counts=True)
    usual = counts[ids == BACKGROUND].sum() >= _REGION * counts.sum()
    return BACKGROUND if usual else int(ids[counts.argmax()])


def objects_in(
    labels: Array,
    seeds: Array,
    background: int,
    spacing: Array,
    *,
    unmarked: bool,
    single: Collection[int] = (),
) -> list[tuple[int, ObjectMask]]:
    """The class and shape of each object with a stroke and, if `unmarked`, of all but specks.

    The pieces of the `single` classes are not split between their strokes.
    """
    pieces = label(np.where(labels == background, 0, labels))
    shapes, regions, found = shapes_of(pieces, spacing), regions_in(pieces), []
    least = SPECK * max((piece.size for piece in shapes.values()), default=0)
    for number, piece in shapes.items():
        kind = int(piece.under(labels)[0])
        strokes = (seeds[piece.window.slices] == kind) & piece.mask
        if number not in regions and (strokes.any() or (unmarked and piece.size >= least)):
            found += [
                (kind, shape) for shape in split_at_strokes(piece, strokes & (kind not in single))
            ]
    return found


def regions_in(pieces: Array) -> set[int]:
    counts = np.bincount(_edge(pieces))
    return set(np.flatnonzero(counts >= _REGION * counts.sum()).tolist()) - {0}


def _edge(labels: Array) -> Array:
    return np.concatenate([labels.take([0, -1], axis).ravel() for axis in (-2, -1)])


def split_at_strokes(piece: ObjectMask, strokes: Array) -> list[ObjectMask]:
    markers, count = label(strokes, return_num=True)
    if count < 2:
        return [piece]
    inner = (slice(1, -1),) * strokes.ndim
    depth = ndimage.distance_transform_edt(np.pad(piece.mask, 1), piece.spacing)[inner]
    basins = watershed(-depth, markers, mask=piece.mask, connectivity=strokes.ndim)
    peaks = np.append(0, ndimage.maximum(depth, basins, range(1, count + 1)))
    beside, owners = ndimage.maximum_filter(basins, 3), np.arange(count + 1)
    wide = piece.mask & (beside != basins)
    wide &= depth > _NECK * np.minimum(peaks[basins], peaks[beside])
    for one, other in np.unique([basins[wide], beside[wide]], axis=1).T:
        owners[owners == owners[other]] = owners[one]
    corner = np.array(piece.window.starts) * piece.spacing
    return [shape.moved(corner) for shape in shapes_of(owners[basins], piece.spacing).values()]
