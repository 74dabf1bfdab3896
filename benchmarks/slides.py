"""The command `predict` on images larger than its memory. Linux only, and minutes a part."""

import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import psutil
import zarr
from scipy import ndimage
from scipy.spatial import KDTree

import napari_egsis as egsis
from benchmarks.common import print_table
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.formats.endings import open_source

_SERIES = (((5000, 5000), (10000, 10000), (20000, 20000)), ((500,) * 3, (1000,) * 3))
_WORKERS = 2
_PER_PATCH = 1600


def blobs(ndim):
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


def run_command(command):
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


def _predict(patch, seeds, shape, folder, *flags):
    """Fit to the patch, and run the command on an image of `shape` that repeats it."""
    egsis.write_classifier(folder / "c", egsis.fit([patch], [seeds]))
    chunks = (512, 512) if len(shape) == 2 else (64, 128, 128)
    stored = zarr.create_array(folder / "in.zarr", shape=shape, chunks=chunks, dtype=patch.dtype)
    repeated = dask.array.tile(patch, np.floor_divide(shape, patch.shape).tolist())
    dask.array.store(repeated.rechunk(chunks), stored, lock=False)
    arguments = ["predict", folder / "c", folder / "in.zarr", "-o", folder / "out.ome.zarr", *flags]
    return run_command([Path(sys.executable).with_name("napari-egsis"), *map(str, arguments)])


def _measure(shape, folder):
    patch, inside = blobs(len(shape))
    seeds = np.zeros(patch.shape, np.uint8)
    seeds[..., ::25, :] = (ndimage.binary_erosion(inside, iterations=2) * 2 + ~inside)[..., ::25, :]
    time_, peak = _predict(patch, seeds, shape, folder, "--workers", _WORKERS)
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


def _nuclei():
    """A noisy patch of `_PER_PATCH` discs in staggered rows, a bare lane, and strokes on both."""
    random, shape = np.random.default_rng(0), (480, 520)
    rows, columns = np.divmod(np.arange(_PER_PATCH), 40)
    centres = np.column_stack([6 + 11.5 * rows, 6 + 12.8 * (columns + rows % 2 / 2)])
    pixels = np.moveaxis(np.indices(shape), 0, -1)
    distances, nearest = KDTree(centres).query(pixels)
    glow = random.uniform(800, 1200, _PER_PATCH)[nearest] * (distances < 6)
    image = 2000 + ndimage.gaussian_filter(glow, 0.7) + random.normal(0, 50, shape)
    seeds = np.where((distances < 3) & (nearest % 150 == 45), 2, 0).astype(np.uint8)
    seeds[468:474, 20:-20] = 1
    return image.astype(np.uint16), seeds


def objects_memory(count=10**6):
    """With one worker, so that all of the image passes through the process that is watched."""
    warm_up()
    (patch, seeds), side = _nuclei(), math.ceil(math.sqrt(count / _PER_PATCH))
    shape = tuple(side * n for n in patch.shape)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = "--objects", "--table", folder / "objects.csv", "--report", folder / "report.html"
        seconds, peak = _predict(patch, seeds, shape, folder, *flags)
        ids = pd.read_csv(folder / "objects.csv", usecols=["id"])["id"]
    if not ids.is_unique:
        raise AssertionError("An object has several rows.")
    header = ["uint16", "Objects drawn", "Rows", "s", "Peak MiB"]
    counts = f"{side**2 * _PER_PATCH:,}", f"{len(ids):,}"
    row = [" × ".join(f"{n:,}" for n in shape), *counts, f"{seconds:.0f}", f"{peak:.0f}"]
    print_table("A slide's objects and their table, with 1 worker", header, [row])
