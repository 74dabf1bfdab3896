"""Choose a reader or a writer by a file's ending. Each is imported when it is first needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading
from napari_egsis.io.formats import unread
from napari_egsis.io.formats.pictures import HIGHEST
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.sections import as_plane, as_stored

_TIFF = (".tif", ".tiff", ".btf", ".tf8")
OME_TIFF = tuple(f".ome{ending}" for ending in _TIFF)
_SLIDES = (".svs", ".avs", ".ndpi", ".scn", ".bif", ".qptiff", ".qpi", ".ptif", ".ptiff", ".zif")
_INSTRUMENTS = (".lsm", ".stk", ".pcoraw", ".gel", ".eer", ".tf2")
TIFF = (*OME_TIFF, *_TIFF, *_SLIDES, *_INSTRUMENTS)
ZARR, NIFTI = (".ome.zarr", ".zarr"), (".nii.gz", ".nii")
DICOM, DICOM_INDEX = (".dcm", ".dicom", ".ima"), "DICOMDIR"
MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali", ".ccp4", ".mrc.gz", ".map.gz")
PICTURES = (".png", ".bmp", ".jpg", ".jpeg", ".gif", ".webp", ".pgm", ".ppm")
ZARR_FILES = ("zarr.json", ".zattrs", ".zgroup", ".zarray")
"""Choosing one of these files in a file dialog opens the Zarr folder that holds it."""
_READERS = {
    **dict.fromkeys(TIFF, "tiff_reader:open_tiff"),
    **dict.fromkeys(ZARR, "zarr_reader:open_zarr"),
    **dict.fromkeys(NIFTI, "nifti:open_nifti"),
    **dict.fromkeys(DICOM, "dicom.reader:open_dicom"),
    **dict.fromkeys(MRC, "mrc:open_mrc"),
    **{f".{kind}": f"microscopes.{kind}:open_{kind}" for kind in ("nd2", "lif", "czi")},
    **dict.fromkeys(PICTURES, "pictures:open_picture"),
}
_WRITERS = {
    **dict.fromkeys(_TIFF, "tiff_writer:write_tiff"),
    **dict.fromkeys(OME_TIFF, "tiff_writer:write_ome_tiff"),
    **dict.fromkeys(ZARR, "zarr_writer:write_zarr"),
    **dict.fromkeys(NIFTI, "nifti:write_nifti"),
    **dict.fromkeys(HIGHEST, "pictures:write_picture"),
}
ENDINGS = tuple(_READERS)


def ending_of(path: Path) -> str:
    """A file's ending in lower case, such as ".ome.tif". Empty if no reader knows it."""
    name = path.name.lower()
    return next(filter(name.endswith, ENDINGS), "")


def stem_of(path: Path) -> str:
    """A file's name without its ending. A number is not an ending, so a DICOM UID stays whole."""
    if ending := ending_of(path):
        return path.name[: -len(ending)]
    return path.name if path.suffix[1:].isdecimal() else path.stem


def is_image_file(path: Path) -> bool:
    """Whether a reader knows the file's ending, or the file is a DICOM image."""
    return not unread_format(path) if is_dicom(path) else bool(ending_of(path))


def unread_format(path: Path) -> str:
    """The name of a file's format if it is known but unsupported, such as "Imaris". Else empty."""
    if is_dicom(path):
        return _load("dicom.headers:header_or_empty")(path).unread
    return "" if ending_of(path) else unread.name_by_ending(path)


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM, by its ending or, since many have none, by its signature."""
    if ending := ending_of(path):
        return ending in DICOM and not path.is_dir()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(132)[128:] == b"DICM"
    return False


def is_dicom_folder(path: Path) -> bool:
    """Whether a folder holds DICOM images or a DICOMDIR index."""
    entries = path.iterdir() if path.is_dir() else ()
    return any(one.name == DICOM_INDEX or (is_dicom(one) and is_image_file(one)) for one in entries)


def is_localizer(path: Path) -> bool:
    """Whether a file is the overview on which a CT or MR scan was planned."""
    return is_dicom(path) and _load("dicom.headers:header_or_empty")(path).is_localizer


def open_source(path: PathLike, series: str | None = None, what: str = "an image") -> Source:
    """Open a file's stored values. `series` names or numbers one of several images in it."""
    path = Path(path)
    with reading(path, what):
        path.stat()
        source: Source = _load(_READERS[_input_ending(path)])(path, series)
        if len(source.shape) < 2 or 0 in source.shape:
            raise InputError(f"It holds an array of shape {source.shape}, which is no image.")
        source = replace(source, path=source.path or path)
        return as_plane(_with_record(source) if source.record else source)


