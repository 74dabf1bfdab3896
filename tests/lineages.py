"""A small lineage with a gap and two generations, and files of it as other programs write them."""

import numpy as np
import pandas as pd
import tifffile

from napari_egsis.workflows.lineage import Lineage

FRAMES = {3: [0, 2], 5: [3], 6: [3, 4, 5], 7: [4, 5], 8: [5], 20: [0, 1, 4, 5]}
MOTHERS = {5: 3, 6: 3, 7: 5, 8: 5}


def labels(depth=0):
    """Each track is a square in a column of its own, which moves down a pixel in each frame."""
    planes = np.zeros((6, 16, 40), np.uint16)
    for column, (number, frames) in enumerate(FRAMES.items()):
        for frame in frames:
            planes[frame, 2 + frame : 5 + frame, 6 * column + 1 : 6 * column + 4] = number
    return np.repeat(planes[:, None], depth, 1) if depth else planes


def lineage(pixels=None, mothers=MOTHERS, geometry=None):
    pixels = labels() if pixels is None else pixels
    ids = np.unique(np.asarray(pixels))[1:].tolist()
    tracks = pd.DataFrame({"id": ids, "parent": [mothers.get(n, 0) for n in ids]})
    return Lineage(pixels, tracks, geometry)


def mothers_in(tracks, column="parent"):
    return {n: mother for n, mother in zip(tracks["id"], tracks[column], strict=True) if mother}


def write_truth(folder, table="1 0 0 0\n2 1 2 1\n3 1 2 1\n"):
    """The Cell Tracking Challenge's ground truth of one division, with any table."""
    folder.mkdir(parents=True)
    for frame, ids in enumerate([(1, 0), (2, 3), (2, 3)]):
        mask = np.kron([ids, (0, 0)], np.ones((4, 4))).astype(np.uint16)
        tifffile.imwrite(folder / f"man_track{frame:03}.tif", mask)
    (folder / "man_track.txt").write_bytes(table if isinstance(table, bytes) else table.encode())
    return folder


def graph():
    """The nodes of `labels`, with ids that count from 100, and their edges."""
    rows = [
        (frame, 3.0 + frame, 6.0 * column + 2, number)
        for column, (number, frames) in enumerate(FRAMES.items())
        for frame in frames
    ]
    nodes = pd.DataFrame(rows, range(100, 100 + len(rows)), ["t", "y", "x", "track"])
    ids = nodes.groupby("track").groups
    edges = [(own[n - 1], own[n]) for own in ids.values() for n in range(1, len(own))]
    return nodes, edges + [(ids[mother][-1], ids[n][0]) for n, mother in MOTHERS.items()]


def write_graph(path, nodes, edges, units=(None, None), zarr_format=2, **metadata):
    """Write a GEFF with its own library. The first three columns are time and space."""
    from geff.core_io import write_arrays
    from geff_spec import GeffMetadata

    time, *space = nodes.columns[:3]
    axes = [{"name": time, "type": "time", "unit": units[0]}]
    axes += [{"name": name, "type": "space", "unit": units[1]} for name in space]
    described = {"directed": True, "node_props_metadata": {}, "edge_props_metadata": {}}
    write_arrays(
        path,
        nodes.index.to_numpy(np.int64),
        {name: {"values": np.array(nodes[name].tolist()), "missing": None} for name in nodes},
        np.array(edges, np.int64).reshape(-1, 2),
        {},
        GeffMetadata(axes=axes, **described | metadata),
        zarr_format=zarr_format,
    )
    return path
