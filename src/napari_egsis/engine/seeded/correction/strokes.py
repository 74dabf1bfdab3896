"""Tell the corrections among a plane's marks from the strokes that say what a class looks like."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.runs import Runs

_SHORT = 0.25
"""A correction is shorter than this share of the longest stroke."""
_SHORTER = 0.5
"""A correction is shorter than this share of the longest stroke of its own class."""
_STUBBY = 4
"""A correction is at most about this many times as long as wide. A line shows a class's colors."""
_MAX_CORRECTIONS = 200
"""So many short marks are not painted by hand. They are all used as strokes."""


def split_corrections(marks: Runs, spacing: Array) -> tuple[Runs, list[Runs]]:
    """The long strokes together, and each correction by itself."""
    pieces, sizes = marks.pieces(), marks.sizes

    def mean(values: Array) -> Array:
        return np.bincount(pieces, sizes * values) / np.bincount(pieces, sizes)

    y, x = marks.rows * spacing[0], (marks.starts + marks.stops) / 2 * spacing[1]
    within = spacing[0] ** 2 + (sizes * spacing[1]) ** 2
    squares = mean(12 * (y * y + x * x) + within) - 12 * (mean(y) ** 2 + mean(x) ** 2)
    classes = np.unique(marks.values, return_inverse=True)[1]
    longest = np.zeros(classes.max() + 1)
    np.maximum.at(longest, classes, squares[pieces])
    limits = np.minimum(_SHORT**2 * longest.max(), _SHORTER**2 * longest)
    is_stubby = squares < _STUBBY * np.bincount(pieces, sizes)
    short = (squares[pieces] < limits[classes]) & is_stubby[pieces]
    if len(numbers := np.unique(pieces[short])) > _MAX_CORRECTIONS:
        return marks, []
    return marks[~short], [marks[np.flatnonzero(pieces == number)] for number in numbers]
