"""The vertices that the solver works on: superpixels, or groups of them in a large image."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.evidence.appearance import Features
from napari_egsis.engine.features.context import local_contrast
from napari_egsis.engine.features.extractors import EXTRACTORS
from napari_egsis.engine.features.palette import Palette
from napari_egsis.engine.features.scaling import principal_components
from napari_egsis.engine.graph.affinity import Graph, build_graph
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.solution import GraphView
from napari_egsis.settings import Settings

_COMPONENTS = 24
_SAMPLES = 16
"""Pixels per superpixel that stand for its colors."""
_PALETTE_SAMPLES = 6000


@dataclass(frozen=True)
class Mesh:
    view: GraphView
    sizes: Array
    frame: Array
    """The vertices on the image's outer frame."""
    features: Features
    graph: Graph

    def __len__(self) -> int:
        return len(self.sizes)


class Mesher:
    """Describes each superpixel once, and builds a mesh for any grouping of them."""

    def __init__(self, picture: Picture, settings: Settings, k: Constants, progress: Progress) -> None:
        self._picture, self._neighbors, self._constants = picture, settings.neighbors, k
        regions = picture.superpixels
        self.top = picture.hierarchy.top(len(regions))
        samples = regions.samples(_SAMPLES)
        # Every vertex has a say in the palette, so that a small object's color is not missed.
        speakers = np.unique(self.top, return_index=True)[1]
        picks = samples[speakers, _SAMPLES // 4 :: _SAMPLES // 2 if len(speakers) < _PALETTE_SAMPLES else _SAMPLES]
        flat = picture.colors.reshape(len(picture.colors), -1)
        self.palette = Palette.fit(flat.take(picks.ravel(), axis=1), k.depth)
        self._entries = self.palette.entries(picture.colors, samples)
        self._frame = _frame(picture)
        parts = []
        if settings.features != "color":
            rows = EXTRACTORS[settings.features](picture.coarse(), settings, progress)
            parts.append(principal_components(rows, _COMPONENTS)[self.top])
        if settings.reach == "image":
            parts.append(principal_components(np.hstack([local_contrast(picture), regions.means/20]), _COMPONENTS))
        self._descriptor = np.hstack(parts) if parts else None

    def mesh(self, groups: Array) -> Mesh:
        picture, regions, descriptor = self._picture, self._picture.superpixels, self._descriptor
        vertices = regions if groups.max() + 1 == len(regions) else regions.merged(groups)
        if descriptor is not None and vertices is not regions:
            descriptor = regions.average(descriptor, groups).astype(np.float32)
        mixtures = np.zeros((len(vertices), len(self.palette)), np.float32)
        cells = self._entries + len(self.palette) * groups[:, None].astype(np.intp)
        shares = (regions.sizes / vertices.sizes.take(groups) / _SAMPLES).astype(np.float32)
        np.add.at(mixtures.reshape(-1), cells.ravel(), np.repeat(shares, _SAMPLES))
        scale = picture.spacing / picture.side
        graph = build_graph(vertices, scale, descriptor, self._neighbors, self._constants)
        return Mesh(
            view=GraphView(regions, groups, vertices.centres, graph.linked.edges, graph.affinities),
            sizes=vertices.sizes,
            frame=np.bincount(groups, self._frame) > 0,
            features=Features(mixtures, descriptor),
            graph=graph,
        )


def _frame(picture: Picture) -> Array:
    """The ends of a short axis, such as the top slice of a slab, are not part of the frame."""
    labels = picture.superpixels.labels
    extents = picture.spacing * labels.shape
    frame = np.zeros(len(picture.superpixels), bool)
    for axis in np.flatnonzero((extents > extents.max() / 2) | (extents >= np.sort(extents)[1])):
        frame[labels.take([0, -1], axis)] |= labels.shape[axis] > 1
    return frame
