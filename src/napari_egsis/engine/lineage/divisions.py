"""The evidence that an object divides into two others."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.motion import either, surprise
from napari_egsis.engine.lineage.pairing import Pairing

_CONTEXT = 3
"""A mother is compared with herself up to so many frames earlier, and her daughters later."""
_SISTERS = np.array([0.22, 0.15])
"""How much sisters usually differ in size and brightness, as logarithms."""
_APART, _APART_SPREAD = 1.1, 0.4
"""How far each daughter lies from their middle in the mother's radii, and the spread of its log."""
_MITOTIC, _UNCHANGED = -1.5, 0.5
"""The cost if a mother's looks have just changed far more than is usual, and if they have not."""
_SWOLLEN = 5.0
"""The cost if she has nearly doubled in size, as a mask does that has taken in a neighbor."""


def division_costs(pairing: Pairing, mothers: Array, first: Array, second: Array) -> Array:
    """Sisters are alike, and share what their mother was.

    They lie on either side of her, as nuclei do, or fill her outline, as whole cells do.
    """
    motion, series, looks = pairing.motion, pairing.motion.series, pairing.motion.objects.looks
    mother, a, b = motion.of(mothers), motion.of(first), motion.of(second)
    earlier = _along(pairing.before, mothers)
    # A nucleus condenses before it divides, but its cell keeps its size.
    radius = np.hypot(np.maximum(series.radius[earlier].max(axis=0), 3), motion.step)
    middle, half = (a.place + b.place) / 2, np.linalg.norm(a.place - b.place, axis=1) / 2
    off = np.sum((middle - mother.place) ** 2, axis=1) / ((0.4 * radius) ** 2 + motion.step**2)
    apart = surprise(off, middle.shape[1]) + 0.6
    apart += surprise((np.log(np.maximum(half, 0.1) / radius / _APART) / _APART_SPREAD) ** 2, 1, 8)
    apart += motion.wildly_unlike(motion.united(first, second).looks - mother.looks)
    costs = either(apart, motion.union_costs(mothers, first, second) + 1, 0.3)
    differences = np.abs(looks[_along(pairing.after, first)] - looks[_along(pairing.after, second)])
    costs += motion.unlike((differences[0] + np.median(differences, axis=0)) / 2, _SISTERS)
    changes = np.abs(looks[earlier] - mother.looks).max(axis=0) / (0.1 + 3 * motion.calm_change)
    swelling = mother.looks[:, 0] - looks[earlier[-1], 0]
    costs += np.interp(swelling, (0.3, 0.6), (0, _SWOLLEN))
    return costs + np.interp(changes.max(axis=1), (0.5, 1.5), (_UNCHANGED, _MITOTIC))


def _along(links: Array, detections: Array) -> Array:
    """The detections, and those that follow by `links`. A track that ends repeats its last."""
    found = [detections]
    for _ in range(_CONTEXT):
        found.append(np.where(links[found[-1]] >= 0, links[found[-1]], found[-1]))
    return np.array(found)
