"""The vertices that the solver works on: superpixels, or groups of them in a large image."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.affinity import Graph, build_graph
from napari_egsis.engine.image.colors import SPREAD
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Features, Mixtures, normalised
from napari_egsis.engine.seeded.features.context import local_contrast
from napari_egsis.engine.seeded.features.extractors import EXTRACTORS
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.features.scaling import principal_components
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.solution import GraphView
from napari_egsis.settings import Settings

_COMPONENTS = 24
_SHARING = 0.3
"""The squared distance over which a descriptor, whose variance is 1, is shared among entries."""
_SAMPLES = 16
"""Pixels per superpixel that stand for its colors."""
_MIXED = 32


@dataclass(frozen=True)
class Mesh:
    view: GraphView
    sizes: Array
    portions: Array
    """Each vertex's share of the usual one that it is part of: 1, except near short strokes."""
    frame: Array
    """The vertices on the image's outer frame."""
    features: Features
    graph: Graph

    def __len__(self) -> int:
        return len(self.sizes)


class Mesher:
    """Describes each superpixel once, and builds a mesh for any grouping of them."""

    def __init__(
        self, picture: Picture, settings: Settings, k: Constants, progress: Progress
    ) -> None:
        self._picture, self._neighbors, self._constants = picture, settings.neighbors, k
        regions, colors = picture.superpixels, picture.colors
        self.top = picture.hierarchy.top(len(regions))
        samples = regions.samples(_SAMPLES)
        self._portions = regions.sizes / np.bincount(self.top, regions.sizes).take(self.top)
        # Every vertex has a say in the palette, so that a small object's color is not missed,
        # and the most mixed superpixels have more, so that it is told from its blurred rim.
        mixed = np.argsort(regions.deviations.sum(axis=1), kind="stable")[-_MIXED:]
        picks = samples[np.unique(self.top, return_index=True)[1], _SAMPLES // 2]
        picks = np.append(picks, samples[mixed])
        self.palette = Palette.fit(colors.reshape(len(colors), -1).take(picks, axis=1))
        self._entries = self.palette.entries(colors, samples)
        self._likeness, self._frame = self.palette.likeness(SPREAD / 4), _frame(picture)
        self._descriptor = self._described = self._contrast = None
        if settings.features != "color":
            rows = EXTRACTORS[settings.features](picture.coarse(), settings, progress)
            self._descriptor = principal_components(rows, _COMPONENTS)
            self._described = _soft_mixtures(self._descriptor)
        if settings.reach == "image":
            rows = np.hstack([local_contrast(picture), regions.means / (SPREAD / 4)])
            self._contrast = principal_components(rows, _COMPONENTS)

    def mesh(self, groups: Array) -> Mesh:
        """`groups` gives each superpixel's vertex, which lies within one group of `top`."""
        picture, regions, contrast = self._picture, self._picture.superpixels, self._contrast
        vertices = regions if groups.max() + 1 == len(regions) else regions.merged(groups)
        if contrast is not None and vertices is not regions:
            contrast = regions.average(contrast, groups).astype(np.float32)
        shares = np.zeros((len(vertices), len(self.palette)), np.float32)
        cells = self._entries + len(self.palette) * groups[:, None].astype(np.intp)
        weights = (regions.sizes / vertices.sizes.take(groups) / _SAMPLES).astype(np.float32)
        np.add.at(shares.reshape(-1), cells.ravel(), np.repeat(weights, _SAMPLES))
        mixtures, descriptor = [Mixtures(shares, self._likeness)], contrast
        if self._descriptor is not None and self._described is not None:
            within = np.empty(len(vertices), np.intp)
            within[groups] = self.top
            mixtures.append(replace(self._described, shares=self._described.shares[within]))
            descriptor = self._descriptor[within]
        scale = picture.spacing / picture.side
        graph = build_graph(vertices, scale, descriptor, self._neighbors, self._constants)
        return Mesh(
            view=GraphView(regions, groups, vertices.centres, graph.linked.edges, graph.affinities),
            sizes=vertices.sizes,
            portions=np.bincount(groups, self._portions),
            frame=np.bincount(groups, self._frame) > 0,
            features=Features(tuple(mixtures), contrast),
            graph=graph,
        )


def _soft_mixtures(descriptor: Array) -> Mixtures:
    """A vertex has one descriptor, not many pixels, so it is shared among the entries near it."""
    palette = Palette.fit(descriptor.T)
    squares = cdist(descriptor, palette.means, "sqeuclidean")
    shares = normalised(np.exp((squares.min(axis=1, keepdims=True) - squares) / _SHARING))
    return Mixtures(shares.astype(np.float32), palette.likeness(1 / 4))


def _frame(picture: Picture) -> Array:
    """The ends of a short axis, such as the top slice of a slab, are not part of the frame."""
    labels = picture.superpixels.labels
    extents = picture.spacing * labels.shape
    frame = np.zeros(len(picture.superpixels), bool)
    for axis in np.flatnonzero((extents > extents.max() / 2) | (extents >= np.sort(extents)[1])):
        frame[labels.take([0, -1], axis)] |= labels.shape[axis] > 1
    return frame
