"""Put the user's proofreading and ids into an image's predicted objects, before writing them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from napari_egsis.batch.predicting.classes import Runs, runs_of
from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import check_same_shape
from napari_egsis.io.source.image import Source
from napari_egsis.plugin.workspace.course import Page
from napari_egsis.project.annotation import Annotation, Patch, Result
from napari_egsis.project.objects.found import Found, overlaps
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import moved

_MARGINS = {2: (256, 256), 3: (16, 64, 64)}
"""An object that a correction touches is looked at so far beyond the correction's window."""


@dataclass(frozen=True)
class Proofread:
    """Of the pages of one image. The objects of the first have the ids that the dock shows."""

    pages: tuple[Page, ...]

    @cached_property
    def checksum(self) -> str:
        """The same wherever the window lies that follows the view. Empty without corrections."""
        digest = hashlib.sha256()
        for page in (pages := [one for one in self.pages if one.annotation.is_proofread]):
            digest.update(ascii(sorted(page.annotation.object_classes.items())).encode())
            for patches in (_kept(page.annotation), _rejected(page.annotation)):
                digest.update(_pixels(patches, page.whole.shape).tobytes() + b"|")
            for patch in page.annotation.imported:
                digest.update(repr((patch.corner, patch.labels.shape)).encode())
        return digest.hexdigest()[:16] if pages else ""

    @cached_property
    def numbering(self) -> str:
        seen = [
            repr((own.grid.corner, ids.shape)).encode() + ids.packed
            for own in (page.annotation for page in self.pages)
            for ids in (own.result.objects, own.result.former)
            if ids
        ]
        return hashlib.sha256(b"".join(seen)).hexdigest()[:16] if seen else ""

    def apply(self, labels: Any, runs: Runs) -> tuple[Any, Runs]:
        """`labels` count from 1 without gaps, and stay lazy if they are."""
        predicted = {n: name for name, own in runs.items() for a, b in own for n in range(a, b + 1)}
        last = sum(page.annotation.next_id - 1 for page in self.pages) + len(predicted)
        lookup = np.zeros(len(predicted) + 1, np.result_type(np.uint32, np.min_scalar_type(last)))
        erased, kept, names, offset = [], [], dict[int, str](), 0
        for page in self.pages:
            own, next_id = page.annotation, page.annotation.next_id
            shape = tuple(page.whole.shape[a] for a in _order(page))
            check_same_shape(f"the objects of '{page.name}'", shape, "its file", labels.shape)
            for gone, lasting in _settled(page, labels):
                erased.append(gone)
                free = [number for number in lasting if not lookup[number]]
                lookup[free] = [lasting[number] + offset for number in free]
            for patch in _kept(own):
                ids = patch.labels.read(room=next_id + offset)
                ids[ids > 0] += offset
                kept.append(_arranged(page, patch.corner, ids))
                names |= {n + offset: own.object_classes.get(n, "") for n in patch.labels.ids}
            offset += next_id - 1
        new = np.flatnonzero(lookup == 0)[1:]
        lookup[new] = np.arange(offset + 1, offset + 1 + len(new), dtype=lookup.dtype)
        names |= {int(lookup[number]): name for number, name in predicted.items()}
        corrected = partial(_corrected, lookup, erased, kept)
        if isinstance(labels, np.ndarray):
            return corrected(labels, (0,) * labels.ndim), runs_of(names)

        def block(ids: Array, block_id: tuple[int, ...]) -> Array:
            return corrected(ids, np.multiply(block_id, labels.chunksize))

        meta = labels._meta.astype(lookup.dtype)
        return labels.map_blocks(block, meta=meta, name=f"proofread-{labels.name}"), runs_of(names)


def page_source(page: Page, labels: Any) -> Source:
    """Labels of the page's whole image, with its axes."""
    return Source(
        (labels,), page.geometry.with_axes(page.geometry.axes[a] for a in page.whole.axes)
    )


def _kept(annotation: Annotation) -> list[Patch]:
    here = Patch(annotation.grid.corner, annotation.objects)
    return [patch for patch in (here, *annotation.objects_elsewhere) if patch.labels]


