"""The steps that make a compartment of each object in another set: a cell, a ring or cytoplasm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.growing.growth import Growth, expand
from napari_egsis.io.classifier_file import content_of
from napari_egsis.project.options import SetOptions
from napari_egsis.settings import Settings
from napari_egsis.workflows.draft import Draft
from napari_egsis.workflows.request import Request, ShowPartial
from napari_egsis.workflows.steps.tiled import Labeller, Tile, TiledStep

_UNTAUGHT_HALO = 192
"""The halo of a growth without strokes, whose reach is known only once it has seen the nuclei."""


@dataclass(frozen=True)
class _Copy(Labeller):
    parent: str
    without: str

    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        return 0, 0, 0

    def label(self, tile: Tile) -> Array:
        labels = self._objects(tile, tile.inputs[self.parent])
        return labels * (tile.inputs[self.without] == 0) if self.without else labels

    def _objects(self, tile: Tile, nuclei: Array) -> Array:
        return nuclei


@dataclass(frozen=True)
class _Expansion(_Copy):
    distance: float
    """In the unit of the spacing, so that it is the same at another magnification."""

    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        return [math.ceil(self.distance / step) for step in spacing]

    def _objects(self, tile: Tile, nuclei: Array) -> Array:
        return expand(nuclei, self.distance, tile.spacing)


@dataclass(frozen=True)
class _Growing(_Copy):
    growth: Growth

    def __repr__(self) -> str:
        return repr((self.parent, self.without, self.growth.checksum))

    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        finer = (self.growth.domain.spacing or spacing)[-1]
        return [math.ceil(self.growth.halo * finer / step) for step in spacing]

    def _objects(self, tile: Tile, nuclei: Array) -> Array:
        return self.growth.cells(tile.image, tile.window, nuclei, tile.seeds, tile.tick)


@dataclass(frozen=True)
class _UntaughtGrowing(_Copy):
    """Without strokes, the nuclei of each tile teach what its cells look like."""

    domain: Domain
    settings: Settings
    classifier: Model | None

    def __repr__(self) -> str:
        model = self.classifier and content_of(self.classifier)
        return repr((self.parent, self.without, self.domain, self.settings, model))

    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        return [math.ceil(_UNTAUGHT_HALO * spacing[-1] / step) for step in spacing]

    def _objects(self, tile: Tile, nuclei: Array) -> Array:
        if not nuclei.any():
            return nuclei
        example = tile.image, tile.window, nuclei, None
        growth = Growth.fit(
            [example], self.domain, self.settings, lambda *_: tile.tick(), self.classifier
        )
        return growth.cells(*example, tile.tick)


class GrowStep(TiledStep):
    key, title = "grow", "Grow cells or rings"
    tooltip = "Grow a cell around each object of another set, along the image or by a distance."
    advice = (
        "Choose the set to grow from.",
        "Choose the set to grow from.",
        "Paint on cytoplasm that is missing, and 'background' (Q) where cells grow too far. Or "
        "type a distance. For rings or cytoplasm, leave out the nuclei.",
    )
    keeps_ids = learns = True
    controls = ("parent", "distance", "without")

    def draft(self, request: Request, offer: ShowPartial | None) -> Draft:
        draft, own = super().draft(request, offer), request.annotation
        if request.project.definitions.of(own.set_name).distance:
            draft.answer.advice = "Strokes do not count while you grow by a distance."
        elif own.classifier:
            draft.answer.advice = "This set's trained or opened model guides the growth."
        return draft

    def labeller(
        self, options: SetOptions, examples: list[Tile], request: Request, domain: Domain
    ) -> Labeller:
        sets, classifier = (options.parent, options.without), request.annotation.classifier
        if options.distance:
            return _Expansion(*sets, options.distance * (domain.spacing or (1.0,))[-1])
        taught = [(x.image, x.window, x.inputs[options.parent], x.seeds) for x in examples]
        if not any(np.any(nuclei) for _, _, nuclei, _ in taught):
            return _UntaughtGrowing(*sets, domain, request.settings, classifier)
        return _Growing(*sets, Growth.fit(taught, domain, request.settings, classifier=classifier))


class SubtractStep(TiledStep):
    key, title = "subtract", "Subtract one set from another"
    tooltip = "Cut one set's objects out of another's, such as the nuclei out of the cells."
    advice = (
        "Choose the set to cut from, and the set to leave out.",
        "Choose the set to cut from, and the set to leave out.",
        "To change these objects, correct the two sets that they come from.",
    )
    keeps_ids = True
    controls = ("parent", "without")

    @classmethod
    def is_ready(cls, options: SetOptions, painted: frozenset[int]) -> bool:
        return len(options.sources) == 2

    def labeller(
        self, options: SetOptions, examples: list[Tile], request: Request, domain: Domain
    ) -> Labeller:
        return _Copy(options.parent, options.without)
