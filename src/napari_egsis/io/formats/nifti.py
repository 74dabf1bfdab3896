"""Read and write NIfTI in stored order, T, Z, Y, X, which is the reverse of nibabel's."""

import gzip
import json
import math
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.volumeutils import apply_read_scaling

from napari_egsis.io.access import writing
from napari_egsis.io.formats.stacks import RawStack
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, choose_series, is_small, lazy
from napari_egsis.io.source.units import convert, parse_unit

_REVERSED = np.ix_([2, 1, 0, 3], [2, 1, 0, 3])
_LENGTHS = {"meter": "meter", "centimeter": "mm", "millimeter": "mm", None: "unknown"}
"""NIfTI's name for each unit of length. Any smaller unit becomes "micron"."""
_SCANNER = 1
"""NIfTI's code for a transform to the scanner's coordinates."""
_COMMENT, _PREFIX = 6, b"egsis="


def open_nifti(path: Path, series: str | None) -> Source:
    choose_series([""], series)
    image: Any = nibabel.load(path, mmap=False)
    pixels, header = _pixels(path, image.dataobj), image.header
    flat = pixels.ndim == 2  # A plane gets a Z axis too, to keep its position in the scanner.
    pixels = pixels[None] if flat else pixels
    names = "XYZTCQQ"[: pixels.ndim][::-1]
    if rgb := bool(pixels.dtype.names):
        pixels, names = np.stack([pixels[color] for color in "RGB"], axis=-1), f"{names}C"
    length, time = (unit.removeprefix("unknown") for unit in header.get_xyzt_units())
    steps = dict(zip("XYZT", header["pixdim"][1:], strict=False))
    geometry = Geometry.named(names, pixels.shape)
    axes = [a.sized(steps.get(a.name), time if a.name == "T" else length) for a in geometry.axes]
    geometry = geometry.with_axes([replace(axes[0], stated=False), *axes[1:]] if flat else axes)
    if header["sform_code"] or header["qform_code"]:
        geometry = geometry.with_affine(image.affine[_REVERSED], geometry.unit)
    texts = [bytes(e.content).rstrip(b"\0") for e in header.extensions if e.get_code() == _COMMENT]
    records = [json.loads(text[len(_PREFIX) :]) for text in texts if text.startswith(_PREFIX)]
    return Source(
        (pixels,),
        replace(geometry, nifti=_transforms(header)),
        rgb=rgb,
        is_labels=header.get_intent()[0] == "label",
        record=records[-1] if records else {},
    )


def write_nifti(path: Path, labels: Source) -> None:
    labels = labels.squeezed("ZYX").ordered("CTZYX")
    shape = [labels.length(name) for name in "XYZTC"[: "XYZTC".index(labels.names[0]) + 1]]
    shape = shape[:2] if shape[2:] == [1] and not labels.geometry["Z"].stated else shape
    length = _LENGTHS.get(labels.geometry.unit, "micron")
    header: Any = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype(labels.levels[0].dtype)
    _place(header, labels.geometry.uniform(parse_unit(length)[1]))
    time = labels.geometry["T"]
    header["pixdim"][4] = convert(time.step or 1.0, time.unit, "second")
    header.set_xyzt_units(length, "sec" if time.unit else "unknown")
    header.set_intent("label")
    record = _PREFIX + json.dumps(labels.record).encode()
    header.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT, record))
    packed = path.name.lower().endswith(".gz")
    with (
        writing(path) as file,
        gzip.GzipFile("", "wb", 3, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        header.write_to(stream)
        for band in labels.bands():
            stream.write(band.astype(header.get_data_dtype(), copy=False).tobytes())


def _transforms(header: Any) -> tuple[float, ...]:
    """Read `Geometry.nifti`. Labels need both transforms, since ITK may prefer the qform."""
    codes = int(header["sform_code"]), int(header["qform_code"])
    sform = header.get_sform()
    if not (codes[0] and np.isfinite(sform).all() and np.linalg.det(sform)):
        return 0, codes[1]
    qform = np.diag([*header["pixdim"][1:4], 1])
    with suppress(ValueError):  # A quaternion longer than 1 is invalid.
        qform = header.get_qform()
    return *codes, *(qform @ np.linalg.inv(sform)).ravel().tolist()


def _place(header: Any, geometry: Geometry) -> None:
    """Set both transforms. If the image has none, neither do its labels, unless of a region."""
    affine, codes = geometry.affine()[_REVERSED], geometry.nifti[:2] or (_SCANNER, _SCANNER)
    if not any(codes) and (geometry.direction or affine[:3, 3].any()):
        codes = _SCANNER, _SCANNER
    to_qform = np.reshape(geometry.nifti[2:] or np.eye(4), (4, 4))
    header.set_sform(affine, int(codes[0]))
    header.set_qform(to_qform @ affine, int(codes[1]))


def _pixels(path: Path, proxy: Any) -> Any:
    dtype = proxy[(slice(1),) * proxy.ndim].dtype  # Scaling may change the stored type.
    if is_small(math.prod(proxy.shape) * dtype.itemsize):
        return proxy[...].T
    stored = lazy(RawStack.at(path, proxy.offset, proxy.shape[::-1], proxy.dtype))
    if (proxy.slope, proxy.inter) == (1, 0):
        return stored
    return stored.map_blocks(apply_read_scaling, proxy.slope, proxy.inter, dtype=dtype)
