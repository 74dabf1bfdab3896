"""The layer that holds a work's result."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_egsis.engine.compiled import Array
from napari_egsis.plugin.layers.classes import classes_of, colormap
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.layer_data import RESULT_OPACITY
from napari_egsis.plugin.layers.notes import companions, note, noted, notes
from napari_egsis.plugin.layers.placement import add_quietly
from napari_egsis.plugin.layers.work.alignment import align
from napari_egsis.plugin.layers.work.edits import EditTracker, edit_tracker_of
from napari_egsis.plugin.layers.work.selection import Selection
from napari_egsis.settings import Settings


def result_of(selection: Selection, grid: Grid) -> Any:
    results = companions(selection.viewer.layers, selection.seeds, "result")
    return next(
        (layer for layer in results if edit_tracker_of(layer) and layer.data.shape == grid.shape),
        None,
    )


def write_result(
    selection: Selection, grid: Grid, parts: Mapping[Grid, Array | None], settings: Settings
) -> int:
    """Parts without labels are emptied. Return how many pixels stay as the user edited them."""
    layer = result_of(selection, grid)
    highest = max((int(labels.max()) for labels in parts.values() if labels is not None), default=0)
    if layer is None and not highest:
        return 0
    if new := layer is None:
        data = np.zeros(grid.shape, np.min_scalar_type(highest))
        layer = Labels(
            data,
            name=f"{selection.image.name} result",
            opacity=RESULT_OPACITY,
            colormap=colormap(classes_of(selection.seeds), background=False),
            metadata=noted("result", work=notes(selection.seeds)["work"])
            | EditTracker(data).as_metadata(),
        )
    make_room(layer, highest)
    tracker, kept = edit_tracker_of(layer), 0
    assert tracker
    for part, labels in parts.items():
        tracker.write(layer.data, grid.index(part), 0 if labels is None else labels)
        kept += int(np.count_nonzero(tracker.edited(layer.data, grid.index(part))))
    note(layer, settings=asdict(settings), stack=selection.stack)
    layer.refresh(extent=False)
    if new:
        align(selection, layer, grid)
        add_quietly(selection.viewer, layer, below=selection.seeds)
    return kept


def make_room(layer: Any, label: int) -> None:
    """Widen a Labels layer's type, in which a larger label would wrap silently."""
    if layer.data.dtype == bool or label > np.iinfo(layer.data.dtype).max:
        layer.data = np.asarray(layer.data).astype(np.min_scalar_type(max(label, 256)))
