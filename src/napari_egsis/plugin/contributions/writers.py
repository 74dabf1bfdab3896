"""Save a Labels layer as class ids, as a mask, or as a trimap.

napari may send any Labels layer with such an ending here, whoever made it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_warning

from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import write_labels
from napari_egsis.io.painted_on import ENTRY
from napari_egsis.io.source.image import Source
from napari_egsis.io.trimaps import trimap_from_seeds
from napari_egsis.plugin.layers.notes import KEY
from napari_egsis.plugin.layers.painted_on import PaintedOn
from napari_egsis.project.calibration import geometry_from
from napari_egsis.workflows.exports.files import widened

_RECORDED = (
    "role",
    "settings",
    "stack",
    "box",
    "channel_axis",
    "region",
    "unsaved",
    "object_classes",
)
"""The notes that are saved, so that the command reads the file as the dock reads the layer."""


def write_ids(path: str, data: Any, meta: dict[str, Any]) -> list[str]:

    notes = _notes(meta)
    record = {name: value for name, value in notes.items() if name in _RECORDED}
    record |= {name: notes[name] for name in ("weights", "partial") if notes.get(name)}

    return _save(path, data, meta, partial(widened, Path(path)), record)


def write_mask(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """Save a mask with 255 on objects and 0 elsewhere."""
    notes = _notes(meta)
    return _save(path, data, meta, lambda ids: (ids > _background(ids, notes)) * np.uint8(255), {})


def write_trimap(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _save(path, data, meta, lambda seeds: trimap_from_seeds(np.asarray(seeds)), {})


def _save(
    path: str, data: Any, meta: dict[str, Any], change: Callable[[Any], Any], record: dict[str, Any]
) -> list[str]:
    labels = Source.of(data[0] if meta.get("multiscale") else data)
    try:
        geometry = geometry_from(meta, _notes(meta), labels.shape)
        record = record | _image_entry(labels, meta)
        write_labels(path, replace(labels.mapped(change), geometry=geometry, record=record))
    except ValueError as error:  # napari would swallow it, and say that it found no writer.
        raise OSError(str(error)) from error
    if _notes(meta).get("partial"):
        show_warning(f"'{Path(path).name}' holds an unfinished result. Save it again later.")
    elif (caveats := _notes(meta).get("caveats")) and (said := caveats()):
        show_warning(f"'{Path(path).name}' was saved, but: {said}")
    return [path]


def _image_entry(labels: Source, meta: dict[str, Any]) -> dict[str, Any]:
    """The record's entry for the image that seeds were painted on, even outside a project."""
    noted = _notes(meta).get(ENTRY)
    if isinstance(noted, PaintedOn):
        image, grid = noted
        return (
            image.painted_on(grid, labels.read(), grid.corner) if labels.shape == grid.shape else {}
        )
    return {ENTRY: noted} if noted else {}


def _notes(meta: dict[str, Any]) -> dict[str, Any]:
    return meta.get("metadata", {}).get(KEY, {})


def _background(labels: Any, notes: dict[str, Any]) -> int:
    """The highest label that is no object, from the layer's role or else from its pixels."""
    if notes.get("role") in ("result", "seeds"):
        return BACKGROUND
    if notes.get("role") == "kept" or notes.get("background") == 0 or labels.dtype == bool:
        return 0
    zeros, ones = (int((labels == label).sum()) for label in (0, BACKGROUND))
    if not zeros:
        return BACKGROUND
    sides = (labels[..., 0], labels[..., -1], labels[..., 0, :], labels[..., -1, :])
    rim_zeros, rim_ones = (sum(int((s == label).sum()) for s in sides) for label in (0, BACKGROUND))
    if labels.max() <= BACKGROUND or zeros > 2 * ones or rim_zeros > 3 * rim_ones:
        return 0
    if zeros < ones / 10 and rim_zeros < rim_ones / 3:
        return BACKGROUND
    raise InputError(
        "This layer's background may be 0 or 1, so its mask is not clear. If it is 1, fill the 0 "
        "with 1; if it is 0, save the class ids instead."
    )
