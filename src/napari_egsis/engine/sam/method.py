"""The default method with a prior: a draft without SAM, SAM's masks, and one solve of both."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.sam.embeddings import Pending
from napari_egsis.engine.sam.evidence import Field, mask_evidence
from napari_egsis.engine.sam.marks import Mark, marks_in
from napari_egsis.engine.sam.prior import Prior, Search
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.mesh import Mesh
from napari_egsis.engine.seeded.method import DefaultMethod
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.solver import propagate
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, Seeds, with_background
from napari_egsis.settings import Settings

_DISJOINT = 0.1


def completed(seeds: Seeds) -> Seeds:
    """With the background implied. Strokes of unusual ids, such as 5 and 9, include their own."""
    if BACKGROUND in seeds.ids or not len(seeds.ids):
        return seeds
    if OBJECT in seeds.ids:
        return with_background(seeds)
    stroked = {m.owner for plane in seeds.marks for m in marks_in(plane) if m.centre is None}
    return seeds if 1 < len(seeds.ids) == len(stroked) else with_background(seeds)


class PriorMethod:
    def __init__(self, method: DefaultMethod, picture: Picture, settings: Settings) -> None:
        self._method, self._picture = method, picture
        self._prior = Prior(picture.levels[:, 0], Weights(SAM2, settings.prior_model))

    def anticipate(self) -> Future[Any]:
        return self._prior.anticipate()

    @one_blas_thread()
    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress, *, wait: bool
    ) -> Solution:
        method, picture, k = self._method, self._picture, self._method.constants
        progress("Spreading the labels", 0.0)
        strokes = Strokes.of(seeds.marks, len(seeds.ids), picture)
        mesh, draft = method.mesh_for(strokes), None
        if box is None:
            given = method.gather(strokes, None, mesh, settings)
            draft = propagate(mesh, given + _on_frame(given, mesh), settings, k)
            marks = marks_in(seeds.marks[0])
        else:
            given = strokes.evidence(mesh.view.groups, len(mesh), picture.side, corrections=False)
            marks = marks_in(seeds.marks[0] * box[0])

        def alone() -> Solution:
            if draft is None:
                return method.decide(seeds, box, settings, progress)
            return method.outline(seeds, mesh, given, draft, settings, progress)

        drafted = None if draft is None else draft.classes
        background = _background(seeds, marks, drafted, mesh)
        embedded = partial(self._prior.embedded, progress=progress, wait=wait)
        search = Search(
            self._prior.whole, embedded, mesh, marks, drafted, None if box is None else box[0]
        )
        fields: list[Field] = []
        try:
            for owner in set(range(len(seeds.ids))) - {background}:
                progress("Asking SAM", 0.2)
                fields += search.fields(owner)
        except Pending as pending:
            return replace(alone(), awaited=pending.future)
        if not any((field.odds > 0).any() for field in fields):
            return alone()
        if box is not None and not marks and fields[0].is_hollow(box[0]):
            # A ring, or the ground around the object. The graph tells which.
            plain = alone()
            if fields[0].share_of(plain.labels.reshape(box[0].shape) != BACKGROUND) < _DISJOINT:
                return plain
        local = box is not None or settings.reach == "local"
        evidence = given + mask_evidence(fields, background, given, drafted, mesh, exhaustive=local)
        if not local:
            evidence += _on_frame(given, mesh)
        labelling = propagate(mesh, evidence, settings, k)
        return method.outline(seeds, mesh, evidence, labelling, settings, progress)


def _on_frame(given: Evidence, mesh: Mesh) -> Evidence:
    """An implied background starts from the image's frame."""
    return Evidence(1.0 * (~given.sources.any(axis=1, keepdims=True) & mesh.frame))


def _background(seeds: Seeds, marks: list[Mark], draft: Array | None, mesh: Mesh) -> int:
    """Class 1, unless strokes give most of the frame to another. SAM is asked about the rest."""
    claims = 0.5 * (seeds.ids == BACKGROUND)
    stroked = {mark.owner for mark in marks if mark.centre is None}
    if draft is not None and len(stroked) == len(claims):
        claims += np.bincount(draft[mesh.frame], minlength=len(claims)) / max(mesh.frame.sum(), 1)
    return int(claims.argmax())
