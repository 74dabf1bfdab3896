"""Mark the table's rows on the canvas: a ring around the selected one, and a veil over others."""

from typing import Any

import pandas as pd
from napari.components import ViewerModel

from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.layers import canvas
from napari_egsis.plugin.layers.transforms import level_array, level_arrays, level_shapes
from napari_egsis.workflows.exports.contents import has_outline
from napari_egsis.workflows.exports.masks import box_of, hatched, mask_of
from napari_egsis.workflows.exports.measurement import Measurement


def labels_of(measurement: Measurement, layer: Any) -> Any:
    """The measured labels. No layer holds the ids of an outline that is not kept yet."""
    own = measurement.annotation
    apart = own and (measurement.regions or has_outline(own))
    return measurement.labels() if apart else level_array(layer)


class RowMarks:
    def __init__(self, viewer: ViewerModel, runner: Runner) -> None:
        self._viewer, self.runner = viewer, runner
        self._veil = canvas.Marker(viewer, "left out by the filters", ("#202020", "#b0b0b0"))
        self._ring = canvas.Marker(viewer, "selected object", ("yellow",))

    def ring(self, measurement: Measurement | None, layer: Any, row: pd.DataFrame) -> bool:
        """Draw a ring around the object of a table with one row. Return whether there is one."""
        ring = None
        if measurement and len(row) and layer in self._viewer.layers and row["pixels"].iloc[0]:
            box, plane = (
                box_of(measurement, row, level_shapes(layer)[0]),
                map(measurement.axis, "YX"),
            )
            ring = canvas.ring_of(
                labels_of(measurement, layer), row["id"].iloc[0], box, list(plane)
            )
        if ring:
            self._ring.show(layer, [ring[0]], ring[1])
        else:
            self._ring.clear()
        return bool(ring)

    def veil(self, measurement: Measurement | None, layer: Any, rows: pd.DataFrame) -> None:
        if not (measurement and len(rows)):
            self.runner.cancel()
            self._veil.clear()
            return
        shapes, coarser = level_shapes(layer), level_arrays(layer)[1:]

        def job(_: Progress) -> list[Any]:
            masks = (
                mask_of(measurement, rows, one, shapes[0])
                for one in (measurement.labels(), *coarser)
            )
            return [hatched(measurement, rows, mask) for mask in masks]

        def show(levels: list[Any]) -> None:
            if layer in self._viewer.layers and level_shapes(layer) == shapes:
                self._veil.show(layer, levels)

        self.runner.submit(job, show)

    def clear(self) -> None:
        self._veil.clear()
        self._ring.clear()
