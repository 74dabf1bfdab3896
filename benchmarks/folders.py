"""Listing large folders, and `predict` on images of many files. Linux only."""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.slides import blobs, run_command
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.folders.listing import list_images

_WELLS = [f"{row}{column:02}" for row in "ABCDEFGHIJ" for column in range(1, 11)]
_NAMINGS = {
    "A plate: 100 wells, 25 sites, 4 channels": [
        f"run_{well}_s{site}_w{channel}"
        for well, site, channel in product(_WELLS, range(1, 26), range(1, 5))
    ],
    "One time-lapse": [f"t{frame:05}" for frame in range(10_000)],
    "Separate images": [f"image_{number}" for number in range(10_000)],
}
_PLANE = (512, 512)


def _bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def _headers(folder):
    for path in folder.iterdir():
        with tifffile.TiffFile(path) as tiff:
            assert tiff.series


def _listing(names):
    """The files share their bytes, so that they take the room of one."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "folder")).mkdir()
        tifffile.imwrite(first := Path(name, "plane.tif"), np.ones(_PLANE, np.uint16))
        for stem in names:
            (folder / f"{stem}.tif").hardlink_to(first)
        count = len(list_images(folder).inputs)
        before, ours = _bytes_read(), seconds(lambda: list_images(folder).summary())
        share = (_bytes_read() - before) / (first.stat().st_size * len(names))
        ratio = ours / seconds(_headers, folder)
        return f"{count:,}", f"{ours:.1f}", f"{ratio:.2f}", f"{share:.2%}"


def _predicting(frames, side):
    """On two channels, each frame of which is a tiled and compressed file."""
    patch, inside = blobs(2)
    seeds = np.zeros(patch.shape, np.uint8)
    seeds[::25] = (ndimage.binary_erosion(inside, iterations=2) * 2 + ~inside)[::25]
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "in")).mkdir()
        egsis.write_classifier(Path(name, "c"), egsis.fit([np.dstack([patch] * 2)], [seeds]))
        plane = np.tile(patch, (side // len(patch),) * 2)
        tifffile.imwrite(first := Path(name, "p.tif"), plane, tile=(512, 512), compression="zstd")
        for frame, channel in product(range(frames), (1, 2)):
            (folder / f"a_t{frame:03}_ch{channel}.tif").hardlink_to(first)
        arguments = "predict", Path(name, "c"), folder, "-o", Path(name, "out")
        time, peak = run_command([Path(sys.executable).with_name("napari-egsis"), *arguments])
    stored = 2 * frames * plane.nbytes / 2**20
    return f"{stored:,.0f}", f"{time:.0f}", f"{peak:,.0f}", f"{peak / stored:.2f}"


def folders():
    print_table(
        "Listing 10,000 TIFF files",
        ["Folder", "Images", "Seconds", "Over tifffile's time for the headers", "Bytes read"],
        [(title, *_listing(names)) for title, names in _NAMINGS.items()],
    )
    warm_up()
    print_table(
        "Predicting on an image of many files",
        ["Image", "Pixels, MiB", "Seconds", "Peak memory, MiB", "Over the pixels"],
        [
            (f"{2 * frames} files of {side:,}²", *_predicting(frames, side))
            for frames, side in ((10, 2000), (80, 2000), (1, 9000), (1, 18000))
        ],
    )
