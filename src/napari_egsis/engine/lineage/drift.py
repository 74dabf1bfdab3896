"""Sudden jumps of the stage, from the places of the objects."""

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.series import Series

_VOTERS, _CHOICES = 40, 32
"""So many objects vote for the shifts to so many of the next frame's nearest ones."""
_CLOSE = 0.4
"""Two places agree if they are within this many radii."""


def stage_places(series: Series) -> Array:
    """How far the stage has jumped up to each frame."""
    shifts = np.zeros((series.length, len(series.shape)))
    for time in range(1, series.length):
        before, after = (series.of_frame(t) for t in (time - 1, time))
        if min(len(before), len(after)) >= 3:
            voters = before[:: -(-len(before) // _VOTERS)]
            close = _CLOSE * np.median(series.radius[before])
            shifts[time] = _jump(series.centre[voters], series.centre[after], close)
    return np.cumsum(shifts, axis=0)


def _jump(before: Array, after: Array, close: float) -> Array:
    """The shift that most objects agree on, if it explains the frame far better than none."""
    tree, none = KDTree(after), np.zeros(before.shape[1])
    if (still := np.median(tree.query(before)[0])) < close:
        return none
    nearest = tree.query(before, min(_CHOICES, len(after)))[1]
    shifts = (after[nearest] - before[:, None]).reshape(-1, len(none))
    votes = KDTree(shifts).query_ball_point(shifts, close, return_length=True)
    likely = shifts[votes >= 0.9 * votes.max()]  # In a regular pattern, the shortest is taken.
    best = likely[np.linalg.norm(likely, axis=1).argmin()]
    best = shifts[np.linalg.norm(shifts - best, axis=1) <= close].mean(axis=0)
    agreed = votes.max() >= max(3, len(before) / 3)
    return best if agreed and np.median(tree.query(before + best)[0]) < still / 2 else none
