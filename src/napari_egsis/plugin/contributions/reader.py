"""Open trimaps and saved work. Any other BMP opens as the image that it is."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_info

from napari_egsis.errors import InputError
from napari_egsis.io.datasets import is_seeds_folder, is_truth_folder, locate_case
from napari_egsis.io.pictures import is_grey, read_image, read_labels
from napari_egsis.io.trimaps import (
    could_be_truth,
    is_trimap,
    read_truth,
    resembles_trimap,
    seeds_from_trimap,
)
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.layers.layer_data import case_data, image_data, trimap_data, truth_data
from napari_egsis.plugin.layers.notes import LayerData
from napari_egsis.plugin.layers.work.saving import work_data

Paths = str | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    return _read if all(p.suffix.lower() in (".bmp", SUFFIX) for p in _listed(path)) else None


def read_case(path: Path) -> list[LayerData]:
    """The case that the file belongs to; outside a data set, the file alone."""
    if path.suffix.lower() == SUFFIX:
        return work_data(path)
    case = locate_case(path)
    if case and case.problem:
        raise InputError(case.problem)
    return case_data(case) if case else _read_alone(path)


def _listed(path: Paths) -> list[Path]:
    return [Path(p) for p in (path if isinstance(path, list) else [path])]


def _read(path: Paths) -> list[LayerData]:
    return [
        layer
        for p in _listed(path)
        for layer in (
            read_case(p)
            if p.suffix.lower() == SUFFIX or is_seeds_folder(p.absolute().parent)
            else _read_alone(p)
        )
    ]


def _read_alone(path: Path) -> list[LayerData]:
    if is_truth_folder(path.absolute().parent):
        return [truth_data(read_truth(path), f"{path.stem} truth")]
    stored = read_image(path)
    levels = stored.pixels
    if is_trimap(levels) and (stored.channel_axis is None or is_grey(levels)):
        levels = read_labels(path)
        if could_be_truth(levels):
            show_info(
                "This file could be a trimap or ground truth, so it was opened as plain labels. "
                "To make seeds of it, press 'From trimap' in the Segment dock."
            )
            return [truth_data(levels, path.stem)]
        if resembles_trimap(levels) and levels.min() < levels.max():
            return [trimap_data(seeds_from_trimap(levels), f"{path.stem} seeds")]
    return [image_data(stored, path.stem)]
