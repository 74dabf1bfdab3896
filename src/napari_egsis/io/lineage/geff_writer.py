"""Write GEFF 1.3: a Zarr group with a node for each detection, and the labels inside it.

This is plain Zarr, because the `geff` package holds numcodecs back where an older pip installs it.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_egsis.core.arrays import Array
from napari_egsis.io.formats.zarr_reader import RECORD_KEY
from napari_egsis.io.lineage.folders import exporting_folder
from napari_egsis.io.lineage.tracked import Tick, Tracked, ids_in, whole_divisions
from napari_egsis.io.source.geometry import Axis

CLASS = "class"
_LABELS, _TRACK, _LINEAGE = "labels", "track_id", "lineage_id"
_PROPERTY = f"t|z|y|x|time_seconds|{_TRACK}|{_LINEAGE}|{CLASS}"
_FOLDERS = rf"({_LABELS}/|(nodes|edges)/(ids/|props/(({_PROPERTY})/(values/)?)?)?)?"
_OWN_FILES = rf"{_FOLDERS}(\.zattrs|\.zgroup|\.zarray|[\d.]+)"
_CHUNKS = (16, 1024, 1024)


def write_geff(path: Path, tracked: Tracked, tick: Tick = lambda: None) -> list[str]:
    """Write the graph and its labels, a frame at a time. Return what the user should know."""
    source, notes = tracked.labels, list[str]()
    geometry, shape, dtype = source.geometry, source.shape, source.levels[0].dtype
    with exporting_folder(path, _is_ours, _OWN_FILES, notes) as folder:
        group = zarr.open_group(folder, mode="w", zarr_format=2)
        stored = group.create_array(
            _LABELS,
            shape=shape,
            dtype=dtype.newbyteorder("=") if dtype.kind in "ui" else np.uint64,
            chunks=(1, *map(min, shape[1:], _CHUNKS[1 - len(shape) :])),
            fill_value=0,
        )
        presence, found = dict[int, list[int]](), []
        for frame, labels in enumerate(tracked.frames(tick)):
            ids = ids_in(labels)
            for number in ids:
                presence.setdefault(number, []).append(frame)
            found.append((np.full(len(ids), frame), np.array(ids, np.uint64), *_centroids(labels)))
            stored[frame] = labels
        frames, tracks, *places = map(np.concatenate, zip(*found, strict=True))
        mothers, lost = whole_divisions(tracked.mothers, presence, tracked.class_names)
        notes += lost
        founders: dict[int, int] = {}
        for number in presence:  # A mother comes before her daughters.
            founders[number] = founders[mothers[number]] if number in mothers else number
        properties = dict(zip(source.names.lower(), (frames, *places), strict=True))
        properties[_TRACK] = tracks
        properties[_LINEAGE] = np.array([founders[n] for n in tracks.tolist()], np.uint64)
        if geometry["T"].seconds(0) is not None:
            times = [geometry["T"].seconds(frame) for frame in range(shape[0])]
            properties["time_seconds"] = np.array(times, float)[frames]
        if len({tracked.class_names.get(number, "") for number in presence}) > 1:
            properties[CLASS] = np.array([tracked.class_names.get(n, "") for n in tracks.tolist()])
        group.create_array("nodes/ids", data=np.arange(1, len(tracks) + 1, dtype=np.uint64))
        group.create_array("edges/ids", data=_edges(tracks, mothers))
        group.create_group("edges/props")
        for name, values in properties.items():
            group.create_array(f"nodes/props/{name}/values", data=values)
        group.attrs["geff"] = _metadata(tracked, properties)
    return notes


def _centroids(labels: Array) -> list[Array]:
    places = np.nonzero(labels)
    _, numbers, sizes = np.unique(labels[places], return_inverse=True, return_counts=True)
    return [np.bincount(numbers, along) / sizes for along in places]


def _edges(tracks: Array, mothers: dict[int, int]) -> Array:
    """Link each node to the last one of its track, or else to the last one of its mother."""
    sources, latest = np.zeros(len(tracks), np.uint64), dict[int, int]()
    for node, number in enumerate(tracks.tolist(), 1):
        sources[node - 1] = latest.get(number) or latest.get(mothers.get(number, 0), 0)
        latest[number] = node
    return np.column_stack([sources, np.arange(1, len(tracks) + 1, dtype=np.uint64)])[sources > 0]


def _metadata(tracked: Tracked, properties: dict[str, Array]) -> dict[str, Any]:
    source = tracked.labels
    kinds = {name: "str" if name == CLASS else x.dtype.name for name, x in properties.items()}
    return {
        "geff_version": "1.3",
        "directed": True,
        "axes": [_axis(a, properties[a.name.lower()]) for a in source.geometry.uniform().axes],
        "node_props_metadata": {n: {"identifier": n, "dtype": x} for n, x in kinds.items()},
        "edge_props_metadata": {},
        "track_node_props": {"tracklet": _TRACK, "lineage": _LINEAGE},
        # The specification has renamed `label_prop`, but traccuracy reads only that.
        "related_objects": [
            {"type": "labels", "path": _LABELS, "node_prop": _TRACK, "label_prop": _TRACK}
        ],
        "extra": {
            RECORD_KEY: {
                "geometry": source.geometry.as_plain(),
                "region": source.record.get("region"),
            }
        },
    }


def _axis(axis: Axis, values: Array) -> dict[str, Any]:
    """Positions are in frames and pixels, and the scale takes them to the image's units."""
    kind, unit = ("time", "frame") if axis.name == "T" else ("space", "pixel")
    entry: dict[str, Any] = {"name": axis.name.lower(), "type": kind, "unit": unit}
    if len(values):
        entry |= {"min": float(values.min()), "max": float(values.max())}
    if axis.step and not axis.ticks:
        entry |= {"scale": axis.step, "scaled_unit": axis.unit, "offset": axis.origin}
    return entry


def _is_ours(folder: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        metadata: Any = zarr.open_group(folder, mode="r").attrs["geff"]
        return RECORD_KEY in metadata["extra"]
    return False
