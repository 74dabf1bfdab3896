"""Save and reopen a project on a huge image, beside copying that image's file."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

from benchmarks.common import print_table, seconds
from napari_egsis.io.labels import open_image
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import Origin, Pixels, ProjectImage
from napari_egsis.project.storage.files import read_project, save_project
from napari_egsis.project.storage.references import load

SIDE, REGION, TILE = 32_768, 4096, 1024


def _reopen(path):
    load(read_project(path).present.image.pixels)


def saving():
    rng = np.random.default_rng(0)
    blobs = gaussian_filter(rng.random((REGION, REGION), np.float32), 8)
    labels, strokes = (1 + (blobs > 0.5)).astype(np.uint8), np.uint8(2) * (blobs > 0.525)
    tiles = (rng.integers(0, 4096, (TILE, TILE), np.uint16) for _ in range((SIDE // TILE) ** 2))
    with tempfile.TemporaryDirectory() as name:
        file, path = Path(name, "slide.tif"), Path(name, "work.egsis")
        tifffile.imwrite(file, tiles, shape=(SIDE, SIDE), dtype=np.uint16, tile=(TILE, TILE))
        image = ProjectImage("slide", Pixels.of(open_image(file).levels, Origin(file)), {}, {})
        grid = replace(image.whole(0, None), window=((REGION, 2 * REGION),) * 2)
        blank = Annotation.blank([image], grid)
        empty = blank.strokes
        work = replace(blank, strokes=empty.write(strokes), result=Result(empty.write(labels)))
        copying = seconds(shutil.copy, file, Path(name, "copy.tif"))
        times = {
            "Save": seconds(save_project, path, Snapshot((work,)), lambda *_: None),
            "Reopen": seconds(_reopen, path),
            "Copy the image's file": copying,
        }
        title = (
            f"{file.stat().st_size / 1e9:.1f} GB of image, {path.stat().st_size / 1e6:.1f} MB saved"
        )
    rows = [[what, f"{time:.2f}", f"{time / copying:.2f}"] for what, time in times.items()]
    print_table(title, ["", "s", "Ratio"], rows)
