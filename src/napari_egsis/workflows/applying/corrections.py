"""Put the user's proofreading and ids into the tiled prediction of an image too large to hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import Detections, ObjectSet, Pixel, Status
from napari_egsis.core.window import Window
from napari_egsis.engine.lineage.linking import FramePin
from napari_egsis.errors import check_same_shape
from napari_egsis.io.checksums import checksum_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.predictions import Predictions, overlaps
from napari_egsis.project.edits.setup import with_window
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import usual_axes
from napari_egsis.workflows.applying.classes import Runs, names_in, runs_of

_MARGINS = {2: (256, 256), 3: (16, 64, 64)}
"""An object that a correction touches is looked at so far beyond the correction's window."""
_Patch = tuple[Window, LabelStore]
"""Labels with the axes of a result, and their place in it."""


def corrections_checksum(annotations: Sequence[Annotation], names: Mapping[int, str]) -> str:
    """A checksum of the proofreading, wherever the window lies. It is empty without any."""
    sets = [one.objects for one in annotations if one.is_proofread]
    stores = [[s.checksum for s in (one.accepted, one.rejected, one.imported)] for one in sets]
    classes = [[(n, names[one.rows[n].class_id]) for n in one.ids(Status.ACCEPTED)] for one in sets]
    links = [own for one in sets if (own := [*one.pins, *lineage_of(one).items()])]
    return checksum_of(stores, classes, *links) if sets else ""


def lineage_of(objects: ObjectSet) -> dict[int, int]:
    """The divisions between accepted tracks."""
    return {n: row.predecessor for n, row in objects.corrections[1].items() if row.predecessor}


