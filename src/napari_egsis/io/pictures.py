"""Images and label images. Pixels stay in stored order: EXIF orientation is not applied."""

import math
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile
from PIL import Image

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading, writing

TIFF = (".tif", ".tiff")
SUFFIXES = (*TIFF, ".png", ".bmp", ".jpg", ".jpeg", ".gif", ".webp", ".pgm", ".ppm")
_NUMERIC_MODES = ("L", "I", "F", "I;16", "I;16L", "I;16B")
_INKS = (
    tifffile.PHOTOMETRIC.PALETTE,
    tifffile.PHOTOMETRIC.SEPARATED,
    tifffile.PHOTOMETRIC.MINISWHITE,
)
_ALPHA = ((tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,))


class Stored(NamedTuple):
    pixels: Array
    channel_axis: int | None
    """Where the file says that its channels are."""


def read_image(path: PathLike) -> Stored:
    """Grey values as stored, and any kind of color as RGB. Alpha is dropped."""
    with reading(path, "an image"):
        if stored := _read_tiff(path):
            return stored
        with _open(path) as picture:
            pixels = _pixels(picture)
        return Stored(pixels, 2 if pixels.ndim == 3 else None)


def read_labels(path: PathLike, *, indices: bool = False) -> Array:
    """One value per pixel. A palette gives its greys or, if colored or so asked, its indices."""
    with reading(path, "a label image"):
        if stored := _read_tiff(path):
            pixels, axis = stored
            if axis is None or (
                axis < pixels.ndim - 1 and not is_grey(np.moveaxis(pixels, axis, -1))
            ):
                return pixels  # Three planes are often written as if they were colors.
            return single_channel(np.moveaxis(pixels, axis, -1))
        with _open(path) as picture:
            pixels = _pixels(picture)
            if picture.mode == "P" and (indices or not is_grey(pixels)):
                return np.array(picture)
        return single_channel(pixels) if pixels.ndim == 3 else pixels


def single_channel(colors: Array) -> Array:
    if not is_grey(colors):
        raise InputError(
            "It holds colors where labels are expected. Save it as a grey or palette image, in "
            "which each class has one number."
        )
    return colors[..., 0].copy()


def write_labels(path: PathLike, labels: Array, record: dict[str, Any] | None = None) -> None:
    """Write without loss, or refuse. A TIFF also keeps the `record` of what made it."""
    suffix, highest = Path(path).suffix.lower(), int(labels.max(initial=0))
    check_label_path(path, labels.ndim, highest)
    if labels.min(initial=0) < 0:
        raise InputError(f"{path} cannot hold negative labels.")
    compact = labels.astype(np.min_scalar_type(highest), copy=False)
    with writing(path) as file:
        if suffix in TIFF:
            write_tiff(file, compact, record)
        else:
            Image.fromarray(compact).save(file, suffix[1:])


def check_label_path(path: PathLike, ndim: int, highest: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in TIFF and (ndim != 2 or highest > {".png": 65535, ".bmp": 255}.get(suffix, -1)):
        raise InputError(
            f"{path} cannot hold {ndim}D labels up to {highest}. Use .tif; for a plane, .png "
            "(up to 65535) and .bmp (up to 255) also work."
        )


def write_tiff(file: BinaryIO, array: Array, record: dict[str, Any] | None = None) -> None:
    metadata = {"egsis": record} if record else {}
    tifffile.imwrite(file, array, photometric="minisblack", compression="zlib", metadata=metadata)


def read_record(path: PathLike) -> dict[str, Any]:
    """What made a result, in the present version's form. It is empty for any other TIFF."""
    with reading(path, "a result"), tifffile.TiffFile(path) as tiff:
        tiff.asarray()  # A record counts only if its pixels are whole.
        record = (tiff.shaped_metadata or [{}])[0].get("egsis")
        return documents.stamp("result", documents.migrate("result", record)) if record else {}


def tiff_pixels(tiff: tifffile.TiffFile) -> Stored:
    if not tiff.series:
        raise ValueError("it holds no image")
    series = tiff.series[0]
    axis = next((series.axes.index(letter) for letter in "CS" if letter in series.axes), None)
    likely = series.shape[-1] if series.ndim > 2 and series.shape[-1] <= 4 else 1
    channels = likely if axis is None else series.shape[axis]
    check_size("The image", math.prod(series.shape) // channels, channels)
    return Stored(series.asarray(), axis)


def _read_tiff(path: PathLike) -> Stored | None:
    """None for what Pillow reads better: other formats, and a page of palette or ink colors."""
    if Path(path).suffix.lower() not in TIFF:
        return None
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if len(tiff.pages) == 1 and page.photometric in _INKS and page.bitspersample <= 8:
            return None
        pixels, axis = tiff_pixels(tiff)
    if page.extrasamples not in _ALPHA or axis != pixels.ndim - 1:
        return Stored(pixels, axis)
    return Stored(pixels[..., 0], None) if pixels.shape[-1] == 2 else Stored(pixels[..., :-1], axis)


def _open(path: PathLike) -> Image.Image:
    try:
        return Image.open(path)
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(
            f"The image is too large: the limit for this format is {limit:,} pixels. Use a region "
            "or a coarser level."
        ) from error


def _pixels(picture: Image.Image) -> Array:
    if picture.mode in _NUMERIC_MODES:
        return np.array(picture)
    if picture.mode in ("1", "LA"):
        return np.array(picture.convert("L"))
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGBA").convert("RGB"))


def is_grey(colors: Array) -> bool:
    return bool((colors[..., 1:3] == colors[..., :1]).all())
