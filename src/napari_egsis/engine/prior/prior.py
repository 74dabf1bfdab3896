"""SAM on one plane: which views it looks at, and what it finds there for each class."""

from concurrent.futures import Future
from functools import lru_cache, partial

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.prior import choice
from napari_egsis.engine.prior.embeddings import Cache
from napari_egsis.engine.prior.evidence import Field
from napari_egsis.engine.prior.marks import Mark
from napari_egsis.engine.prior.network import Embedded, Input
from napari_egsis.engine.prior.views import View
from napari_egsis.engine.progress import Progress

EMBEDDINGS: Cache[Embedded] = Cache(12)
"""Of 16 MB each."""


class Prior:
    def __init__(self, levels: Array, weights: Weights) -> None:
        """`levels` is (channel, y, x)."""
        self._whole = View((0, 0), (levels.shape[1], levels.shape[2]))
        self._input = lru_cache(4)(lambda view: Input.of(weights, levels[:, *view.slices]))

    def anticipate(self) -> Future[Embedded]:
        given = self._input(self._whole)
        return EMBEDDINGS.request(given, partial(Embedded, given))

    def fields(
        self, marks: list[Mark], classes, background, draft, box, progress: Progress, *, wait: bool
    ) -> list[Field]:
        view = self._whole
        given = self._input(view)
        sam = EMBEDDINGS.get(given, partial(Embedded, given), progress, wait=wait)
        fields = []
        for owner in sorted(set(range(classes)) - {background}):
            own = [m for m in marks if m.owner == owner]
            rivals = [m for m in marks if m.owner != owner]
            corners = None
            if box is not None:
                ends = [np.flatnonzero(box.any(axis=axis))[[0, -1]] for axis in (1, 0)]
                corners = np.transpose(ends)
            question = choice.Question(
                view,
                own,
                rivals,
                None if draft is None else view.sample(draft) == owner,
                None if box is None else view.sample(box),
                corners,
            )
            fields.append(Field(owner, view, choice.choose(question, sam)))
        return fields
