"""The table of tracks, which is worked out from a time-lapse's table of detections."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.measuring.columns import Columns
from napari_egsis.measuring.regions import SHARE

SECOND, FRAME = "second", "frame"
"""The values of the column `time_unit`."""
_SCOPES = ("image", "plane")
"""An id names one track among the rows that agree in these columns."""
_AVERAGED = "^(area|volume|intensity_mean.*|intensity_corrected_mean.*)$"


def has_tracks(detections: pd.DataFrame) -> bool:
    """Whether the table is of a time-lapse's objects, and not of regions or of a still image."""
    return "frame" in detections and SHARE not in detections


class TrackIndex:
    """Which rows of a table of detections make each track, and how the tracks descend.

    Tracks count from 0 by image, plane and id. Rows without a frame are in no track.
    """

    def __init__(self, detections: pd.DataFrame) -> None:
        frames = detections["frame"].to_numpy(float, na_value=np.nan)
        scopes = np.zeros(len(frames), np.int64)
        for name in filter(detections.__contains__, _SCOPES):
            codes, kinds = pd.factorize(detections[name], name == "plane", use_na_sentinel=False)
            scopes = scopes * len(kinds) + codes
        ids = detections["id"].to_numpy()
        mothers = detections.get("predecessor", pd.Series(0 * ids)).fillna(0).to_numpy(ids.dtype)
        codes, self._ids = pd.factorize(np.concatenate([ids, mothers]), sort=True)
        keys, mother_keys = scopes * len(self._ids) + codes.reshape(2, -1)
        timed = np.flatnonzero(np.isfinite(frames))
        self.rows = rows = timed[np.lexsort((frames[timed], keys[timed]))]
        """The rows' positions in the table, by track and then by frame."""
        self.begins = np.diff(keys[rows], prepend=-1) != 0
        """Which of `rows` are the first of their track."""
        self.track = np.cumsum(self.begins) - 1
        """The track of each of `rows`."""
        self.first, self.last = rows[self.begins], rows[np.roll(self.begins, -1)]
        if (twice := ~self.begins[1:] & (np.diff(frames[rows]) == 0)).any():
            row = rows[twice.argmax()]
            raise InputError(
                f"The id {ids[row]} has two rows in frame {frames[row]:.0f}. A track has one row "
                "in a frame, so tell the rows of several images apart by a column image."
            )
        self.parent = mothers[self.first]
        """The id of each track's mother, or 0."""
        # A mother without rows comes after the tracks, so that her daughters stay related.
        named = np.where(self.parent != 0, mother_keys[self.first], keys[self.first])
        codes, self._keys = pd.factorize(np.concatenate([keys[self.first], named]))
        self._up = np.append(codes[len(self) :], np.arange(len(self), len(self._keys)))
        up = codes[len(self) :]
        self.mother = np.where((self.parent != 0) & (up < len(self)), up, -1)
        """Each track's mother among the tracks, or -1."""
        daughters = np.bincount(up[self.parent != 0], minlength=len(self._up))
        self.divides = daughters[: len(self)] > 1
        self.born = (self.parent != 0) & (daughters[up] > 1)
        """Whether each track begins at a division. A mother's only child just continues her."""

    def __len__(self) -> int:
        return len(self.first)

    def descent(self) -> tuple[Array, Array]:
        """The id of each track's founder, and the number of divisions since that."""
        up, count = self._up, len(self)
        generation = np.append(self.born, np.zeros(len(up) - count, np.int64))
        for _ in range(len(up).bit_length()):  # Each round doubles the reach.
            generation, up = generation + generation[up], up[up]
        if (looped := np.append(self.parent != 0, np.zeros(len(up) - count, bool))[up]).any():
            number = self._ids[self._keys[up[looped.argmax()]] % len(self._ids)]
            raise InputError(f"The track {number} is its own ancestor. Correct its predecessor.")
        return self._ids[self._keys[up[:count]] % max(len(self._ids), 1)], generation[:count]

    def total(self, values: Array) -> Array:
        """The sum for each track of values that are in the order of `rows`."""
        return np.bincount(self.track, values, len(self)).astype(float)


