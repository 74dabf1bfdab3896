"""Read any program's GEFF as labels with an id per track."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_egsis.core.arrays import Array
from napari_egsis.core.words import counted
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.formats.zarr_reader import RECORD_KEY
from napari_egsis.io.lineage.geff_nodes import Nodes
from napari_egsis.io.lineage.geff_writer import CLASS
from napari_egsis.io.lineage.graph import checked_links, tracks_in
from napari_egsis.io.lineage.tracked import (
    Tracked,
    ids_in,
    relabelled,
    stacked,
    whole_divisions,
)
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source, lazily


def read_geff(path: Path, objects: Source | None = None) -> Tracked:
    """Read the graph with its related labels. Without those, its points link the `objects`."""
    with reading(path, "GEFF"):
        group: Any = zarr.open_group(path, mode="r")
        metadata = group.attrs["geff"]
        if "nodes/ids" not in group or not group["nodes/ids"].size:
            raise InputError("It holds no node.")
        nodes = Nodes(group, metadata.get("axes") or [], group["nodes/ids"][...])
        related, key = _related_labels(path, metadata, needed=objects is None)
        source = related or objects
        assert source
        frames, edges = nodes.frames(source), group["edges/ids"][...].reshape(-1, 2)
        links = checked_links(nodes.ids, edges, frames, directed=metadata.get("directed", True))
        names = (metadata.get("track_node_props") or {}).get("tracklet"), key
        given = (
            nodes.values(name, needed=False) for name in filter(None, names) if nodes.has(name)
        )
        tracks, mothers = tracks_in(links, len(nodes.ids), given)
        ids, notes = _matched(nodes, frames, tracks, source, key, keep_others=not related)
        presence: dict[int, list[int]] = {}
        for frame, own in enumerate(ids):
            for number in own.values():
                presence.setdefault(number, []).append(frame)
        mothers, lost = whole_divisions(mothers, presence)
        classes = nodes.values(CLASS, needed=False).tolist() if nodes.has(CLASS) else []
    level, dtype = source.levels[0], np.result_type(np.min_scalar_type(max(presence)), np.uint16)

    def read(frame: int) -> Array:
        return relabelled(np.asarray(level[frame]), ids[frame], dtype)

    record = {"role": "kept", "region": source.record.get("region")}
    labels = Source((stacked(read, source.shape, dtype),), source.geometry, record=record)
    class_names = dict(zip(tracks.tolist(), map(str, classes), strict=False))
    return Tracked(labels, mothers, class_names, (*notes, *lost))


def _related_labels(
    path: Path, metadata: dict[str, Any], *, needed: bool
) -> tuple[Source | None, str | None]:
    """The labels as TYX or TZYX, and the property that has each node's label, if there is one."""
    related = metadata.get("related_objects") or ()
    entry: dict[str, str] = next((one for one in related if one["type"] == "labels"), {})
    if not (entry and (file := path / entry["path"].replace("\\", "/")).exists()):
        if not needed:
            return None, None
        raise InputError(
            (f"Its labels, '{entry['path']}', are missing" if entry else "It has only points")
            + ". To link objects by its points, import it onto the whole time-lapse once that has "
            "objects."
        )
    with lazily():
        source = open_source(file.resolve(), None, "labels")
    key = entry.get("node_prop") or entry.get("label_prop")
    own = (metadata.get("extra") or {}).get(RECORD_KEY)
    if own and len(own["geometry"]["axes"]) == len(source.shape):
        geometry, record = Geometry.from_plain(own["geometry"]), {"region": own["region"]}
        return Source(source.levels, geometry, record=record), key
    if source.geometry["T"].stated and "T" in source.names:
        source = source.ordered("TCZYX")
    last = len(source.shape) - 2
    source = source.with_axes([a for a, n in enumerate(source.shape) if n > 1 or not 0 < a < last])
    if len(source.shape) not in (3, 4):
        raise InputError(f"Its labels have the shape {source.shape}, which is no time-lapse.")
    names = "TYX" if len(source.shape) == 3 else "TZYX"
    geometry = source.geometry if source.geometry.calibrated else _scales(metadata, names)
    axes = (replace(geometry[name], stated=True) for name in names)
    source = Source(source.levels[:1], geometry.with_axes(axes))
    return source, key


def _scales(metadata: dict[str, Any], names: str) -> Geometry:
    """The pixel size and the time between frames, as far as the graph's axes state them."""
    axes = (
        Axis(name).sized(axis.get("scale"), axis.get("scaled_unit"), axis.get("offset") or 0)
        for axis in metadata.get("axes") or ()
        if (name := "T" if axis.get("type") == "time" else axis["name"][-1].upper()) in names
        and axis.get("unit") in (None, "pixel", "frame")
    )
    return Geometry(tuple(axes))


def _matched(
    nodes: Nodes,
    frames: Array,
    tracks: Array,
    labels: Source,
    key: str | None,
    *,
    keep_others: bool,
) -> tuple[list[dict[int, int]], list[str]]:
    """For each frame, the track of each label. A node has its label as `key`, or lies on it."""
    given = nodes.values(key) if key else nodes.pixels(labels)
    order, ids = np.argsort(frames, kind="stable"), list[dict[int, int]]()
    fresh, new_ids, matches, others = count(int(tracks.max()) + 1), dict[int, int](), 0, 0
    starts = frames[order].searchsorted(range(1, labels.shape[0]))
    for frame, rows in enumerate(np.split(order, starts)):
        pixels, own = np.asarray(labels.levels[0][frame]), dict[int, int]()
        present = set(ids_in(pixels))
        if not key:
            rows = rows[((given[rows] >= 0) & (given[rows] < pixels.shape)).all(axis=1)]
        under = given[rows] if key else pixels[*given[rows].T]
        for row, label in zip(rows.tolist(), under.tolist(), strict=True):
            if label in present and label not in own:
                own[label] = int(tracks[row])
            elif key:
                raise InputError(
                    f"The node {nodes.ids[row]} has the label {label} in frame {frame}, which "
                    f"{'another node has too' if label in own else 'the labels lack there'}. "
                    "Export the graph and its labels together again."
                )
        matches, others = matches + len(own), others + len(present) - len(own)
        for label in sorted(present - own.keys()) if keep_others else ():
            own[label] = new_ids[label] = new_ids.get(label) or next(fresh)
        ids.append(own)
    if 2 * matches < len(tracks):
        raise InputError(
            f"Only {matches:,} of its {counted(len(tracks), 'point')} lie on an object of their "
            "own. Check that the tracks are of this time-lapse, and its pixel size."
        )
    strays = f"Points without an object of their own ({len(tracks) - matches:,}) were left out."
    fate = "got new ids, without a mother" if keep_others else "were left out"
    unlinked = f"Objects without a node ({others:,}) {fate}."
    return ids, [strays] * (matches < len(tracks)) + [unlinked] * bool(others)
