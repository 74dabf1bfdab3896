"""The table of tracks, which is worked out from a time-lapse's table of detections."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.measuring.columns import Columns
from napari_egsis.measuring.regions import SHARE
from napari_egsis.measuring.track_index import CENTROID, TrackIndex, ids_hop

SECOND, FRAME = "second", "frame"
"""The values of the column `time_unit`."""
TIMED = ("start_time", "duration", "cell_cycle_time", "speed")
"""The columns that depend on `time_unit`."""
NOT_LINKED = (
    "The ids change from frame to frame, so the figures of the tracks are wrong. Link the objects "
    "first."
)
_AVERAGED = "^(area|volume|intensity_mean.*|intensity_corrected_mean.*)$"


def has_tracks(detections: pd.DataFrame) -> bool:
    """Whether the table is of a time-lapse's objects, and not of regions or of a still image."""
    return "frame" in detections and SHARE not in detections


def track_table(detections: pd.DataFrame, passed: Array | None = None) -> pd.DataFrame:
    """A row per track, by image, plane and id. The table needs only id, frame and the centroid.

    Give all of a time-lapse's detections, and say by `passed` which of them pass any filters. A
    track is then listed if one of its detections passes, and is still measured on all of them and
    among all its relatives. The column `filtered_out` counts those that do not pass.

    A division happens in the first frame that shows a daughter. `cell_cycle_time` runs from the
    division of a track's mother to its own, and is NaN unless the table has both. Times are in
    seconds where all of a track's rows have a time, and else in frames, as `time_unit` says. If
    the ids are clearly no tracks, the column `warning` says so.
    """
    centroids = [name for name in CENTROID if name in detections]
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

    founders, generation = index.founders()
    duration = either(lambda times: times[index.last] - times[index.first])
    classes = own("class").get("class", np.zeros(len(index)))
    found = own("image", "well", "site", "plane", "id") | {
        "first_frame": frames[index.first].astype(np.int64),
        "last_frame": frames[index.last].astype(np.int64),
        "parent": index.parent,
        "family": index.ids_of(founders),
        "generation": generation,
        "divides": index.divides,
        **_commonest_class(detections, index),
        "detections": np.bincount(index.track, minlength=len(index)),
        **own("unit", "volume_unit"),
        "time_unit": np.array([FRAME, SECOND], object)[timed.astype(int)],
        "start_time": either(lambda times: times[index.first]),
        "duration": duration,
        "cell_cycle_time": either(lambda times: _cycle_times(index, times, classes)),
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
    if ids_hop(detections):
        table["warning"] = NOT_LINKED
    if passed is None:
        return table
    lost = index.total(~passed[index.rows]).astype(np.int64)
    table.insert(list(table).index("detections") + 1, "filtered_out", lost)
    return table[lost < table["detections"]].reset_index(drop=True)


def chosen_tracks(table: pd.DataFrame, passed: Array | None, strays: pd.DataFrame) -> pd.DataFrame:
    """As `track_table`, with the further detections `strays`, which never pass."""
    if not len(strays):
        return track_table(table, passed)
    passed = np.ones(len(table), bool) if passed is None else passed
    return track_table(pd.concat([table, strays]), np.pad(passed, (0, len(strays))))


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


def _cycle_times(index: TrackIndex, times: Array, classes: Array) -> Array:
    """An only child of another class is the same cell, so she has her mother's time of birth."""
    divided, known = np.full(len(index), np.nan), index.mother >= 0
    np.fmin.at(divided, index.mother[known], times[index.first][known])
    same_cell = known & ~index.born & (classes != classes[index.mother])
    first = np.where(same_cell, index.mother, np.arange(len(index)))
    for _ in range(len(index).bit_length()):  # Each round doubles the reach.
        first = first[first]
    born = np.where(index.born & known, divided[index.mother], np.nan)[first]
    return np.where(index.divides, divided - born, np.nan)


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
