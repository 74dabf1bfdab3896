"""The region adjacency graph (RAG), whose vertices are superpixels or groups of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.affinity import AffinityGraph, build_graph
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Features, Histograms, normalised
from napari_egsis.engine.seeded.features.context import local_contrast
from napari_egsis.engine.seeded.features.extractors import EXTRACTORS
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.solution import GraphView
from napari_egsis.settings import Settings

_COMPONENTS = 24
_SHARING = 0.3
"""A descriptor of variance 1 is shared among the palette entries within this squared distance."""
_COLOR_SAMPLES = 16
"""The number of pixels that are sampled for each superpixel's color histogram."""
_MOST_MIXED = 32


@dataclass(frozen=True)
class RegionGraph:
    """A region adjacency graph, with the features and the edge weights that the solver needs."""

    view: GraphView
    sizes: Array
    portions: Array
    """Each vertex's share of its coarsest group. It is 1 except near short strokes."""
    border: Array
    """A mask of the vertices on the image's border."""
    features: Features
    graph: AffinityGraph

    def __len__(self) -> int:
        return len(self.sizes)


class RegionGraphBuilder:
    """Describes each superpixel once, and builds the graph for any grouping of them."""

    def __init__(
        self, picture: Picture, settings: Settings, k: Constants, progress: Progress
    ) -> None:
        self._picture, self._neighbors, self._constants = picture, settings.neighbors, k
        regions, colors = picture.superpixels, picture.colors
        self.top = picture.hierarchy.top(len(regions))
        samples = regions.samples(_COLOR_SAMPLES)
        self._portions = regions.sizes / np.bincount(self.top, regions.sizes).take(self.top)
        # The palette is fitted to a pixel of every vertex, so that it has a small object's color,
        # and to more of the most mixed superpixels, so that it has the blurred rim's colors too.
        mixed = np.argsort(regions.deviations.sum(axis=1), kind="stable")[-_MOST_MIXED:]
        picks = samples[np.unique(self.top, return_index=True)[1], _COLOR_SAMPLES // 2]
        picks = np.append(picks, samples[mixed])
        self.palette = Palette.fit(colors.reshape(len(colors), -1).take(picks, axis=1))
        self._entries = self.palette.entries(colors, samples)
        self._similarity, self._border = self.palette.similarity(COLOR_STD / 4), _border(picture)
        self._descriptor = self._descriptor_histograms = self._contrast = None
        if settings.features != "color":
            rows = EXTRACTORS[settings.features](picture.coarse(), settings, progress)
            self._descriptor = _principal_components(rows)
            self._descriptor_histograms = _soft_histograms(self._descriptor)
        if settings.reach == "image":
            rows = np.hstack([local_contrast(picture), regions.means / (COLOR_STD / 4)])
            self._contrast = _principal_components(rows)

    def build(self, groups: Array) -> RegionGraph:
        """Build the graph whose vertices are `groups` of superpixels, each within one of `top`."""
        picture, regions, contrast = self._picture, self._picture.superpixels, self._contrast
        vertices = regions if groups.max() + 1 == len(regions) else regions.merged(groups)
        if contrast is not None and vertices is not regions:
            contrast = regions.average(contrast, groups).astype(np.float32)
        shares = np.zeros((len(vertices), len(self.palette)), np.float32)
        cells = self._entries + len(self.palette) * groups[:, None].astype(np.intp)
        weights = (regions.sizes / vertices.sizes.take(groups) / _COLOR_SAMPLES).astype(np.float32)
        np.add.at(shares.reshape(-1), cells.ravel(), np.repeat(weights, _COLOR_SAMPLES))
        histograms, descriptor = [Histograms(shares, self._similarity)], contrast
        if self._descriptor is not None and self._descriptor_histograms is not None:
            within = np.empty(len(vertices), np.intp)
            within[groups] = self.top
            coarse = self._descriptor_histograms
            histograms.append(replace(coarse, shares=coarse.shares[within]))
            descriptor = self._descriptor[within]
        scale = picture.spacing / picture.side
        graph = build_graph(vertices, scale, descriptor, self._neighbors, self._constants)
        return RegionGraph(
            view=GraphView(regions, groups, vertices.centres, graph.linked.edges, graph.affinities),
            sizes=vertices.sizes,
            portions=np.bincount(groups, self._portions),
            border=np.bincount(groups, self._border) > 0,
            features=Features(tuple(histograms), contrast),
            graph=graph,
        )


def _principal_components(features: Array) -> Array:
    """Project rows on their widest directions, scaled to a total variance of 1."""
    centred = (features - features.mean(axis=0)).astype(np.float32)
    _, directions = np.linalg.eigh((centred.T @ centred).astype(float))
    projected = centred @ directions[:, ::-1][:, :_COMPONENTS].astype(np.float32)
    return projected / max(np.sqrt(projected.var(axis=0).sum()), 1e-9)


def _soft_histograms(descriptor: Array) -> Histograms:
    """Histograms for a descriptor, by soft assignment of each vertex to the palette's entries."""
    palette = Palette.fit(descriptor.T)
    squares = cdist(descriptor, palette.means, "sqeuclidean")
    shares = normalised(np.exp((squares.min(axis=1, keepdims=True) - squares) / _SHARING))
    return Histograms(shares.astype(np.float32), palette.similarity(1 / 4))


def _border(picture: Picture) -> Array:
    """Mask the superpixels on the image's border, without the two faces of a thin slab."""
    labels = picture.superpixels.labels
    extents = picture.spacing * labels.shape
    border = np.zeros(len(picture.superpixels), bool)
    for axis in np.flatnonzero((extents > extents.max() / 2) | (extents >= np.sort(extents)[1])):
        border[labels.take([0, -1], axis)] |= labels.shape[axis] > 1
    return border
