"""SAM on one plane: which views it looks at, and what it finds there for each class."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.sam.choice import Question
from napari_egsis.engine.sam.embeddings import Cache
from napari_egsis.engine.sam.evidence import Field
from napari_egsis.engine.sam.marks import Mark
from napari_egsis.engine.sam.network import Embedded, Input
from napari_egsis.engine.sam.views import View, ends_of
from napari_egsis.engine.seeded.mesh import Mesh

_VIEWS = 12
EMBEDDINGS: Cache[Embedded] = Cache(_VIEWS)
"""Of 22 MB each, and up to 16 MB for the masks."""
_LOOKS = 3
"""Views that are tried for one object."""
_UNSEEN = 32
"""SAM hardly sees an object in a view that is this many times as wide."""


class Prior:
    def __init__(self, levels: Array, weights: Weights) -> None:
        """`levels` is (channel, y, x)."""
        self.whole = View((0, 0), (levels.shape[1], levels.shape[2]))
        self._input = lru_cache(_VIEWS)(lambda view: Input.of(weights, levels[:, *view.slices]))

    def anticipate(self) -> Future[Embedded]:
        given = self._input(self.whole)
        return EMBEDDINGS.request(given, partial(Embedded, given))

    def embedded(self, view: View, progress: Progress, *, wait: bool) -> Embedded:
        given = self._input(view)
        return EMBEDDINGS.get(given, partial(Embedded, given), progress, wait=wait)


@dataclass
class Search:
    """The work of one solve. It has a draft or else a box."""

    whole: View
    embedded: Callable[[View], Embedded]
    mesh: Mesh
    marks: list[Mark]
    draft: Array | None
    """The class of each vertex."""
    box: Array | None
    _seen: set[View] = field(default_factory=set)

    def fields(self, owner: int) -> list[Field]:
        own, plane = (
            [mark for mark in self.marks if mark.owner == owner],
            np.array(self.whole.shape),
        )
        if self.box is not None:
            low, high = ends_of(self.box)
            return [self._look(self.whole.closer(low, high, plane), owner, own)]
        views = [self._first_view(mark) for mark in own]
        found = [self._settled(self.whole, owner, own)] if self.whole in views else []
        for mark, view in zip(own, views, strict=True):
            held = any((one.at(mark.pixels) > 0).mean() > 0.5 for one in found)
            if not held and view != self.whole and self._affords(view):
                found.append(self._settled(view, owner, own))
        return found

    def _affords(self, view: View) -> bool:
        """One solve's views must fit in the cache together, with the whole plane's."""
        return len(self._seen | {view, self.whole}) <= _VIEWS

    def _first_view(self, mark: Mark) -> View:
        """The whole plane, unless the draft finds the marked object too small to be seen there."""
        whole, graph, plane = self.whole, self.mesh.view, np.array(self.whole.shape)
        if self.draft is None or whole.closer(mark.pixels[0], mark.pixels[0], plane) == whole:
            return whole
        marked = np.zeros(len(self.mesh), bool)
        marked[graph.groups.take(graph.superpixels.labels[0, *mark.pixels.T])] = True
        piece = self.mesh.graph.touching.connected(marked & (self.draft == mark.owner), self.draft)
        places = np.vstack([graph.centres[piece, 1:], mark.pixels])
        low, high = places.min(axis=0), places.max(axis=0)
        return (
            whole.closer(low, high, plane) if (high - low).max() < whole.side / _UNSEEN else whole
        )

    def _settled(self, view: View, owner: int, own: list[Mark]) -> Field:
        found, tried = self._look(view, owner, own), {view}
        while len(tried) < _LOOKS:
            view = view.better(found.odds > 0, np.array(self.whole.shape))
            if view in tried or not self._affords(view) or not _within(own, view):
                break
            found, tried = self._look(view, owner, own), tried | {view}
        return found

    def _look(self, view: View, owner: int, own: list[Mark]) -> Field:
        self._seen.add(view)
        rivals = [mark for mark in self.marks if mark.owner != owner]
        question = Question(self.embedded(view), view, _within(own, view), _within(rivals, view))
        if self.box is not None:
            question = replace(question, box=view.sample(self.box), corners=ends_of(self.box))
        if self.draft is not None:
            graph = self.mesh.view
            drafted = (self.draft == owner).take(graph.groups)
            question = replace(
                question, draft=drafted.take(view.sample(graph.superpixels.labels[0]))
            )
        return Field(owner, view, question.answer().odds)


def _within(marks: list[Mark], view: View) -> list[Mark]:
    parts = (replace(mark, pixels=mark.pixels[view.holds(mark.pixels)]) for mark in marks)
    return [part for part in parts if len(part.pixels)]
