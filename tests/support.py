"""Small scenes and data sets whose right answer is known."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from napari_egsis import segment
from napari_egsis.io.formats import endings
from napari_egsis.io.labels import open_labels
from napari_egsis.io.source.image import Source

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
DATA = Path(os.environ.get("EGSIS_DATA", ROOT.parent / "shared" / "data"))


class Scene(NamedTuple):
    image: np.ndarray
    seeds: np.ndarray
    truth: np.ndarray


def disc(shape, centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) < radius


def disc_scene(seed=0):
    """A red disc on blue, off centre and with lopsided strokes, so that a blind fill fails."""
    inside = disc((60, 80), (30, 32), 18)
    noise = np.random.default_rng(seed).normal(0, 6, (60, 80, 3))
    image = np.where(inside[..., None], (200, 90, 60), (50, 80, 150)) + noise
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[28:32, 26:38], seeds[5:55, 70:73] = 2, 1
    return Scene(image.astype(np.uint8), seeds, inside.astype(np.uint8) + 1)


def ball_scene():
    inside = disc((24, 40, 44), (12, 20, 18), 9)
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[12, 19:22, 14:22], seeds[12, 3:37, 38:40] = 2, 1
    image = inside + np.random.default_rng(0).normal(0, 0.05, inside.shape)
    return Scene(image.astype(np.float32), seeds, inside.astype(np.uint8) + 1)


def iou(labels, truth, label=2):
    ours, theirs = np.asarray(labels) == label, truth == label
    return (ours & theirs).sum() / (ours | theirs).sum()


def as_trimap(seeds):
    return np.array([128, 64, 255], np.uint8)[seeds]


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


def upright(array, orientation):
    """As a viewer shows a picture with this EXIF orientation."""
    picture = Image.fromarray(array)
    picture.info["exif"] = exif(orientation).tobytes()
    return np.array(ImageOps.exif_transpose(picture))


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError as error:
        if os.name != "nt":
            raise
        pytest.skip(f"Windows allows links only in developer mode: {error}")


def read_labels(path):
    return open_labels(path).read()


def read_record(path):
    return endings.open_source(path).record


def write_labels(path, labels, axes=None, **record):
    endings.write_labels(path, replace(Source.of(labels, axes), record=record))


def write_ome_zarr(path, pixels, axes, version="0.5", factors=(2,)):
    """By ngff-zarr, with voxels of 2 × 0.5 × 0.5 µm."""
    import ngff_zarr  # Slow to load.

    scale = {a: step for a, step in zip("zyx", (2, 0.5, 0.5), strict=True) if a in axes}
    origin, units = dict.fromkeys(scale, 7.0), dict.fromkeys(scale, "micrometer")
    image = ngff_zarr.to_ngff_image(pixels, list(axes), scale, origin, axes_units=units)
    shrink = [{"z": 1, "y": n, "x": n} if "z" in axes else n for n in factors]
    levels = ngff_zarr.to_multiscales(image, shrink, ngff_zarr.Methods.ITKWASM_BIN_SHRINK)
    ngff_zarr.to_ngff_zarr(str(path), levels, version=version)
    return path


def write_two_channel_volume(path):
    """An OME-TIFF of 2 µm × 500 nm × 500 nm, strokes for it, and the labels that they should give.

    The ball is in the second channel, and so faint that the spacing changes the result.
    """
    image, strokes, _ = (array[::2] for array in ball_scene())
    strokes = np.maximum(strokes, (strokes == 1).any(axis=0))  # So it is solved as one graph.
    noise = np.random.default_rng(0).normal(5, 0.6, (len(image), 2, *image.shape[1:]))
    pixels = (1000 * (noise + image[:, None] * [[[0]], [[1]]])).astype(np.uint16)
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeZUnit": "µm"}
    for axis in "YX":
        sizes |= {f"PhysicalSize{axis}": 500, f"PhysicalSize{axis}Unit": "nm"}
    tifffile.imwrite(
        path, pixels, metadata={"axes": "ZCYX", "Channel": {"Name": ["a", "GFP"]}, **sizes}
    )
    return path, strokes, segment(pixels, strokes, channel_axis=1, spacing=(4, 1, 1))


def write_dataset(root, names=("a", "b", "c"), folders=("images", "seeds", "truth")):
    for n, name in enumerate(names):
        for folder, array in zip(folders, disc_scene(n), strict=False):
            save(root / folder / f"{name}.png", array)
    return root


def write_grabcut(root, folders=("data", "lasso", "segmentation"), name="disc"):
    image, seeds, truth = disc_scene()
    arrays = (image, as_trimap(seeds), (truth == 2) * np.uint8(255))
    for folder, array in zip(folders, arrays, strict=True):
        save(root / folder / f"{name}.bmp", array)
    return root


def write_two_results(root, names):
    """A data set, a folder of perfect results, one of shifted masks, and a path for ratings."""
    truth = disc_scene().truth
    for name in names:
        save(root / "good" / f"{name}.png", truth)
        save(root / "poor" / f"{name}.png", np.roll(truth == 2, 5, axis=1) * np.uint8(255))
    return write_dataset(root / "set", names), root / "good", root / "poor", root / "ratings.json"
