"""How whole frames relate: sudden jumps of the stage, or no relation at all."""

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.series import Series

_VOTERS, _CHOICES = 40, 32
"""So many objects vote for the shifts to so many of the next frame's nearest ones."""
_CLOSE = 0.4
"""Two places agree if they are within this many radii."""
_CHANCE, _ENOUGH = 0.8, 15
"""Steps are chance from this share of those to a shuffled frame, if there are so many."""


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


def are_unrelated(series: Series, stage: Array) -> bool:
    """Whether the next frame's objects lie about as far as if it were mirrored or rolled."""
    extent, steps = np.multiply(series.shape, series.spacing), [np.zeros((3, 0))]
    for time in range(1, series.length, 1 + series.length // 50):
        before, after = (series.centre[series.of_frame(t)] for t in (time - 1, time))
        if len(before) and len(after):
            others = (
                after - stage[time] + stage[time - 1],
                extent - after,
                (after + extent / 2) % extent,
            )
            steps.append(np.array([KDTree(one).query(before)[0] for one in others]))
    if np.hstack(steps).shape[1] < _ENOUGH:
        return False
    real, *shuffled = np.median(np.hstack(steps), axis=1)
    return bool(real > max(_CHANCE * max(shuffled), np.median(series.radius)))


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
