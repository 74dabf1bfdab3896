"""Reading a large .nii.gz: time and memory beside nibabel."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.common import in_fresh_process, peak_mebibytes, print_table, seconds
from napari_egsis.io.formats.endings import open_source

_SHAPES = {"A CT": (480, 512, 512), "A time series": (1500, 40, 96, 96)}


def _write(path, shape):
    """Noise in a disc, with air around it, compresses about as a scan does."""
    plane = np.random.default_rng(0).integers(0, 64, shape[-2:], dtype=np.int16)
    plane[np.hypot(*np.indices(plane.shape) - shape[-1] // 2) > 0.4 * shape[-1]] = -1000
    nibabel.save(nibabel.Nifti1Image(np.broadcast_to(plane, shape).T, np.eye(4)), path)


def _ours(path):
    """A volume at once, and a time series in pieces of 50 frames."""
    pixels = open_source(path).levels[0]
    step = 50 if pixels.ndim > 3 else len(pixels)
    for start in range(0, len(pixels), step):
        np.asarray(pixels[start : start + step])


def _peer(path):
    np.asarray(nibabel.load(path).dataobj)


def _measure(read, path):
    return seconds(read, path, repeats=3), peak_mebibytes()


def reading():
    rows = []
    for name, shape in _SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            _write(path := Path(folder, "scan.nii.gz"), shape)
            ours, peer = (in_fresh_process(_measure, read, path) for read in (_ours, _peer))
        size = f"{2 * np.prod(shape) / 2**20:.0f}"
        rows.append([name, size, f"{ours[0] / peer[0]:.2f}", f"{ours[1]:.0f}", f"{peer[1]:.0f}"])
    print_table("Reading", ["Scan", "MiB", "Times nibabel's time", "Peak MiB", "nibabel's"], rows)