def track_table(detections: pd.DataFrame, passed: Array | None = None) -> pd.DataFrame:
    """A row per track, by image, plane and id. The table needs only id, frame and the centroid.

    Give all of a time-lapse's detections, and say by `passed` which of them pass any filters. A
    track is then listed if one of its detections passes, and is still measured on all of them and
    among all its relatives. The column `filtered_out` counts those that do not pass.

    A division happens in the first frame that shows a daughter. `cell_cycle_time` runs from the
    division of a track's mother to its own, and is NaN unless the table has both. Times are in
    seconds where all of a track's rows have a time, and else in frames, as `time_unit` says.
    """
    centroids = [name for name in ("centroid_z", "centroid_y", "centroid_x") if name in detections]
    if not (has_tracks(detections) and "id" in detections and centroids):
        raise InputError(
            "Only the objects of a time-lapse have tracks. Their table needs the columns id, frame "
            "and centroid_y and centroid_x."
        )
    index = TrackIndex(detections)
    frames = _numbers(detections, "frame")
    seconds = _numbers(detections, "time_seconds")
    timed = index.total(~np.isfinite(seconds[index.rows])) == 0

    def own(*names: str) -> Columns:
        return {x: detections[x].iloc[index.first].to_numpy() for x in names if x in detections}

    def either(measure: Callable[[Array], Array]) -> Array:
        return np.where(timed, measure(seconds), measure(frames))

    family, generation = index.descent()
    duration = either(lambda times: times[index.last] - times[index.first])
    found = own("image", "well", "site", "plane", "id") | {
        "first_frame": frames[index.first].astype(np.int64),
        "last_frame": frames[index.last].astype(np.int64),
        "parent": index.parent,
        "family": family,
        "generation": generation,
        "divides": index.divides,
        **_commonest_class(detections, index),
        "detections": np.bincount(index.track, minlength=len(index)),
        **own("unit", "volume_unit"),
        "time_unit": np.array([FRAME, SECOND], object)[timed.astype(int)],
        "start_time": either(lambda times: times[index.first]),
        "duration": duration,
        "cell_cycle_time": either(lambda times: _cycle_times(index, times)),
        **_motion(index, [_numbers(detections, name) for name in centroids], duration),
    }
    if "touches_border" in detections:
        found["touches_border"] = (
            index.total(_numbers(detections, "touches_border")[index.rows]) > 0
        )
    for name in detections.iloc[:0].filter(regex=_AVERAGED):
        values = _numbers(detections, name)[index.rows]
        known = np.isfinite(values)
        found[f"mean_{name}"] = _ratio(index.total(np.where(known, values, 0)), index.total(known))
    table = pd.DataFrame(found | own("warning"), copy=False)
    if passed is None:
        return table
    lost = index.total(~passed[index.rows]).astype(np.int64)
    table.insert(list(table).index("detections") + 1, "filtered_out", lost)
    return table[lost < table["detections"]].reset_index(drop=True)


def _motion(index: TrackIndex, centroids: list[Array], duration: Array) -> Columns:
    """The path runs straight from each detection to the next, also across a gap."""
    steps = np.sqrt(sum(np.diff(one[index.rows], prepend=0) ** 2 for one in centroids))
    moved = np.where(index.first == index.last, np.nan, 1.0)
    path = moved * index.total(np.where(index.begins, 0, steps))
    net = moved * np.sqrt(sum((one[index.last] - one[index.first]) ** 2 for one in centroids))
    return {
        "path_length": path,
        "speed": _ratio(path, duration),
        "displacement": net,
        "straightness": np.minimum(_ratio(net, path), 1),
    }


def _cycle_times(index: TrackIndex, times: Array) -> Array:
    divided, known = np.full(len(index), np.nan), index.mother >= 0
    np.fmin.at(divided, index.mother[known], times[index.first][known])
    return np.where(index.born & index.divides & known, divided - divided[index.mother], np.nan)


def _commonest_class(detections: pd.DataFrame, index: TrackIndex) -> Columns:
    if "class" not in detections:
        return {}
    codes, names = pd.factorize(detections["class"], use_na_sentinel=False)
    counts = np.bincount(
        index.track * len(names) + codes[index.rows], None, len(index) * len(names)
    )
    best = counts.reshape(len(index), -1).argmax(1) if len(index) else counts
    return {"class": names.to_numpy()[best]}


def _numbers(detections: pd.DataFrame, name: str) -> Array:
    if name not in detections:
        return np.full(len(detections), np.nan)
    return detections[name].to_numpy(float, na_value=np.nan)


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
