"""The command `predict` on images larger than its memory. Linux only, and about ten minutes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dask.array
import numpy as np
import psutil
import zarr
from scipy import ndimage

import napari_egsis as egsis
from benchmarks.common import print_table
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.formats.endings import open_source

_SERIES = (((5000, 5000), (10000, 10000), (20000, 20000)), ((500,) * 3, (1000,) * 3))
_WORKERS = 2


def _blobs(ndim):
    """A noisy patch that repeats without a seam, and its truth."""
    random = np.random.default_rng(0)
    field = ndimage.gaussian_filter(
        random.normal(size=(1000 if ndim == 2 else 100,) * ndim), 6, mode="wrap"
    )
    inside = field > field.std()
    image = (
        2000 + 1000 * ndimage.gaussian_filter(1.0 * inside, 1) + random.normal(0, 200, field.shape)
    )
    return image.astype(np.uint16), inside


def _run(command):
    """Its seconds, and the most memory that it and its workers held together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.05)
    if process.returncode:
        raise AssertionError(f"{command} failed.")
    return time.perf_counter() - start, peak / 2**20


def _measure(shape, folder):
    patch, inside = _blobs(len(shape))
    seeds = np.zeros(patch.shape, np.uint8)
    seeds[..., ::25, :] = (ndimage.binary_erosion(inside, iterations=2) * 2 + ~inside)[..., ::25, :]
    egsis.write_classifier(folder / "c", egsis.fit([patch], [seeds]))
    chunks = (512, 512) if len(shape) == 2 else (64, 128, 128)
    stored = zarr.create_array(folder / "in.zarr", shape=shape, chunks=chunks, dtype=patch.dtype)
    repeated = dask.array.tile(patch, np.floor_divide(shape, patch.shape).tolist())
    dask.array.store(repeated.rechunk(chunks), stored, lock=False)
    arguments = ["predict", folder / "c", folder / "in.zarr", "-o", folder / "out.ome.zarr"]
    program = Path(sys.executable).with_name("napari-egsis")
    time_, peak = _run([program, *map(str, arguments), "--workers", str(_WORKERS)])
    corner = tuple(slice(-n, None) for n in patch.shape)
    found = np.asarray(open_source(folder / "out.ome.zarr").levels[0][corner]) == 2
    return time_, peak, (found & inside).sum() / (found | inside).sum()


def slides():
    warm_up()
    rows = []
    for series in _SERIES:
        first = None
        for shape in series:
            with tempfile.TemporaryDirectory() as folder:
                seconds, peak, iou = _measure(shape, Path(folder))
            first = first or seconds / np.prod(shape)
            pace = seconds / np.prod(shape) / first
            title = f"{shape[0]:,}{' ²³'[len(shape) - 1]}"
            rows.append([title, f"{seconds:.0f}", f"{pace:.2f}", f"{peak:.0f}", f"{iou:.3f}"])
            print(*rows[-1], file=sys.stderr)
    header = ["uint16", "s", "Time per pixel, against the smallest", "Peak MiB", "IoU of a corner"]
    print_table(f"Slides and volumes, with {_WORKERS} workers", header, rows)