@dataclass(frozen=True)
class Corrections:
    """The annotations of one image, without its pixels, so that they can go to a worker."""

    annotations: tuple[Annotation, ...]
    """The objects of the first keep the ids that the window shows."""
    class_names: Mapping[int, str]
    whole: Grid
    axes: list[int]
    """The axes of one plane or volume."""
    order: list[int]
    """For each axis of a result, that of the annotations' labels."""

    @classmethod
    def of(cls, annotations: Sequence[Annotation], class_names: Mapping[int, str]) -> Self:
        first = annotations[0]
        whole = first.image.whole(0, first.grid.channel_axis)
        source = LazyImage.of(first).labelled(whole, np.broadcast_to(np.uint8(0), whole.shape))
        order = [source.names.index(name) for name in source.without_channels().arranged().names]
        bare = tuple(replace(one, images=(), truths=()) for one in annotations)
        return cls(bare, class_names, whole, usual_axes(first), order)

    @cached_property
    def checksum(self) -> str:
        return corrections_checksum(self.annotations, self.class_names)

    @cached_property
    def numbering(self) -> str:
        """A checksum of the ids that the user has seen on predicted objects, if there are any."""
        sets = (one.objects for one in self.annotations)
        seen = [ids.checksum for one in sets for ids in (one.predicted, one.former) if ids]
        return checksum_of(seen) if seen else ""

    @property
    def examples(self) -> frozenset[int]:
        """The ids in the result of the objects whose class the user has set."""
        sets = [one.objects for one in self.annotations]
        offsets = accumulate((one.next_id - 1 for one in sets), initial=0)
        return frozenset(
            n + offset for one, offset in zip(sets, offsets, strict=False) for n in one.examples
        )

    def pins(self, places: Sequence[tuple[int, ...]]) -> list[FramePin]:
        """The corrected links, for a result whose frames have these places."""
        indices, held = {place: n for n, place in enumerate(places)}, len(places[0])

        def end(pixel: Pixel) -> tuple[int, Pixel]:
            own = tuple(pixel[a] for a in self.order)
            return indices[own[:held]], own[held:]

        pins = (pin for one in self.annotations for pin in one.objects.pins)
        return [FramePin(end(pin.source), end(pin.target), pin.kind) for pin in pins]

    def apply(
        self, labels: Any, runs: Runs, mothers: Mapping[int, int]
    ) -> tuple[Any, Runs, dict[int, int]]:
        """Correct predicted `labels` that count from 1 without gaps, and their classes and mothers.

        A dask array stays lazy.
        """
        shape = tuple(self.whole.shape[a] for a in self.order)
        check_same_shape("the proofread objects", shape, "their image's file", labels.shape)
        predicted = names_in(runs)
        last = sum(one.objects.next_id - 1 for one in self.annotations) + len(predicted)
        lookup = np.zeros(len(predicted) + 1, np.result_type(np.uint32, np.min_scalar_type(last)))
        erased, kept, names, offset = [], [], dict[int, str](), 0
        lineage = dict[int, int]()
        for own in self.annotations:
            objects = own.objects
            lineage |= {n + offset: m + offset for n, m in objects.predecessors.items()}
            for gone, lasting in self._settled(own, labels):
                erased.append(gone)
                free = [number for number in lasting if not lookup[number]]
                lookup[free] = [lasting[number] + offset for number in free]
            for block in objects.accepted.blocks():
                ids = objects.accepted.read(block, room=objects.next_id + offset)
                ids[ids > 0] += offset
                kept.append(self._arranged(block, ids))
            accepted = objects.ids(Status.ACCEPTED)
            names |= {n + offset: self.class_names[objects.rows[n].class_id] for n in accepted}
            offset += objects.next_id - 1
        new = np.flatnonzero(lookup == 0)[1:]
        lookup[new] = np.arange(offset + 1, offset + 1 + len(new), dtype=lookup.dtype)
        names |= {int(lookup[number]): name for number, name in predicted.items()}
        # Where the window has a division with an accepted track, the tiles lack that track.
        own_ids = names.keys() - set(lookup.tolist())
        lineage = {int(lookup[n]): int(lookup[m]) for n, m in mothers.items()} | {
            n: m for n, m in lineage.items() if {n, m} & own_ids and {n, m} <= names.keys()
        }
        corrected = partial(_corrected, lookup, erased, kept)
        if isinstance(labels, np.ndarray):
            return corrected(labels, (0,) * labels.ndim), runs_of(names), lineage

        def chunk(ids: Array, block_id: tuple[int, ...]) -> Array:
            return corrected(ids, np.multiply(block_id, labels.chunksize))

        meta = labels._meta.astype(lookup.dtype)
        lazy = labels.map_blocks(chunk, meta=meta, name=f"proofread-{labels.name}")
        return lazy, runs_of(names), lineage

    def _settled(self, own: Annotation, labels: Any) -> Iterator[tuple[_Patch, dict[int, int]]]:
        """What the window would make of the predicted objects, in view and at each correction.

        That is the pixels which they lose, and the ids that they have already.
        """
        whole, objects, axes = self.whole, own.objects, self._all_axes
        stores = objects.accepted, objects.rejected, objects.imported
        blocks = (block for store in stores for block in store.cleared_in_window().blocks())
        margins = dict(zip(self.axes, _MARGINS[len(self.axes)], strict=True))
        for inner in dict.fromkeys([objects.labels.window, *blocks]):
            outer = inner.grown([margins.get(a, 0) for a in whole.axes], whole.shape)
            before = np.asarray(labels[tuple(outer.slices[a] for a in self.order)])
            before = before.reshape(np.take(outer.shape, axes)).transpose(np.argsort(axes))
            grid, found = whole.holding(outer), Detections.of(before)
            predictions = Predictions(with_window(own, grid))
            for part in grid.parts(self.axes):
                predictions.put(
                    part, found.reshaped(part.space_shape, grid.index(part)), tracks=True
                )
            after = predictions.objects().predicted.read()
            touched = (before > 0) & np.isin(before, before[inner.within(outer)])
            gone = self._arranged(outer, (touched & (after == 0)).view(np.uint8))
            known = touched & (after > 0) & (after < predictions.first_new_id)
            yield gone, {number: old for number, old, _ in overlaps(before[known], after[known])}

    @property
    def _all_axes(self) -> list[int]:
        """The axes in `order`, and then the others, which have a length of one."""
        return list(dict.fromkeys([*self.order, *range(len(self.whole.shape))]))

    def _arranged(self, window: Window, labels: Array) -> _Patch:
        own = labels.transpose(self._all_axes).reshape(np.take(labels.shape, self.order))
        return Window.whole(own.shape).moved(np.take(window.starts, self.order)), LabelStore.of(own)


def _corrected(
    lookup: Array, erased: list[_Patch], kept: list[_Patch], labels: Array, corner: Any
) -> Array:
    labels, window = lookup.take(labels), Window.whole(labels.shape).moved(corner)
    for keeping, patches in ((False, erased), (True, kept)):
        for place, store in patches:
            if store and (common := window.common(place)):
                own = store.read(common.moved(np.negative(place.starts)))
                np.copyto(labels[common.within(window)], own if keeping else 0, where=own > 0)
    return labels
