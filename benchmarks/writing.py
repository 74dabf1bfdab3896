"""Writing labels of over 4 GB: time and memory beside the format's own library."""

import tempfile
from pathlib import Path

import dask.array
import nibabel
import numpy as np
import tifffile
import zarr

from benchmarks.common import in_fresh_process, peak_mebibytes, print_table, seconds
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.source.image import Source

_SHAPE = (66, 4096, 4096)


def _plane(block_id):
    """Squares of 64 pixels, each with an id of its own."""
    ids = np.arange(64 * 64, dtype=np.uint32).reshape(1, 64, 64) + 4096 * block_id[0]
    return ids.repeat(64, axis=1).repeat(64, axis=2)


def _labels():
    chunks = ((1,) * _SHAPE[0], _SHAPE[1:2], _SHAPE[2:])
    return dask.array.map_blocks(_plane, chunks=chunks, meta=np.empty((0, 0, 0), np.uint32))


def _ours(path):
    write_labels(path, Source.of(_labels(), "ZYX"))


def _peer(path):
    if path.suffix == ".tif":
        options = {"compression": "zlib", "compressionargs": {"level": 3}, "bigtiff": True}
        tifffile.imwrite(path, _labels().compute(), **options)
    elif path.suffix == ".zarr":
        zarr.create_array(path, data=_labels().compute(), chunks=(1, 1024, 1024))
    else:
        nibabel.save(nibabel.Nifti1Image(_labels().compute().T, np.eye(4)), path)


def _measure(write, ending):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"labels{ending}")
        time, peak = seconds(write, path), peak_mebibytes()
        last = np.asarray(open_source(path).levels[0][-1, -64:, -64:])
        if not (last == 4096 * _SHAPE[0] - 1).all():
            raise AssertionError(f"The last pixels of {path.name} are wrong.")
    return time, peak


def writing():
    rows = []
    for ending in (".tif", ".ome.tif", ".ome.zarr", ".nii"):
        ours, peer = (in_fresh_process(_measure, write, ending) for write in (_ours, _peer))
        rows.append([f"`{ending}`", f"{ours[0] / peer[0]:.2f}", f"{ours[1]:.0f}", f"{peer[1]:.0f}"])
    print_table("Writing", ["Format", "Times the peer's time", "Peak MiB", "The peer's"], rows)
