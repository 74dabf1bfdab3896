"""The public `read_images`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike
from napari_egsis.io.cases import open_case_image
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.folders.parts import image_files
from napari_egsis.io.source.overrides import Overrides


@dataclass(frozen=True, eq=False)
class Image:
    """One image from `read_images`, with what its files and their names say of it.

    Attributes
    ----------
    name : str
        The name that `predict` gives it in its results and its table.
    pixels : array
        The stored values, in numpy or, if they are large, in dask.
    axes : str
        A letter of TCZYX for each axis.
    channel_axis : int or None
        Where the channels are, if there are several.
    channel_names : tuple of str
        Empty if the channels have only numbers.
    spacing : tuple of float or None
        A pixel's size along each axis of space, if it is known.
    unit : str or None
        The unit of `spacing`, such as "micrometer".
    well : str
        Such as "B03", or empty.
    site : int or None
        Its number within the well.
    files : tuple of Path
        The files that hold its pixels.

    Examples
    --------
    >>> import tempfile, numpy as np, tifffile
    >>> import napari_egsis as egsis
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/B03_s2.tif", np.zeros((8, 9), np.uint16))
    ...     (image,) = egsis.read_images(folder)
    >>> image.axes, image.well, image.site
    ('YX', 'B03', 2)
    """

    name: str
    pixels: Any
    axes: str
    channel_axis: int | None
    channel_names: tuple[str, ...]
    spacing: tuple[float, ...] | None
    unit: str | None
    well: str
    site: int | None
    files: tuple[Path, ...]


def read_images(path: PathLike, *, pattern: str | None = None) -> Iterator[Image]:
    """Read the images of a file, a folder or a plate one by one, as `predict` finds them.

    Files whose names differ only in the channel, the frame or the plane make one image. Names
    that are ambiguous, and an image that lacks a file, raise `InputError` before any is read.

    Parameters
    ----------
    path : str or Path
        A file in any format that is read, or a folder of them.
    pattern : str, optional
        How to read the files' names, such as "{well}_s{site}_w{channel}", in place of the
        instruments' usual conventions. With "none", each file is an image of its own.

    Examples
    --------
    >>> import tempfile, numpy as np, tifffile
    >>> import napari_egsis as egsis
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("A01_DAPI", "A01_GFP", "A02_DAPI", "A02_GFP"):
    ...         tifffile.imwrite(f"{folder}/{name}.tif", np.zeros((8, 9), np.uint16))
    ...     for image in egsis.read_images(folder):
    ...         print(image.name, image.pixels.shape, image.channel_names)
    A01 (2, 8, 9) ('DAPI', 'GFP')
    A02 (2, 8, 9) ('DAPI', 'GFP')
    """
    inputs = list_images(Path(path), pattern).inputs
    if broken := next((one for one in inputs if one.problem), None):
        raise InputError(f"{broken.name}: {broken.problem}")
    return map(_read, inputs)


def _read(one: Input) -> Image:
    image = open_case_image(one.path, None, Overrides(series=one.series), one.parts).arranged()
    geometry = image.geometry
    return Image(
        one.name,
        image.levels[0],
        image.names,
        image.channel_axis,
        image.channel_names,
        geometry.spacing if any(geometry[name].step for name in "ZYX") else None,
        geometry.unit,
        *one.place,
        tuple(image_files(image.path or one.path, one.parts)),
    )
