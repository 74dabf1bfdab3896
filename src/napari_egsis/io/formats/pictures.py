"""Read PNG, BMP, JPEG, GIF, WebP and PNM. An EXIF orientation is recorded, but not applied."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import imagecodecs
import netpbmfile
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence, PngImagePlugin, UnidentifiedImageError

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.access import writing
from napari_egsis.io.formats import unread
from napari_egsis.io.formats.tiff_reader import open_tiff
from napari_egsis.io.source.image import Source, choose_series

HIGHEST = {".png": 65535, ".bmp": 255}
"""The highest label that each lossless picture format can hold."""
_NUMERIC_MODES = ("L", "I", "F", "I;16", "I;16L", "I;16B")
_STRETCHED = {"L;2": 85, "L;4": 17}
"""The factors by which Pillow scales a PNG's greys of 2 and 4 bits to 8 bits."""
_SOFTWARE, _BMP_SPARE, _BMP_MARK = "napari-egsis", 6, b"EGSI"
"""How this package marks its files. In a BMP, the mark fills four unused bytes of the header."""


def open_picture(path: Path, series: str | None) -> Source:
    with _open(path) as picture:
        if picture.format == "TIFF":  # A TIFF whose ending does not say so.
            return open_tiff(path, series)
        choose_series([""], series)
        source = _pixels(picture, path)
        geometry = replace(source.geometry, orientation=_orientation(picture))
        ours = _is_ours(picture, path)
        return replace(source, geometry=geometry, drawn="stored" if ours else None)


def write_picture(path: Path, labels: Source) -> None:
    """Write labels in stored order, marked by their photograph's EXIF tag or as this package's."""
    pixels = labels.squeezed().read()
    picture = Image.fromarray(pixels.astype(np.min_scalar_type(int(pixels.max()))))
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    if labels.geometry.orientation == 1:
        text.add_text("Software", _SOFTWARE)
    else:
        exif[ExifTags.Base.Orientation] = labels.geometry.orientation
    with writing(path) as file:
        picture.save(file, path.suffix[1:], exif=exif or None, pnginfo=text)
        if path.suffix.lower() == ".bmp":
            file.seek(_BMP_SPARE)
            file.write(_BMP_MARK)


def _pixels(picture: ImageFile.ImageFile, path: Path) -> Source:
    packing = str(picture.tile[0].args) if picture.format == "PNG" else ""
    if picture.format == "PPM":  # Pillow would rescale the values to the full range.
        return _described(netpbmfile.imread(path))
    if picture.format != "MPO" and (count := getattr(picture, "n_frames", 1)) > 1:
        check_size("The image", count * picture.width * picture.height)
        frames = [_colors(frame) for frame in ImageSequence.Iterator(picture)]
        return Source.of(np.array(frames), "TYXC", rgb=True)
    if packing in ("RGB;16B", "RGBA;16B", "LA;16B"):  # Pillow keeps only their high bytes.
        pixels = imagecodecs.png_decode(path.read_bytes())
        return _described(pixels[..., 0] if packing == "LA;16B" else pixels[..., :3])
    if picture.mode == "P":
        palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
        return replace(_described(np.array(picture)), palette=palette)
    if picture.mode in _NUMERIC_MODES:
        pixels = np.array(picture)
        return _described(pixels // _STRETCHED[packing] if packing in _STRETCHED else pixels)
    grey = picture.mode in ("1", "LA")
    return _described(np.array(picture.convert("L")) if grey else _colors(picture))


def _orientation(picture: Image.Image) -> int:
    """The EXIF orientation. A damaged tag counts as upright, as it does in viewers."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if (tag := picture.getexif().get(ExifTags.Base.Orientation, 1)) in range(1, 9):
            return int(tag)
    return 1


def _is_ours(picture: Image.Image, path: Path) -> bool:
    if picture.format != "BMP":
        return picture.info.get("Software") == _SOFTWARE
    with path.open("rb") as file:
        return file.read(_BMP_SPARE + len(_BMP_MARK)).endswith(_BMP_MARK)


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path)
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(
            f"The image is too large: the limit for this format is {limit:,} pixels. Use a region "
            "or a coarser level."
        ) from error
    except UnidentifiedImageError:
        if name := unread.name_by_content(path):
            raise unread.refusal(name) from None
        if path.suffix.lower() in Image.registered_extensions() or not path.stat().st_size:
            raise
        raise InputError(
            "It is in no format that napari-egsis reads. If it is an image, convert it to "
            "OME-TIFF, for example with Fiji's Bio-Formats."
        ) from None


def _described(pixels: Array) -> Source:
    return Source.of(pixels, "YXC"[: pixels.ndim], rgb=pixels.ndim == 3)


def _colors(picture: Image.Image) -> Array:
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGBA").convert("RGB"))
