"""The table of kept objects."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from psygnal import Signal
from scipy import ndimage

from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.placement import geometry_on, spacing
from napari_egsis.plugin.segment.request import Source
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation


class ObjectTable:
    changed = Signal()

    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self._workspace, self._runner, self.rows = workspace, runner, pd.DataFrame()
        self._measured: Any = None

    def outdate(self) -> None:
        self._measured = None

    def follow(self, source: Source | None) -> None:
        """Measure again if need be. Without a `source`, there are no pixels to measure."""
        annotation, axes = self._workspace.present, self._workspace.axes
        if not (source and annotation and axes and annotation.objects):
            self.outdate()
            self._runner.cancel()
            self._show(pd.DataFrame())
            return
        units = annotation.image.options["units"]
        if self._measured != (
            now := (annotation.objects, annotation.object_classes, source, units)
        ):
            self._measured = now
            self._runner.submit(_measuring_job(annotation, axes, source.arrays), self._show)

    def _show(self, rows: pd.DataFrame) -> None:
        if not (rows.empty and self.rows.empty) and not rows.equals(self.rows):
            self.rows = rows
            self.changed.emit()


def _measuring_job(
    annotation: Annotation, axes: ImageAxes, arrays: tuple[Any, ...]
) -> Callable[[Progress], pd.DataFrame]:
    """A job for the worker that gives a row per object. It reads only the objects' surroundings."""
    grid, names = annotation.grid, annotation.object_classes
    present, called = axes.present(grid), annotation.image.notes.get("channel_names", [])
    size = float(np.prod(spacing(axes.layer, present)))
    unit = (geometry_on(axes.layer, grid).unit or "pixel") + "²³"[len(present.space) - 2]
    summed = ", summed over the stack" * (present.space != grid.space)
    heading = f"{'area' if len(present.space) == 2 else 'volume'}{summed} ({unit})"

    def job(_: Progress) -> pd.DataFrame:
        kept = annotation.objects.read().reshape(grid.space_shape)
        (bounds,) = ndimage.find_objects((kept > 0).astype(np.uint8))
        window = list(grid.window)
        for axis, span in zip(grid.space, bounds, strict=True):
            window[axis] = (window[axis][0] + span.start, window[axis][0] + span.stop)
        inside = kept[bounds] > 0
        channels = replace(grid, window=tuple(window)).read(arrays)[:, inside]
        labels = called if len({*called} - {""}) == len(channels) else range(1, len(channels) + 1)
        titles = [f"mean intensity {name}" for name in labels]
        titles = titles if len(channels) > 1 else ["mean intensity"]
        groups = pd.DataFrame(channels.T.astype(float), columns=titles).groupby(
            kept[bounds][inside]
        )
        sizes = groups.size()
        table = pd.DataFrame(
            {"id": sizes.index, "class": [names.get(i, "") for i in sizes.index]}, sizes.index
        )
        return table.assign(pixels=sizes, **{heading: sizes * size}).join(groups.mean())

    return job
