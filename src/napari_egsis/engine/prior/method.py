"""The default method with a prior: a draft without SAM, SAM's masks, and one solve of both."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.evidence.seeds import BACKGROUND, Seeds, with_background
from napari_egsis.engine.evidence.strokes import Strokes
from napari_egsis.engine.method import DefaultMethod
from napari_egsis.engine.outline import paint
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.prior import evidence as ev
from napari_egsis.engine.prior.embeddings import Pending
from napari_egsis.engine.prior.marks import marks_in
from napari_egsis.engine.prior.prior import Prior
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.solution import Solution
from napari_egsis.engine.solver import propagate
from napari_egsis.settings import Settings


def completed(seeds: Seeds) -> Seeds:
    """A background is implied beside a single class, or beside one that has only clicks."""
    if BACKGROUND in seeds.ids or not len(seeds.ids):
        return seeds
    planes = seeds.marks[seeds.marks.any(axis=(1, 2))]
    stroked = {m.owner for plane in planes for m in marks_in(plane) if m.centre is None}
    return seeds if 1 < len(seeds.ids) == len(stroked) else with_background(seeds)


class PriorMethod:
    def __init__(self, method: DefaultMethod, picture: Picture, settings: Settings) -> None:
        self._method, self._picture = method, picture
        self._prior = Prior(picture.levels[:, 0], Weights(SAM2, settings.prior_model))

    def anticipate(self) -> Future[Any]:
        return self._prior.anticipate()

    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress, *, wait: bool
    ) -> Solution:
        method, picture, k = self._method, self._picture, self._method.constants
        progress("Spreading the labels", 0.0)
        classes = len(seeds.ids)
        strokes = Strokes.of(seeds.marks, classes, picture)
        mesh = method.mesh_for(strokes)
        background = int(np.argmax(seeds.ids == BACKGROUND))
        draft = None
        if box is None:
            given = plain = method.gather(strokes, None, mesh, settings)
            if not given.sources[background].any():
                sources = np.zeros_like(given.sources)
                sources[background] = mesh.frame
                plain = given + Evidence(sources)
            labelling = propagate(mesh, plain, settings, k)
            draft = paint(picture, mesh, labelling, given.fixed)[0]
            marks = marks_in(seeds.marks[0])
        else:
            given = strokes.evidence(mesh.view.groups, len(mesh), picture.side, corrections=False)
            marks = marks_in(seeds.marks[0] * box[0])
        try:
            fields = self._prior.fields(
                marks,
                classes,
                background,
                draft,
                None if box is None else box[0],
                progress,
                wait=wait,
            )
        except Pending as pending:
            if box is not None:
                solution = method.decide(seeds, box, settings, progress)
            else:
                solution = method.outline(seeds, mesh, plain, labelling, settings, progress)
            return replace(solution, awaited=pending.future)
        evidence = given + ev.mask_evidence(fields, background, given, mesh)
        labelling = propagate(mesh, evidence, settings, k)
        return method.outline(seeds, mesh, evidence, labelling, settings, progress)