def _rejected(annotation: Annotation) -> list[Patch]:
    here = Patch(annotation.grid.corner, annotation.rejected)
    return [patch for patch in (here, *annotation.rejected_elsewhere) if patch.labels]


def _window(patch: Patch) -> Window:
    return Window.whole(patch.labels.shape).moved(patch.corner)


def _pixels(patches: list[Patch], shape: tuple[int, ...]) -> Array:
    """(2, pixel): the flat indices in the whole image, ascending, and the labels there."""
    found = [np.zeros((2, 0), np.uint64)]
    for patch in patches:
        places = (labels := patch.labels.read()).nonzero()
        flat = np.ravel_multi_index(tuple(map(np.add, places, patch.corner)), shape)
        found.append(np.array([flat.astype(np.uint64), labels[places].astype(np.uint64)]))
    joined = np.hstack(found)
    return joined[:, np.argsort(joined[0], kind="stable")]


def _settled(page: Page, labels: Any) -> Iterator[tuple[Patch, dict[int, int]]]:
    """What the dock makes of the predicted objects, in its window and at each correction outside.

    That is the pixels which they lose, and the ids that it has given them already.
    """
    own, whole, order = page.annotation, page.whole, _order(page)
    patches = Patch(own.grid.corner, own.objects), *own.objects_elsewhere, *own.rejected_elsewhere
    margins = dict(zip(page.free, _MARGINS[len(page.free)], strict=True))
    axes = _all_axes(page)
    for inner in dict.fromkeys(map(_window, (*patches, *own.imported))):
        outer = inner.grown([margins.get(a, 0) for a in whole.axes], whole.shape)
        before = np.asarray(labels[tuple(outer.slices[a] for a in order)])
        before = before.reshape(np.take(outer.shape, axes)).transpose(np.argsort(axes))
        spans = dict(zip(whole.axes, zip(outer.starts, outer.stops, strict=True), strict=True))
        window = tuple(spans[a] if a in whole.space else s for a, s in enumerate(whole.window))
        grid, blank = replace(whole, window=window), Result(Raster(outer.shape))
        numbers = np.union1d(before, np.zeros(1, before.dtype))
        found = Found(there := moved(own, grid), blank)
        objects, kinds = np.searchsorted(numbers, before), np.full(len(numbers) - 1, OBJECT)
        for part in grid.parts(page.free):
            found.put(part, objects[grid.index(part)], kinds, tracks=True)
        after = (found.into(blank).objects or blank.labels).read()
        touched = (before > 0) & np.isin(before, before[inner.within(outer)])
        gone = _arranged(page, outer.starts, (touched & (after == 0)).view(np.uint8))
        known = touched & (after > 0) & (after < there.next_id)
        yield gone, {number: old for number, old, _ in overlaps(before[known], after[known])}


def _order(page: Page) -> list[int]:
    """For each axis of a result, that of the page's labels."""
    source = page_source(page, np.broadcast_to(np.uint8(0), page.whole.shape))
    return [source.names.index(name) for name in source.without_channels().arranged().names]


def _all_axes(page: Page) -> list[int]:
    """Those of `_order`, and then the others, which have a length of one."""
    return list(dict.fromkeys([*_order(page), *range(len(page.whole.shape))]))


def _arranged(page: Page, corner: tuple[int, ...], labels: Array) -> Patch:
    """With the axes of a result."""
    order = _order(page)
    own = labels.transpose(_all_axes(page)).reshape(np.take(labels.shape, order))
    return Patch(tuple(corner[a] for a in order), Raster.of(own))


def _corrected(
    lookup: Array, erased: list[Patch], kept: list[Patch], labels: Array, corner: Any
) -> Array:
    labels, window = lookup.take(labels), Window.whole(labels.shape).moved(corner)
    for keeping, patches in ((False, erased), (True, kept)):
        for patch in patches:
            if patch.labels and (common := window.common(_window(patch))):
                own = patch.labels.read()[common.within(_window(patch))]
                np.copyto(labels[common.within(window)], own if keeping else 0, where=own > 0)
    return labels
