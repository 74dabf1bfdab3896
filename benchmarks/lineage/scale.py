"""The time and memory of linking a long time-lapse from lazy labels. Linux only."""

import tempfile
import time
from pathlib import Path

import numpy as np
import zarr

import napari_egsis as egsis
from benchmarks.common import in_fresh_process, peak_mebibytes, print_table
from benchmarks.lineage.accuracy import laptrack_table
from benchmarks.lineage.families import Culture, cells_of, drawn

_CULTURE = Culture(cells=1000, shape=(1024, 1024), radius=7, speed=0.15, cycle=150, deaths=0.004)
"""About as many cells die or leave as are born."""
_MISSED = 0.005


def _write(path, frames):
    """Store a time-lapse in which some cells are missed, and return its number of objects."""
    rng, shape, count = np.random.default_rng(0), _CULTURE.shape, 0
    stored = zarr.create_array(path, shape=(frames, *shape), chunks=(1, *shape), dtype="u2")
    for number, cells in enumerate(cells_of(_CULTURE, 101, frames)):
        seen = rng.random(len(cells["id"])) > _MISSED
        own = {name: values[seen] for name, values in cells.items()}
        stored[number] = labels = drawn(_CULTURE, own | {"id": 1 + rng.permutation(seen.sum())})[0]
        count += np.count_nonzero(np.bincount(labels.ravel())[1:])
    return count


def _cost(path, ours):
    objects, start = zarr.open_array(path, mode="r"), time.process_time()
    egsis.link_lineage(objects) if ours else laptrack_table(objects, (1, 1))
    return time.process_time() - start, peak_mebibytes()


def lineage_scale(lengths=(25, 100, 1000)):
    """LapTrack's time grows faster than the length, so it is spared the longest."""
    rows = []
    for frames in lengths:
        with tempfile.TemporaryDirectory() as folder:
            count = _write(path := Path(folder, "objects.zarr"), frames)
            ours, memory = in_fresh_process(_cost, path, True)
            theirs = in_fresh_process(_cost, path, False)[0] if frames < lengths[-1] else np.nan
        each = f"{ours / count * 1e6:.0f}"
        rows.append([frames, f"{count:,}", each, f"{ours / theirs:.2f}", f"{memory:,.0f}"])
    header = ["Frames", "Objects", "µs per object", "Time over LapTrack's", "Peak MiB"]
    print_table("Linking at scale", header, rows)
