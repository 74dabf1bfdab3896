"""The frames of a time series, or the planes of a stack, each as an image of its own."""

from collections.abc import Callable

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND

Place = tuple[int, ...]


def by_frame(
    seeds: Array, frames: int, label: Callable[[Array, Place, Place], Array], *, boxed: bool
) -> Array:
    """Join what `label` gives for each frame's seeds, its place, and the place that lent it seeds.

    A frame without enough seeds uses the nearest frame's, under any that it has.
    """
    if not frames:
        return label(seeds, (), ())
    places = list(np.ndindex(seeds.shape[:frames]))
    marked = [place for place in places if _suffice(seeds[place], boxed)] or places
    results = []
    for place in places:
        nearest = marked[np.abs(np.subtract(marked, place)).sum(axis=1).argmin()]
        own = np.where(seeds[place] > 0, seeds[place], seeds[nearest])
        results.append(label(own, place, nearest))
    return np.reshape(results, seeds.shape)


def _suffice(seeds: Array, boxed: bool) -> bool:
    ids = np.unique(seeds[seeds > 0])
    return len(ids) > 1 or (boxed and BACKGROUND in ids)
