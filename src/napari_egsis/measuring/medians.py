"""The median intensity of each object, and that of the background around it."""

from functools import lru_cache
from itertools import product

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.measuring.runs import Runs, bordered

_GAP = 2
"""An object's blurred edge is taken to end this many pixels outside it."""
_REACHES, _FEWEST = {2: (8, 24), 3: (5, 12)}, 16
"""The background lies within the near reach or, if that has too few pixels, within the far one.

A shell has many more pixels than a ring, so a volume needs less.
"""
_FINITE, _APART, _CLEAR = 1, 2, 3
"""A pixel's grade: it has a value, it also touches no object, or it is beyond the gap too."""


def background_margin(spacing: tuple[float, ...]) -> Array:
    """The (z, y, x) pixels around an object that its background depends on."""
    far = _REACHES[len(spacing)][1]
    return _radii(far, spacing).astype(int) + _radii(_GAP, spacing).astype(int)


def medians(
    runs: Runs, channel: Array, spacing: tuple[float, ...], *, around: bool
) -> tuple[Array, Array]:
    """Each object's median and, if asked, that `around` it. NaN without enough finite pixels."""
    values, grades = bordered(channel, runs.ndim, float), _grades(runs, channel, spacing)
    shape, scratch = grades.shape, np.empty(grades.size)
    inside, outside = np.full((2, runs.count), np.nan)
    given = values.ravel(), grades.ravel(), runs.starts, runs.stops, runs.firsts
    _inside(*given, scratch, inside)
    steps, best = np.zeros(grades.size, np.int32), grades.max()
    spans = np.tile((shape[2], 0), (shape[0] * shape[1], 1))
    near, far = _REACHES[runs.ndim]
    for reach, grade in ((near, _CLEAR), (far, _CLEAR), (near, _APART)) if around else ():
        if grade <= best and len(due := np.flatnonzero(np.isnan(outside))):
            ball, rows = _ball(reach, spacing), np.empty(len(spans), np.int64)
            _around(*given, shape, due, ball, grade, steps, spans, rows, scratch, outside)
    return inside, outside


def _radii(reach: int, spacing: tuple[float, ...]) -> Array:
    """A distance in the finest pixels as (z, y, x) pixels. It is at least one along each axis."""
    radii = np.maximum(reach * min(spacing) / np.array(spacing), 1) + 1e-6
    return np.append([0.5] * (3 - len(spacing)), radii)


@lru_cache(maxsize=16)
def _ball(reach: int, spacing: tuple[float, ...]) -> Array:
    """The rows of a ball, each with its z, its y and how far it reaches along x."""
    radii = _radii(reach, spacing)
    rows = np.array(list(product(*(range(-int(r), int(r) + 1) for r in radii[:2]))))
    left = 1 - ((rows / radii[:2]) ** 2).sum(axis=1)
    return np.column_stack([rows[left >= 0], radii[2] * np.sqrt(left[left >= 0])]).astype(np.int64)


def _grades(runs: Runs, channel: Array, spacing: tuple[float, ...]) -> Array:
    grades = bordered(np.isfinite(channel), runs.ndim, np.uint8)
    corner = np.array([runs.ndim - 2, 1, 1]) * _GAP
    taken, finite = np.pad(runs.labels > 0, np.transpose([corner, corner])), grades > 0
    for gap in (1, _GAP):
        near = np.zeros(grades.shape, bool)
        for z, y, half in _ball(gap, spacing):
            for x in range(-half, half + 1):
                starts = np.add(corner, (z, y, x))
                near |= taken[tuple(map(slice, starts, starts + grades.shape))]
        grades += finite & ~near
    return grades


@helper
def _partition(values: Array, low: Index, high: Index, pivot: float, equal: np.bool_) -> Index:
    """Move the values below the pivot, or those `equal` to it, to the front without a branch."""
    for at in range(low, high):
        value = values[at]
        values[at] = values[low]
        values[low] = value
        low += (value == pivot) if equal else (value < pivot)
    return low


@helper
def _median(values: Array, count: Index) -> float:
    """Quickselect. `below` follows the largest value that is known to rank under the range."""
    low, high, middle, below = np.int64(0), count, count // 2, 0.0
    while True:
        a, b, c = values[(3 * low + high) // 4], values[middle], values[(low + 3 * high) // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        less = _partition(values, low, high, pivot, np.bool_(False))
        if middle < less:
            high = less
            continue
        same = _partition(values, less, high, pivot, np.bool_(True))
        if middle < same:
            break
        low, below = same, pivot
    if count % 2 or less < middle:
        return pivot
    below = values[low] if low < less else below
    for at in range(low, less):
        below = max(below, values[at])
    return below / 2 + pivot / 2


@kernel
def _inside(
    values: Array,
    grades: Array,
    starts: Array,
    stops: Array,
    firsts: Array,
    scratch: Array,
    out: Array,
) -> None:
    for number in range(len(out)):
        count = np.int64(0)
        for run in range(firsts[number], firsts[number + 1]):
            for pixel in range(starts[run], stops[run]):
                scratch[count] = values[pixel]
                count += grades[pixel] >= _FINITE
        if count:
            out[number] = _median(scratch, count)


@kernel
def _around(
    values: Array,
    grades: Array,
    starts: Array,
    stops: Array,
    firsts: Array,
    shape: tuple[int, ...],
    due: Array,
    ball: Array,
    grade: int,
    steps: Array,
    spans: Array,
    rows: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Take the median of the pixels of a `grade` within a `ball` of each object that is `due`.

    Each run is widened into the rows nearby, where `steps` has +1 at its start and -1 at its stop.
    `spans` has the part of each row that was marked. Both are left as they were found.
    """
    depth, height, width = shape
    for number in due:
        used, count = 0, np.int64(0)
        for run in range(firsts[number], firsts[number + 1]):
            own = starts[run] // width
            z, y, x = own // height, own % height, own * width
            for k in range(len(ball)):
                if 0 <= z + ball[k, 0] < depth and 0 <= y + ball[k, 1] < height:
                    row = own + ball[k, 0] * height + ball[k, 1]
                    start = max(starts[run] - x - ball[k, 2], 0)
                    stop = min(stops[run] - x + ball[k, 2], width - 1)
                    steps[row * width + start] += 1
                    steps[row * width + stop] -= 1
                    if spans[row, 1] == 0:
                        rows[used] = row
                        used += 1
                    spans[row, 0] = min(spans[row, 0], start)
                    spans[row, 1] = max(spans[row, 1], stop + 1)
        for k in range(used):
            row, cover = rows[k], 0
            for pixel in range(row * width + spans[row, 0], row * width + spans[row, 1]):
                cover += steps[pixel]
                steps[pixel], scratch[count] = 0, values[pixel]
                count += (cover > 0) & (grades[pixel] >= grade)
            spans[row, 0], spans[row, 1] = width, 0
        if count >= _FEWEST:
            out[number] = _median(scratch, count)
