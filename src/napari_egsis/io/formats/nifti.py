"""NIfTI. Its pixels are taken in stored order, T, Z, Y, X, which is the reverse of nibabel's."""

import gzip
import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_egsis.io.access import writing
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, choose_series, loaded_if_small
from napari_egsis.io.source.units import convert, parse_unit

_REVERSED = np.ix_([2, 1, 0, 3], [2, 1, 0, 3])
_LENGTHS = {"meter": "meter", "centimeter": "mm", "millimeter": "mm", None: "unknown"}
"""Any smaller unit becomes "micron"."""
_COMMENT, _PREFIX = 6, b"egsis="


def open_nifti(path: Path, series: str | None) -> Source:
    choose_series([""], series)
    image: Any = nibabel.load(path, mmap=False)
    pixels, header = loaded_if_small(_Stored(image.dataobj)), image.header
    flat = pixels.ndim == 2  # It gets a Z all the same, which holds its place in the scanner.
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
        geometry,
        rgb=rgb,
        is_labels=header.get_intent()[0] == "label",
        record=records[-1] if records else {},
    )


def write_nifti(path: Path, labels: Source) -> None:
    labels = labels.squeezed("ZYX").ordered("CTZYX")
    shape = [labels.length(name) for name in "XYZTC"[: "XYZTC".index(labels.names[0]) + 1]]
    shape = shape[:2] if shape[2:] == [1] and not labels.geometry["Z"].stated else shape
    length = _LENGTHS.get(labels.geometry.unit, "micron")
    affine = labels.geometry.uniform(parse_unit(length)[1]).affine()[_REVERSED]
    header: Any = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype(labels.levels[0].dtype)
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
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


class _Stored:
    """nibabel's proxy in stored order, and with its true type, which is float under a slope."""

    def __init__(self, proxy: Any) -> None:
        self._proxy, self.shape = proxy, proxy.shape[::-1]
        self.dtype = proxy[(slice(1),) * len(self.shape)].dtype

    def __getitem__(self, index: Any) -> Any:
        return self._proxy[index[::-1] if isinstance(index, tuple) else index].T
