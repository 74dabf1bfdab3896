"""Open images with their calibration, labels, trimaps and saved work."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_info

from napari_egsis.errors import InputError
from napari_egsis.io.datasets import (
    is_instances_folder,
    is_seeds_folder,
    is_truth_folder,
    locate_case,
)
from napari_egsis.io.formats.endings import (
    DICOM_INDEX,
    PICTURES,
    TIFF,
    ZARR_FILES,
    ending_of,
    is_dicom,
    stem_of,
    stored_files,
)
from napari_egsis.io.labels import open_image, open_labels
from napari_egsis.io.source.image import Drawn, Source
from napari_egsis.io.source.matching import with_axes_from_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.source.palettes import is_grey
from napari_egsis.io.trimaps import (
    could_be_truth,
    is_trimap,
    open_truth,
    resembles_trimap,
    seeds_from_trimap,
)
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.contributions.cases import as_true_objects, case_layers
from napari_egsis.plugin.layers.layer_data import (
    as_opened,
    image_data,
    labels_data,
    located,
    trimap_data,
)
from napari_egsis.plugin.layers.notes import LayerData, notes
from napari_egsis.plugin.layers.views.opened import project_data
from napari_egsis.project.images import Origin

Paths = str | list[str]
_NOTHING: Any = (None,)
"""How a reader tells napari that it has succeeded, and adds no layer."""


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    known = all(ending_of(p) or p.suffix.lower() == SUFFIX for p in _listed(path))
    return _read if known else None


def read_case(path: Path, series: str | None = None, masks: Drawn | None = None) -> list[LayerData]:
    """The layers of the file's whole case, or of the file alone if it is in no data set."""
    if path.suffix.lower() == SUFFIX:
        return project_data(path)
    path = path.parent if path.name in (*ZARR_FILES, DICOM_INDEX) else path
    case = locate_case(path)
    if case and case.problem:
        raise InputError(case.problem)
    if case:
        return case_layers(case, Overrides(series=series, masks=masks))
    first, *rest = _read_alone(path, series)
    return as_opened([first]) + rest if first[2] == "image" else [first, *rest]


def _listed(path: Paths) -> list[Path]:
    return [Path(p) for p in (path if isinstance(path, list) else [path])]


def _read(path: Paths) -> list[LayerData]:
    if any(p.suffix.lower() == SUFFIX for p in _listed(path)):
        show_info("To see all of a project, and to save it, use Plugins > EGSIS > Segment.")
    layers = [
        layer
        for p in _new_series(_listed(path))
        for layer in (
            read_case(p)
            if p.suffix.lower() == SUFFIX or is_seeds_folder(p.absolute().parent)
            else _read_alone(p, None)
        )
    ]
    return layers or [_NOTHING]


def _new_series(paths: list[Path]) -> Iterator[Path]:
    """Skip files of a DICOM series that is open already, since each file opens the whole series."""
    viewer = napari.current_viewer()
    files = (notes(layer).get("file") for layer in (viewer.layers if viewer else ()))
    opened = {Path(file[0]) for file in files if file}
    for path in paths:
        if not is_dicom(path) or opened.isdisjoint(stored_files(path.absolute())[1:]):
            opened.add(path.absolute())
            yield path


def _read_alone(path: Path, series: str | None) -> list[LayerData]:
    name = stem_of(path)
    if is_truth_folder(path.absolute().parent):
        return [labels_data(open_truth(path, series), f"{name} truth", "truth")]
    if is_instances_folder(path.absolute().parent):
        objects = open_labels(path, series, indices=True)
        return [as_true_objects(labels_data(objects, f"{name} instances", "truth"))]
    source = open_image(path, series)
    if source.path and source.path != path:  # A field of a plate, or a DICOM series.
        name = f"{name} {source.path.relative_to(path).as_posix()}"
    for assumption in source.assumptions:
        show_info(assumption)
    if source.is_labels:
        return [labels_data(source, name)]
    if ending_of(path) in (*PICTURES, *TIFF) and (layer := _as_trimap(source, path, series)):
        return [layer]
    return [
        image_data(with_axes_from_labels(source, None), name, Origin(path, series)),
        *_labels_within(source),
    ]


def _as_trimap(source: Source, path: Path, series: str | None) -> LayerData | None:
    pixels = source.levels[0]
    if not (source.in_memory and is_trimap(pixels) and (not source.rgb or is_grey(pixels))):
        return None
    stored, name = open_labels(path, series).arranged(), stem_of(path)
    levels = stored.read()
    if could_be_truth(levels):
        show_info(
            "This file could be a trimap or ground truth, so it was opened as plain labels. "
            "To make seeds of it, use 'From trimap' in the Segment dock."
        )
        return labels_data(stored, name, "truth")
    if resembles_trimap(levels) and levels.min() < levels.max():
        return located(trimap_data(seeds_from_trimap(levels), f"{name} seeds"), stored)
    return None


def _labels_within(image: Source) -> list[LayerData]:
    """The label images that are stored inside an OME-Zarr image."""
    if not (image.path and image.path.is_dir()):
        return []
    from napari_egsis.io.formats.zarr_reader import label_images

    return [labels_data(open_image(path), path.name) for path in label_images(image.path)]
