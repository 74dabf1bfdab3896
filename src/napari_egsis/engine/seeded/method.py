"""The default method: gather the evidence, propagate it over the graph, and cut at the pixels."""

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.box import box_evidence
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.evidence.trimap import trimap_evidence
from napari_egsis.engine.seeded.outline import paint, refine
from napari_egsis.engine.seeded.picture import VERTEX_BUDGET, Picture
from napari_egsis.engine.seeded.rag import RegionGraph, RegionGraphBuilder
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.solver import Labelling, propagate, softmax
from napari_egsis.engine.seeds import Seeds
from napari_egsis.settings import Settings

_CONFIDENCE = 2.0
"""The factor that sharpens scores into the probabilities that are shown."""


class DefaultMethod:
    def __init__(
        self, picture: Picture, settings: Settings, k: Constants, progress: Progress
    ) -> None:
        self._picture, self.constants = picture, k
        self._builder = RegionGraphBuilder(picture, settings, k, progress)
        progress("Building the graph", 0.9)
        self._rag = self._builder.build(self._builder.top)
        self.graph = self._rag.view

    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress
    ) -> Solution:
        """Segment from seeds. With a `box`, class 0 is background and class 1 needs no seeds."""
        progress("Spreading the labels", 0.0)
        strokes = Strokes.of(seeds.marks, len(seeds.ids), self._picture)
        rag = self.rag_for(strokes)
        evidence = self.gather(strokes, box, rag, settings)
        labelling = propagate(rag, evidence, settings, self.constants)
        return self.outline(seeds, rag, evidence, labelling, settings, progress)

    def outline(
        self,
        seeds: Seeds,
        rag: RegionGraph,
        evidence: Evidence,
        labelling: Labelling,
        settings: Settings,
        progress: Progress,
    ) -> Solution:
        picture, k = self._picture, self.constants
        progress("Refining the outline", 0.5)
        labels = paint(picture, rag, labelling, evidence.fixed)
        if settings.refine:
            refine(labels, picture, rag, self._builder.palette, labelling, evidence, k)
        shares = softmax(_CONFIDENCE * labelling.scores)
        named, view = seeds.named(labels), rag.view
        return Solution(named, seeds.ids, lambda: seeds.marks, shares, view.vertices_at, view)

    def rag_for(self, strokes: Strokes) -> RegionGraph:
        """The graph for these strokes. In a large image, vertices are finer near short strokes."""
        picture, regions = self._picture, self._picture.superpixels
        if not picture.hierarchy.parents:
            return self._rag
        groups = picture.hierarchy.around(
            regions.centres[strokes.superpixels] * picture.spacing,
            strokes.lengths,
            strokes.class_range(len(regions)),
            len(self._rag) + VERTEX_BUDGET // strokes.count,
        )
        return self._rag if groups.max() < len(self._rag) else self._builder.build(groups)

    def gather(
        self, strokes: Strokes, box: Array | None, rag: RegionGraph, settings: Settings
    ) -> Evidence:
        if box is not None:
            return box_evidence(box, strokes, rag, self.constants)
        picture, local = self._picture, settings.reach == "local"
        evidence = strokes.evidence(rag.view.groups, len(rag), picture.side, corrections=local)
        band = trimap_evidence(strokes, picture, rag, self._builder.palette)
        return evidence if band is None else evidence + band
