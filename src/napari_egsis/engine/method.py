"""The default method: gather the evidence, propagate it over the graph, and cut at the pixels."""

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.evidence.box import box_evidence
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.evidence.seeds import Seeds
from napari_egsis.engine.evidence.strokes import Strokes
from napari_egsis.engine.evidence.trimap import trimap_evidence
from napari_egsis.engine.mesh import Mesh, Mesher
from napari_egsis.engine.outline import paint, refine
from napari_egsis.engine.picture import VERTEX_BUDGET, Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.solution import Solution
from napari_egsis.engine.solver import propagate, softmax
from napari_egsis.settings import Settings

_CONFIDENCE = 2.0
"""Sharpens scores into the probabilities that are shown."""


class DefaultMethod:
    def __init__(
        self, picture: Picture, settings: Settings, k: Constants, progress: Progress
    ) -> None:
        self._picture, self._constants = picture, k
        self._mesher = Mesher(picture, settings, k, progress)
        progress("Building the graph", 0.9)
        self._mesh = self._mesher.mesh(self._mesher.top)
        self.graph = self._mesh.view

    def decide(
        self, seeds: Seeds, box: Array | None, settings: Settings, progress: Progress
    ) -> Solution:
        """With a `box`, the first class is the background, and the second needs no seeds."""
        picture, k = self._picture, self._constants
        progress("Spreading the labels", 0.0)
        strokes = Strokes.of(seeds.marks, len(seeds.ids), picture)
        mesh = self._mesh_for(strokes)
        evidence = self._gather(strokes, box, mesh, settings.reach == "local")
        labelling = propagate(mesh, evidence, settings, k)
        progress("Refining the outline", 0.5)
        labels = paint(picture, mesh, labelling, evidence.fixed)
        if settings.refine:
            refine(labels, picture, mesh, self._mesher.palette, labelling, evidence, k)
        shares = softmax(_CONFIDENCE * labelling.scores)
        return Solution(seeds.named(labels), seeds.ids, evidence.fixed, shares, mesh.view)

    def _mesh_for(self, strokes: Strokes) -> Mesh:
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

    def _gather(self, strokes: Strokes, box: Array | None, mesh: Mesh, local: bool) -> Evidence:
        if box is not None:
            return box_evidence(box, strokes, mesh, self._constants)
        picture = self._picture
        evidence = strokes.evidence(mesh.view.groups, len(mesh), picture.side, corrections=local)
        band = trimap_evidence(strokes, picture, mesh, self._mesher.palette, self._constants)
        return evidence if band is None else evidence + band