def stored_files(path: Path) -> list[Path]:
    """All the files that an image is stored in, with `path` first."""
    if is_dicom(path):
        return _load("dicom.series:files_of")(path)
    return _load("tiff_reader:files_of")(path) if ending_of(path) in TIFF else [path]


def label_paths(output: Path, inputs: Sequence[tuple[Path | None, str | None]]) -> list[Path]:
    """The path of the labels of each input, which is given as its path and its series.

    That is `output` itself, unless it lies in the `labels` of a Zarr slide, well or plate.
    """
    if not is_in_labels_group(output):
        return [output] * len(inputs)
    return _load("zarr_layout:label_places")(output, inputs)


def write_labels(path: PathLike, labels: Source) -> None:
    """Write labels without loss, or refuse. Only PNG and BMP drop the geometry and the record."""
    path, labels = Path(path), labels if ending_of(Path(path)) in HIGHEST else as_stored(labels)
    (path,), level = label_paths(path, [(None, None)]), labels.levels[0]
    bounds = (int(level.min()), int(level.max())) if ending_of(path) in HIGHEST else (0, 0)
    check_label_path(path, len(labels.squeezed().shape), *bounds)
    record = documents.stamp("result", labels.record | {"geometry": labels.geometry.as_plain()})
    try:
        _load(_WRITERS[_output_ending(path)])(path, replace(labels, record=record))
    except InputError as error:
        raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None


def check_label_path(path: Path, ndim: int, lowest: int, highest: int) -> None:
    ending = _output_ending(path)
    flat = ndim == 2 and lowest >= 0 and highest <= HIGHEST.get(ending, 0)
    if ending not in _WRITERS or (ending in HIGHEST and not flat):
        ids = f" from {lowest} to {highest}" * (ndim == 2 and ending in HIGHEST)
        raise InputError(
            f"{path} cannot hold {ndim}D labels{ids}. Use .tif, .ome.tif, .ome.zarr or .nii.gz; "
            "for a plane, .png (0 to 65535) and .bmp (0 to 255) also work."
        )


def is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ZARR_FILES)


def is_in_labels_group(path: Path) -> bool:
    """Whether a path lies in the `labels` group of an OME-Zarr image. It needs no ending."""
    return path.parent.name == "labels" and is_zarr(path.parent.parent)


def _input_ending(path: Path) -> str:
    """The ending whose reader opens the path. Pillow tries any file with an unknown ending."""
    if is_zarr(path):
        return ".zarr"
    if name := unread_format(path):
        raise unread.refusal(name)
    if is_dicom(path) or is_dicom_folder(path):
        return ".dcm"
    if path.is_dir():
        raise InputError("It is a folder, but no Zarr or DICOM series. Name a file in it.")
    return ending_of(path) or ".png"


def _output_ending(path: Path) -> str:
    return ".zarr" if is_in_labels_group(path) else ending_of(path)


def _load(name: str) -> Callable[..., Any]:
    return resolve_name(f"{__package__}.{name}")


def _with_record(source: Source) -> Source:
    """Restore from the record what a format cannot hold: a TIFF's origin, a Zarr's direction."""
    record = documents.migrate("result", source.record)
    geometry = source.geometry
    noted = Geometry.from_plain(record["geometry"]) if "geometry" in record else None
    if noted and source.path and ending_of(source.path) in NIFTI:  # NIfTI lacks only ticks.
        ticks = noted["T"].ticks
        geometry = geometry.with_axes(
            replace(own, ticks=ticks) if own.name == "T" else own for own in geometry.axes
        )
    elif noted:
        axes = [
            replace(own, origin=recorded.in_unit(own.unit).origin, ticks=recorded.ticks)
            if own.unit
            else replace(recorded, stated=own.stated)
            for own in geometry.axes
            for recorded in [noted[own.name]]
        ]
        unnamed = not geometry.stated and len(noted.axes) == len(axes)
        geometry = noted if unnamed else replace(noted, axes=tuple(axes))
    return replace(source, geometry=geometry, record=record, is_labels=True)
