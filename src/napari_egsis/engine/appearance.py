"""What each class looks like, learned from the superpixels that it holds."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.intensity import sample_pixels
from napari_egsis.engine.palette import Palette
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.tuning import Tuning

_ENTRIES = 128
_SAMPLES_PER_VERTEX = 16


@dataclass(frozen=True)
class Vocabulary:
    """Superpixels as mixtures of a palette's entries."""

    palette: Palette
    mixtures: Array
    """(vertex, entry); each row sums to 1."""
    likeness: Array

    def evidence(self, holdings: Array, floor: float) -> Array:
        """The log-probability of each class given each entry, from (class, vertex) weights."""
        seen = holdings.astype(np.float32) @ self.mixtures
        density = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1e-12) @ self.likeness
        density += floor / len(self.likeness) + 1e-12
        return np.log(density / density.sum(axis=0))

    def looks(self, evidence: Array) -> Array:
        """The mean evidence over each superpixel, as (class, vertex)."""
        return evidence @ self.mixtures.T


def color_vocabulary(picture: Picture, t: Tuning) -> Vocabulary:
    """Pixels' colors rather than superpixels' means, so that a mottled surface keeps its mix."""
    regions = picture.regions
    palette = Palette.of(sample_pixels(picture.colors), _ENTRIES)
    shares = (np.arange(_SAMPLES_PER_VERTEX) + 0.5) / _SAMPLES_PER_VERTEX
    picks = regions.starts[:-1, None] + (regions.sizes[:, None] * shares).astype(np.intp)
    entries = palette.entries(picture.colors, regions.members[picks.ravel()])
    mixtures = np.zeros((len(regions), len(palette.colors)), np.float32)
    cells = entries.reshape(picks.shape) + len(palette.colors) * np.arange(len(regions))[:, None]
    np.add.at(mixtures.reshape(-1), cells.ravel(), np.float32(1 / _SAMPLES_PER_VERTEX))
    likeness = palette.likeness(t.palette_width)
    return Vocabulary(palette, mixtures, likeness.astype(np.float32))


def descriptor_vocabulary(descriptor: Array, t: Tuning) -> Vocabulary:
    palette = Palette.of(sample_pixels(descriptor.T), _ENTRIES)
    distances = cdist(descriptor, palette.colors, "sqeuclidean").astype(np.float32)
    mixtures = np.exp((distances.min(axis=1, keepdims=True) - distances) / 0.05)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    likeness = palette.likeness(t.descriptor_width)
    return Vocabulary(palette, mixtures, likeness.astype(np.float32))


@dataclass(frozen=True)
class Appearance:
    colors: Vocabulary
    descriptors: Vocabulary | None

    def learn(self, holdings: Array, t: Tuning) -> tuple[Array, Array]:
        """The evidence of each palette color, and the looks of each superpixel, per class."""
        evidence = self.colors.evidence(holdings, t.palette_floor)
        looks = t.color_looks * self.colors.looks(evidence)
        if self.descriptors is not None:
            described = self.descriptors.evidence(holdings, t.palette_floor)
            looks += t.descriptor_looks * self.descriptors.looks(described)
        return evidence, looks
