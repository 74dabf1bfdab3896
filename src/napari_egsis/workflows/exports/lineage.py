"""Write one time-lapse's tracks in the Cell Tracking Challenge's layout, or as GEFF."""

from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.lineage.ctc import write_ctc
from napari_egsis.io.lineage.tracked import Tracked
from napari_egsis.workflows.exports.files import objects_of
from napari_egsis.workflows.exports.selection import Selection


def export_ctc(path: Path, selection: Selection) -> str:
    return " ".join(write_ctc(path, _tracked(selection), selection.tick))


def export_geff(path: Path, selection: Selection) -> str:
    from napari_egsis.io.lineage.geff_writer import write_geff  # Zarr is slow to load.

    return " ".join(write_geff(path, _tracked(selection), selection.tick))


def _tracked(selection: Selection) -> Tracked:
    own = selection.measurement
    labels = objects_of(own, selection.labels).without_channels().arranged()
    if own.noun != "detection" or "T" not in labels.names:
        raise InputError(f"'{own.name}' has no tracks. Only the objects of a time-lapse do.")
    if (work := own.annotation) and work.is_region and work.searching.step.shared:
        raise InputError(
            "Only the part in view has a result. Export the whole project to get all of the image."
        )
    return Tracked(labels, own.predecessors(), selection.class_names)
