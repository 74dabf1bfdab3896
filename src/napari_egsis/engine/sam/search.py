"""Choose the crops of a plane that SAM is run on, and find each class's masks in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.sam.crops import Crop, ends_of
from napari_egsis.engine.sam.evidence import ClassMask
from napari_egsis.engine.sam.marks import Mark
from napari_egsis.engine.sam.predictor import Predictor
from napari_egsis.engine.sam.prompting import MaskQuery
from napari_egsis.engine.seeded.rag import RegionGraph

MAX_CROPS = 12
"""The embeddings of this many crops are cached."""
_MAX_CROPS_PER_OBJECT = 3
_MAX_CROP_RATIO = 32
"""SAM hardly sees an object in a crop that is this many times as wide."""


@dataclass
class MaskSearch:
    """The search for SAM's masks in one solve, which has either a draft or a box."""

    plane: Array
    """The shape of the plane."""
    predictor: Callable[[Crop], Predictor]
    rag: RegionGraph
    marks: list[Mark]
    draft: Array | None
    """The class of each vertex in the graph's result without SAM."""
    box: Array | None

    def __post_init__(self) -> None:
        self._whole = Crop.whole(self.plane)
        self._seen = {self._whole}

    def masks(self, label: int) -> list[ClassMask]:
        own = [mark for mark in self.marks if mark.label == label]
        if self.box is not None:
            low, high = ends_of(self.box)
            return [self._in_crop(self._whole.closer(low, high, self.plane), label, own)]
        crops = [self._first_crop(mark) for mark in own]
        found = [self._in_best_crop(self._whole, label, own)] if self._whole in crops else []
        for mark, crop in zip(own, crops, strict=True):
            held = any((one.at(mark.pixels) > 0).mean() > 0.5 for one in found)
            if not held and crop != self._whole and self._fits_cache(crop):
                found.append(self._in_best_crop(crop, label, own))
        return found

    def _fits_cache(self, crop: Crop) -> bool:
        """Whether one more crop fits in the cache beside this solve's others and the plane."""
        return len(self._seen | {crop}) <= MAX_CROPS

    def _first_crop(self, mark: Mark) -> Crop:
        """The whole plane, unless the draft finds the marked object too small to be seen there."""
        whole, graph, plane = self._whole, self.rag.view, self.plane
        if self.draft is None or whole.closer(mark.pixels[0], mark.pixels[0], plane) == whole:
            return whole
        marked = np.zeros(len(self.rag), bool)
        marked[graph.groups.take(graph.superpixels.labels[0, *mark.pixels.T])] = True
        piece = self.rag.graph.touching.connected(marked & (self.draft == mark.label), self.draft)
        places = np.vstack([graph.centres[piece, 1:], mark.pixels])
        low, high = places.min(axis=0), places.max(axis=0)
        is_small = (high - low).max() < whole.side / _MAX_CROP_RATIO
        return whole.closer(low, high, plane) if is_small else whole

    def _in_best_crop(self, crop: Crop, label: int, own: list[Mark]) -> ClassMask:
        found, tried = self._in_crop(crop, label, own), {crop}
        while len(tried) < _MAX_CROPS_PER_OBJECT:
            crop = crop.better(found.odds > 0, self.plane)
            if crop in tried or not self._fits_cache(crop) or not _within(own, crop):
                break
            found, tried = self._in_crop(crop, label, own), tried | {crop}
        return found

    def _in_crop(self, crop: Crop, label: int, own: list[Mark]) -> ClassMask:
        self._seen.add(crop)
        others = [mark for mark in self.marks if mark.label != label]
        query = MaskQuery(self.predictor(crop), crop, _within(own, crop), _within(others, crop))
        if self.box is not None:
            query = replace(query, box=crop.sample(self.box), corners=ends_of(self.box))
        if self.draft is not None:
            graph = self.rag.view
            drafted = (self.draft == label).take(graph.groups)
            query = replace(query, draft=drafted.take(crop.sample(graph.superpixels.labels[0])))
        return ClassMask(label, crop, query.best_mask().odds)


def _within(marks: list[Mark], crop: Crop) -> list[Mark]:
    parts = (replace(mark, pixels=mark.pixels[crop.holds(mark.pixels)]) for mark in marks)
    return [part for part in parts if len(part.pixels)]
