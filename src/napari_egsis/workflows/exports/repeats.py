"""Find the objects that a project holds twice, in overlapping regions or in a file opened twice."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.image import is_small
from napari_egsis.project.edits.predictions import overlaps
from napari_egsis.project.storage.references import fingerprint
from napari_egsis.workflows.exports.measurement import PLACES, Measurement

Key = tuple[int, int, int]
"""An object's frame, plane and id. The first two are 0 where the table has no such column."""


def repeats(measurements: Sequence[Measurement]) -> list[set[Key]]:
    """For each measurement, the objects that another one gives to the table."""
    found: list[set[Key]] = [set() for _ in measurements]
    groups = defaultdict(list)
    for number, measurement in enumerate(measurements if len(measurements) > 1 else ()):
        groups[_image_of(measurement), measurement.geometry.names, measurement.stack].append(number)
    for numbers in groups.values():
        for pair in combinations(numbers, 2):
            for keys, spare in _same_objects(measurements[pair[0]], measurements[pair[1]]):
                if not any(key in found[n] for key, n in zip(keys, pair, strict=True)):
                    found[pair[spare]].add(keys[spare])
    return found


def is_repeat(table: pd.DataFrame, keys: Collection[Key]) -> Array:
    if not keys:
        return np.zeros(len(table), bool)
    own = table.reindex(columns=[*PLACES, "id"], fill_value=0)
    return pd.MultiIndex.from_frame(own).isin(keys)


def _image_of(measurement: Measurement) -> Hashable:
    """A key that is equal for images of the same pixels. Large ones must also be the same file."""
    pixels = measurement.image.channels[0].pixels
    source = pixels.file
    if source is None:
        return pixels.id
    held = fingerprint(pixels.levels[0]) if pixels.levels else getattr(source, "fingerprint", "")
    small = is_small(pixels.nbytes)
    return held, pixels.shapes[0], small or (source.path.resolve(), source.series or "0")


def _same_objects(first: Measurement, second: Measurement) -> Iterator[tuple[list[Key], int]]:
    """Two objects of one class are the same if they share most of the smaller one.

    With each pair comes the index of the spare one. That is the second, unless the edge of the
    first's region cuts off more.
    """
    ours, theirs = zip(*(_shared(first, second, name) for name in "TZYX"), strict=True)
    if not all(map(len, ours)):
        return
    names = first.class_names(), second.class_names()
    for (place, a, beyond_a), (_, b, beyond_b) in zip(
        _parts(first, ours), _parts(second, theirs), strict=True
    ):
        pairs = overlaps(a.ravel(), b.ravel())
        sizes_a, sizes_b = _sizes(a), _sizes(b)
        for m, n, count in pairs:
            alike = m and n and names[0].get(m) == names[1].get(n)
            if alike and 2 * count > min(sizes_a[m], sizes_b[n]):
                yield [(*place, m), (*place, n)], int(beyond_b.get(n, 0) <= beyond_a.get(m, 0))


def _shared(first: Measurement, second: Measurement, name: str) -> tuple[Array, Array]:
    """The indices of the same places along one axis of each one's labels, at the first's level."""
    zoom = second.length(name, second.grid.level) / first.length(name, first.grid.level)
    there = ((np.arange(*first.span(name)) + 0.5) * zoom).astype(int)
    inside = np.isin(there, np.arange(*second.span(name)))
    return np.flatnonzero(inside), there[inside] - second.start(name)


def _parts(
    measurement: Measurement, indices: Sequence[Array]
) -> Iterator[tuple[tuple[int, int], Array, dict[int, float]]]:
    """Each plane or volume: its place, its labels at `indices`, and each id's area beyond those."""
    spans = list(map(measurement.span, "TZYX"))
    labels: Any = measurement.arranged(measurement.labels()).reshape([b - a for a, b in spans])
    pixel = math.prod(
        measurement.length(n) / measurement.length(n, measurement.grid.level) for n in "ZYX"
    )
    times, depths, *plane = indices
    apart = measurement.stack != "volume" or len(depths) == labels.shape[1] == 1
    for t in times:
        for z in depths[:, None] if apart else [depths]:
            whole = labels[t, z] if apart else labels[t]
            index = np.ix_(np.zeros(1, int) if apart else z, *plane)
            beyond = whole.copy()
            beyond[tuple(slice(one.min(), one.max() + 1) for one in index)] = 0
            place = int(t) + spans[0][0], (int(z[0]) + spans[1][0]) * apart
            yield place, whole[index], {n: pixel * size for n, size in _sizes(beyond).items()}


def _sizes(labels: Array) -> dict[int, int]:
    ids, counts = np.unique(labels[labels > 0], return_counts=True)
    return dict(zip(ids.tolist(), counts.tolist(), strict=True))
