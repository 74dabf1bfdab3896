"""The table of kept objects."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.placement import geometry_on, spacing
from napari_egsis.project.annotation import Annotation


def measuring_job(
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
