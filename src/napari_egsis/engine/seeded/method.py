"""The default method: gather the evidence, propagate it over the graph, and cut at the pixels."""

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.box import box_evidence
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.evidence.trimap import trimap_evidence
from napari_egsis.engine.seeded.mesh import Mesh, Mesher
from napari_egsis.engine.seeded.outline import paint, refine
from napari_egsis.engine.seeded.picture import VERTEX_BUDGET, Picture
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.solver import Labelling, propagate, softmax
from napari_egsis.engine.seeds import Seeds
from napari_egsis.settings import Settings

_CONFIDENCE = 2.0
"""Sharpens scores into the probabilities that are shown."""


class DefaultMethod:
    def __init__(
        self, picture: Picture, settings: Settings, k: Constants, progress: Progress
    ) -> None:
        self._picture, self.constants = picture, k
        self._mesher = Mesher(picture, settings, k, progress)
        progress("Building the graph", 0.9)
        self._mesh = self._mesher.mesh(self._mesher.top)
        self.graph = self._mesh.view

    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress
    ) -> Solution:
        """With a `box`, the first class is the background, and the second needs no seeds."""
        progress("Spreading the labels", 0.0)
        strokes = Strokes.of(seeds.marks, len(seeds.ids), self._picture)
        mesh = self.mesh_for(strokes)
        evidence = self.gather(strokes, box, mesh, settings)
        labelling = propagate(mesh, evidence, settings, self.constants)
        return self.outline(seeds, mesh, evidence, labelling, settings, progress)

    def outline(
        self,
        seeds: Seeds,
        mesh: Mesh,
        evidence: Evidence,
        labelling: Labelling,
        settings: Settings,
        progress: Progress,
    ) -> Solution:
        picture, k = self._picture, self.constants
        progress("Refining the outline", 0.5)
        labels = paint(picture, mesh, labelling, evidence.fixed)
        if settings.refine:
            refine(labels, picture, mesh, self._mesher.palette, labelling, evidence, k)
        shares = softmax(_CONFIDENCE * labelling.scores)
        return Solution(seeds.named(labels), seeds.ids, evidence.fixed, shares, mesh.view)

    def mesh_for(self, strokes: Strokes) -> Mesh:
        """In a large image, vertices shrink towards short strokes."""
        picture, regions = self._picture, self._picture.superpixels
        if not picture.hierarchy.parents:
            return self._mesh
        groups = picture.hierarchy.around(
            regions.centres[strokes.superpixels] * picture.spacing,
            strokes.lengths,
            strokes.class_range(len(regions)),
            len(self._mesh) + VERTEX_BUDGET // strokes.count,
        )
        return self._mesh if groups.max() < len(self._mesh) else self._mesher.mesh(groups)

    def gather(
        self, strokes: Strokes, box: Array | None, mesh: Mesh, settings: Settings
    ) -> Evidence:
        if box is not None:
            return box_evidence(box, strokes, mesh, self.constants)
        picture, local = self._picture, settings.reach == "local"
        evidence = strokes.evidence(mesh.view.groups, len(mesh), picture.side, corrections=local)
        band = trimap_evidence(strokes, picture, mesh, self._mesher.palette, self.constants)
        return evidence if band is None else evidence + band
