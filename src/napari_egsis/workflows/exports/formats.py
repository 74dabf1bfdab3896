"""Every format that an image or a project can be exported in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from napari_egsis.errors import InputError
from napari_egsis.io.outlines import formats as outlines
from napari_egsis.io.tables import write_csv
from napari_egsis.workflows.exports import files
from napari_egsis.workflows.exports.lineage import export_ctc, export_geff
from napari_egsis.workflows.exports.meshes import write_meshes
from napari_egsis.workflows.exports.selection import Selection

Mask = Literal["instances", "classes", "result"]
"""What the pixels of a label file hold: an object's id, its category, or the result's class id."""


@dataclass(frozen=True)
class ExportFormat:
    title: str
    endings: tuple[str, ...]
    """The endings of its files, with the usual one first."""
    write: Callable[[Path, Selection], str | None]
    """Writes one image, and returns anything that the user should know of the file."""
    mask: Mask | None = None
    warns: bool = False
    """Whether `write` speaks only of what it has changed or left out."""

    def ending_of(self, path: Path) -> str:
        """The longest of the format's endings that the path has. It is empty if there is none.

        An ending in capitals must be written so, and any other may have either case.
        """
        names = path.name, path.name.lower()
        fitting = (one for one in self.endings if any(name.endswith(one) for name in names))
        return max(fitting, key=len, default="")

    def stem_of(self, path: Path) -> str:
        return path.name[: len(path.name) - len(self.ending_of(path))]


def _table(path: Path, selection: Selection) -> None:
    table = selection.table
    selection.tick()
    write_csv(path, table)


def _tracks(path: Path, selection: Selection) -> None:
    write_csv(path, selection.tracks)


def _of_outlines(kind: outlines.Format) -> ExportFormat:
    def write(path: Path, selection: Selection) -> str:
        kind.write(path, selection.outlines(measured=kind is outlines.GEOJSON), selection.extent)
        return outline_notes(selection, upright=kind.upright)

    return ExportFormat(kind.title, (kind.suffix,), write)


def outline_notes(selection: Selection, *, upright: bool) -> str:
    """`upright` says whether the programs that read the format apply an EXIF rotation."""
    measurement, how = selection.measurement, "upright" if upright else "as it is stored"
    sliced = measurement.stack == "volume" and measurement.length("Z") > 1
    said = ["An object in a volume has one outline on each of its slices."] * sliced
    rotated = f"The photograph has an EXIF rotation, and the outlines fit it {how}."
    return " ".join(said + [rotated] * (measurement.geometry.orientation > 1))


TABLE = ExportFormat("Table of measurements, CSV", (".csv",), _table)
TRACKS = ExportFormat("Table of tracks, CSV", (".tracks.csv",), _tracks)
COCO, GEOJSON, IMAGEJ = map(_of_outlines, (outlines.COCO, outlines.GEOJSON, outlines.IMAGEJ))
STL = ExportFormat("Meshes of 3D objects, STL", (".stl",), write_meshes)
CTC = ExportFormat(
    "Tracks, Cell Tracking Challenge folder", (".ctc", "_RES"), export_ctc, warns=True
)
GEFF = ExportFormat("Tracks, GEFF", (".geff",), export_geff, warns=True)
_LABEL_FILES = {
    "PNG": (".png", ".bmp"),
    "TIFF": (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".tf8"),
    "NIfTI": (".nii.gz", ".nii"),
    "OME-Zarr": (".ome.zarr", ".zarr"),
}
_ANY_LABEL_FILE = tuple(dict.fromkeys([".tif", *sum(_LABEL_FILES.values(), ())]))
FORMATS = (
    TABLE,
    TRACKS,
    CTC,
    GEFF,
    COCO,
    GEOJSON,
    IMAGEJ,
    *(
        ExportFormat(f"Instance mask, {name}", endings, files.write_instance_mask, "instances")
        for name, endings in _LABEL_FILES.items()
    ),
    *(
        ExportFormat(f"Class mask, {name}", endings, files.write_class_mask, "classes")
        for name, endings in _LABEL_FILES.items()
    ),
    STL,
    ExportFormat("Result layer, with background 1", _ANY_LABEL_FILE, files.write_result, "result"),
)


def format_for(path: Path, mask: Mask | None = None) -> ExportFormat:
    """The format that a file's ending names. A label file is by default an instance mask."""
    if mask not in (None, *get_args(Mask)):
        raise InputError(f"The mask must be one of {', '.join(get_args(Mask))}, not {mask!r}.")
    fitting = [kind for kind in FORMATS if kind.ending_of(path) and kind.stem_of(path)]
    fitting.sort(key=lambda kind: kind != TRACKS)  # Its ending also ends as that of TABLE does.
    if not fitting:
        endings = ", ".join(dict.fromkeys(kind.endings[0] for kind in FORMATS))
        raise InputError(f"The ending of {path.name} names no format. Use one of {endings}.")
    if mask and not fitting[0].mask:
        raise InputError(f"{path.name} cannot hold a mask. Use an ending such as .png or .tif.")
    return next(kind for kind in fitting if mask in (None, kind.mask))
