"""Read MRC and CCP4 maps, tomograms and stacks in stored order, without flipping the rows."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils

from napari_egsis.errors import InputError
from napari_egsis.io.formats.stacks import RawStack
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source, choose_series, loaded_if_small

_STACKS, _VOLUMES = (".mrcs", ".st", ".ali"), (".map", ".rec", ".ccp4")
_UNREAD_MODES = {3: "complex numbers", 4: "complex numbers", 16: "colors", 101: "4-bit values"}
_IMOD_AT, _IMOD_STAMP, _SIGNED_BYTES, _TRUE_ORIGIN = 152, 1146047817, 1, 4
"""The offset of IMOD's stamp and flags in the header, the stamp's value, and two of the flags."""
_MRC_2014 = 20140


def open_mrc(path: Path, series: str | None) -> Source:
    choose_series([""], series)
    with (
        warnings.catch_warnings(action="ignore"),  # Older programs leave some fields empty.
        mrcfile.open(path, permissive=True, header_only=True) as file,
    ):
        header = file.header
    _check(header)
    shape, dtype = utils.data_shape_from_header(header), utils.data_dtype_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_AT)
    flags = flags if stamp == _IMOD_STAMP else _SIGNED_BYTES | _TRUE_ORIGIN
    if dtype == np.int8 and not flags & _SIGNED_BYTES:
        dtype = np.dtype(np.uint8)
    axes = _space(header, 1 if flags & _TRUE_ORIGIN else -1)
    if len(shape) == 3:
        axes[0] = _sections(axes[0], header, path)
    notes = []
    if all(axis.step in (None, 1) for axis in axes):
        axes = [Axis(axis.name, stated=axis.stated) for axis in axes]
        notes.append("Programs write 1 Å or 0 for an unknown pixel size. Give it with --spacing.")
    pixels = loaded_if_small(RawStack.at(path, header.nbytes + int(header.nsymbt), shape, dtype))
    geometry = Geometry((Axis("T"), *axes)[-len(shape) :])
    return Source((pixels,), geometry, assumptions=tuple(notes))


def _check(header: Any) -> None:
    mode = int(header.mode)
    if mode not in (0, 1, 2, 6, 12, *_UNREAD_MODES) or min(header.nx, header.ny, header.nz) < 1:
        raise InputError(
            "It has the ending of an MRC file, but no MRC header. If it is another kind of image, "
            "such as Philips PAR/REC, convert it to NIfTI or TIFF."
        )
    if mode in _UNREAD_MODES:
        raise InputError(
            f"It is an MRC file of {_UNREAD_MODES[mode]} (mode {mode}), which napari-egsis does "
            "not read. Save it in mode 2, or as TIFF."
        )
    if not np.allclose([angle for angle in header.cellb.item() if angle], 90, atol=0.01):
        raise InputError(
            "Its cell's angles are not 90°, so lengths and volumes would be wrong. Resample it on "
            "a rectangular grid first."
        )


def _space(header: Any, sign: int) -> list[Axis]:
    """The axes of sections, rows and columns. The header has sizes and origins by X, Y and Z."""
    order = [int(header.maps), int(header.mapr), int(header.mapc)]
    order = order if sorted(order) == [1, 2, 3] and header.nz > 1 else [3, 2, 1]
    starts = header.nzstart, header.nystart, header.nxstart
    axes = []
    for number, start in zip(order, starts, strict=True):
        name = " xyz"[number]
        count = int(header[f"m{name}"])
        step = float(f"{header.cella[name] / count:.7g}") if count > 0 else 0.0
        origin = sign * header.origin[name] if any(header.origin.item()) else start * step
        axes.append(Axis(name.upper()).sized(step, "angstrom", origin))
    return axes


def _sections(axis: Axis, header: Any, path: Path) -> Axis:
    """Decide whether the sections are slices or frames. Before 2014, headers did not say which."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if axis.name != "Z" or (header.ispg and ending not in _STACKS):
        return axis
    if ending in _STACKS or header.mz == 1:
        return Axis("T")
    if ending in _VOLUMES:
        return axis
    return Axis("T") if header.nversion >= _MRC_2014 else replace(axis, stated=False)
