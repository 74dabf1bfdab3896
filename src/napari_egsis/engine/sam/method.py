"""The default method with SAM: a draft without it, SAM's masks, and one solve of both."""

from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.sam.crops import Crop
from napari_egsis.engine.sam.embeddings import EmbeddingCache, EmbeddingPending
from napari_egsis.engine.sam.evidence import ClassMask, mask_evidence
from napari_egsis.engine.sam.marks import Mark, marks_in
from napari_egsis.engine.sam.predictor import EncoderInput, Predictor
from napari_egsis.engine.sam.search import MAX_CROPS, MaskSearch
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.method import DefaultMethod
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.rag import RegionGraph
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.solver import propagate
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, Seeds
from napari_egsis.settings import Settings

EMBEDDINGS: EmbeddingCache[Predictor] = EmbeddingCache(MAX_CROPS)
"""Each entry takes 22 MB, and up to 16 MB more for its masks."""
_MIN_OVERLAP = 0.1


def with_implied_background(seeds: Seeds) -> Seeds:
    """Add a background class, unless one is painted or all marks are strokes of unusual ids."""
    if BACKGROUND in seeds.ids or not len(seeds.ids):
        return seeds
    if OBJECT not in seeds.ids:
        stroked = {m.label for plane in seeds.marks for m in marks_in(plane) if m.centre is None}
        if 1 < len(seeds.ids) == len(stroked):
            return seeds
    return replace(seeds, ids=np.append(seeds.ids, seeds.ids.dtype.type(BACKGROUND)))


class SamMethod:
    def __init__(self, method: DefaultMethod, picture: Picture, settings: Settings) -> None:
        self._method, self._picture = method, picture
        weights, levels = Weights(SAM2, settings.prior_model), picture.levels[:, 0]
        self._plane = np.array(levels.shape[1:])
        self._input = lru_cache(MAX_CROPS)(lambda c: EncoderInput.of(weights, levels[:, *c.slices]))

    def anticipate(self) -> Future[Any]:
        given = self._input(Crop.whole(self._plane))
        return EMBEDDINGS.request(given, partial(Predictor, given))

    @one_blas_thread()
    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress, *, wait: bool
    ) -> Solution:
        method, picture, k = self._method, self._picture, self._method.constants
        progress("Spreading the labels", 0.0)
        strokes = Strokes.of(seeds.marks, len(seeds.ids), picture)
        rag, draft, inside = method.rag_for(strokes), None, None if box is None else box[0]
        if box is None:
            given = method.gather(strokes, None, rag, settings)
            draft = propagate(rag, given + _border_sources(given, rag), settings, k)
            marks = marks_in(seeds.marks[0])
        else:
            given = strokes.evidence(rag.view.groups, len(rag), picture.side, corrections=False)
            marks = marks_in(seeds.marks[0] * box[0])

        def embed(crop: Crop) -> Predictor:
            pixels = self._input(crop)
            return EMBEDDINGS.get(pixels, partial(Predictor, pixels), progress, wait=wait)

        def without_sam() -> Solution:
            if draft is None:
                return method.decide(seeds, box, settings, progress)
            return method.outline(seeds, rag, given, draft, settings, progress)

        drafted = None if draft is None else draft.classes
        background = _background(seeds, marks, drafted, rag)
        search = MaskSearch(self._plane, embed, rag, marks, drafted, inside)
        masks: list[ClassMask] = []
        try:
            for label in set(range(len(seeds.ids))) - {background}:
                progress("Asking SAM", 0.2)
                masks += search.masks(label)
        except EmbeddingPending as pending:
            return replace(without_sam(), awaited=pending.future)
        if not any((mask.odds > 0).any() for mask in masks):
            return without_sam()
        if box is not None and not marks and masks[0].is_hollow(box[0]):
            # A hollow mask is a ring or the object's surroundings. The graph's result tells which.
            plain = without_sam()
            if masks[0].share_of(plain.labels.reshape(box[0].shape) != BACKGROUND) < _MIN_OVERLAP:
                return plain
        local = box is not None or settings.reach == "local"
        evidence = given + mask_evidence(masks, background, given, drafted, rag, exhaustive=local)
        if not local:
            evidence += _border_sources(given, rag)
        labelling = propagate(rag, evidence, settings, k)
        return method.outline(seeds, rag, evidence, labelling, settings, progress)


def _border_sources(given: Evidence, rag: RegionGraph) -> Evidence:
    """Seed each class that has no seeds, such as an implied background, on the image's border."""
    return Evidence(1.0 * (~given.sources.any(axis=1, keepdims=True) & rag.border))


def _background(seeds: Seeds, marks: list[Mark], draft: Array | None, rag: RegionGraph) -> int:
    """The background's class: id 1, unless strokes give most of the border to another class."""
    claims = 0.5 * (seeds.ids == BACKGROUND)
    stroked = {mark.label for mark in marks if mark.centre is None}
    if draft is not None and len(stroked) == len(claims):
        claims += np.bincount(draft[rag.border], minlength=len(claims)) / max(rag.border.sum(), 1)
    return int(claims.argmax())
