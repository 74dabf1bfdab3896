"""What the columns of a row of features are, and how they are brought to one scale."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import arcsinh


class Kind(NamedTuple):
    columns: int
    weight: float
    """How much each column counts before any example is seen. Shape has few, so they count more."""
    variation: float
    """The usual standard deviation within a class of nuclei, which stands in for more examples."""
    has_unit: bool = True
    """Whether it is a size or an intensity, which is put on a logarithmic scale."""


SHAPE = {
    "sizes": Kind(5, 5, 0.2),
    "proportions": Kind(4, 5, 0.15, has_unit=False),
    "solidity": Kind(1, 5, 0.04, has_unit=False),
}
PER_CHANNEL = {
    "mean": Kind(7, 2, 0.2),
    "share": Kind(7, 2, 0.05, has_unit=False),
    "spread": Kind(7, 1, 0.35),
    "skew": Kind(7, 1, 0.1, has_unit=False),
    "gradient": Kind(7, 1, 0.3),
    "coherence": Kind(7, 1, 0.15, has_unit=False),
    "contrast": Kind(4, 1, 0.1, has_unit=False),
    "excess": Kind(4, 1, 0.7),
    "quantiles": Kind(5, 1, 0.2),
    "total": Kind(1, 1, 0.5),
    "bands": Kind(9, 1, 0.3),
    "band_skew": Kind(3, 1, 0.07, has_unit=False),
    "correlation": Kind(1, 1, 0.1, has_unit=False),
}
TOKENS = 768
"""DINOv2 adds this many columns. It is no multiple of a channel's, so a row's length shows them."""
_TOKEN, _UNKNOWN = Kind(TOKENS, 1, 0.3, has_unit=False), Kind(1, 1, 0.2)
_CLIP = 4
"""No feature counts as farther from the examples' mean than this many standard deviations."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises features by the examples alone, so that other objects change no result."""

    weights: Array
    """The `Kind.weight` of each column before those of DINOv2."""
    variations: Array
    """The `Kind.variation` of each column, in standardised units."""
    logarithmic: Array
    knees: Array
    """The scale of each logarithmic column is linear below its knee, so that it can pass 0."""
    centres: Array
    spreads: Array

    @classmethod
    def of(cls, rows: Array, own: Array) -> Self:
        kinds = _kinds(rows.shape[1])
        weights = np.array([kind.weight for kind in kinds if kind is not _TOKEN])
        variations = np.array([kind.variation for kind in kinds])
        logarithmic = np.flatnonzero([kind.has_unit for kind in kinds])
        values, shares = rows.astype(float), class_shares(own)
        sizes = np.abs(values[:, logarithmic])
        lowest = np.min([sizes[own == n].mean(axis=0) for n in range(own.max() + 1)], axis=0)
        knees = np.maximum(lowest, shares @ sizes / 10) / 2
        knees = np.where(knees > 1e-30, knees, 1)
        values[:, logarithmic] = np.arcsinh(values[:, logarithmic] / knees)
        centres = shares @ values
        spreads = np.sqrt(shares @ (values - centres) ** 2 + variations**2 / len(own))
        knees, centres, spreads = (a.astype(np.float32) for a in (knees, centres, spreads))
        return cls(weights, variations / spreads, logarithmic, knees, centres, spreads)

    def apply(self, rows: Array) -> Array:
        values = np.array(rows, np.float32)
        with np.errstate(over="ignore"):
            values[:, self.logarithmic] = arcsinh(values[:, self.logarithmic] / self.knees)
            values -= self.centres
            values /= self.spreads
        return np.asarray(values.clip(-_CLIP, _CLIP, out=values))


def class_shares(own: Array) -> Array:
    """Each example's weight, such that the classes count alike and the sum is 1."""
    counts = np.bincount(own)
    return np.asarray(1 / counts[own] / np.count_nonzero(counts))


def _kinds(width: int) -> list[Kind]:
    """The kind of each column. In rows that do not come from `describe`, all are alike."""
    shape, each = (sum(kind.columns for kind in kinds.values()) for kinds in (SHAPE, PER_CHANNEL))
    for tokens in (0, TOKENS):
        channels, rest = divmod(width - tokens - shape, each)
        if channels > 0 and not rest:
            found = [kind for kind in SHAPE.values() for _ in range(kind.columns)]
            found += [kind for kind in PER_CHANNEL.values() for _ in range(kind.columns * channels)]
            return found + [_TOKEN] * tokens
    return [_UNKNOWN] * width
