"""Keep a work's layers over their image."""

from typing import Any

from napari.layers import Labels

from napari_egsis.plugin.layers.calibration import geometry_note
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.layers.placement import geometry_on, placement
from napari_egsis.plugin.layers.transforms import in_world_units, level_shapes, place
from napari_egsis.plugin.layers.work.selection import Selection


def aligned(selection: Selection, grid: Grid, *, keep_channels: bool = False) -> dict[str, Any]:
    """The transform for a layer of ours on `grid`."""
    placed = placement(selection.image, grid, keep_channels=keep_channels)
    return in_world_units(placed, selection.viewer)


def align(selection: Selection, layer: Any, grid: Grid) -> None:
    """Give a layer that transform, and note the calibration that it is saved with."""
    shape = level_shapes(layer)[0] if isinstance(layer, Labels) else grid.shape
    placed = aligned(selection, grid, keep_channels=shape != grid.shape)
    if len(placed["scale"]) == layer.ndim:
        place(layer, placed)
        whole = geometry_on(selection.image, grid)
        note(layer, **geometry_note(whole.with_axes(whole.axes[-layer.ndim :]), placed, shape))
