"""Which image a layer of seeds was painted on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.painted_on import ENTRY, OtherImageError, image_entry, is_image_of
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.notes import is_duplicate, notes
from napari_egsis.plugin.layers.transforms import level_array, level_shapes
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.storage.references import load


@dataclass(frozen=True)
class PaintedOn:
    """A note on a layer of seeds. The images are read only when the seeds are saved."""

    images: tuple[ProjectImage, ...]
    grid: Grid

    def __deepcopy__(self, _memo: Any) -> Self:
        """A duplicate of the layer needs no copy of the images."""
        return self

    def entry(self, seeds: Array, corner: tuple[int, ...] | None = None) -> dict[str, Any]:
        """For the record of seeds that start at `corner`, or at the grid's own.

        It is empty if an image's file is missing, or only parts of it were stored.
        """
        grid, shapes, arrays = self.grid, self.images[0].shapes, []
        for pixels in (image.pixels for image in self.images):
            if pixels.levels is None:
                with suppress(InputError):
                    load(pixels)
            if pixels.levels is None or pixels.partial:
                return {}
            arrays.append(pixels.levels[0])
        stroke = np.add(np.unravel_index(np.argmax(seeds), seeds.shape), corner or grid.corner)
        at = [
            int(stroke[grid.axes.index(a)]) * shapes[0][a] // shapes[grid.level][a]
            for a in grid.space[-2:]
        ]
        with reading(f"'{self.images[0].name}'", "an image"):
            return image_entry(arrays, at)


def check_layer_painted_on(seeds: Any, axes: ImageAxes) -> None:
    """Refuse seeds from a file that records another image. A duplicate is the user's own."""
    if is_duplicate(seeds) or not isinstance(notes(seeds).get(ENTRY), dict):
        return
    image = axes.layer
    levels = [level_array(image, level) for level in range(len(level_shapes(image)))]
    with reading(f"'{image.name}'", "an image"):
        same = is_image_of(notes(seeds), levels, axes.channel_axis)
    if not same:
        raise OtherImageError(
            f"The strokes in '{seeds.name}' were painted on another image than '{image.name}'. "
            "Open their own image. To use them here all the same, duplicate their layer, and "
            "choose the copy under 'From layer'."
        )
