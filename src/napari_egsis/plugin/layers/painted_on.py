"""Which image a layer of seeds was painted on."""

from typing import Any, NamedTuple

from napari_egsis.core.grid import Grid
from napari_egsis.io.access import reading
from napari_egsis.io.painted_on import ENTRY, OtherImageError, is_image_of
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.notes import is_duplicate, notes
from napari_egsis.plugin.layers.transforms import level_arrays
from napari_egsis.project.lazy_image import LazyImage


class PaintedOn(NamedTuple):
    """A note on a layer of seeds. The image is read only when the seeds are saved."""

    image: LazyImage
    grid: Grid


def check_layer_painted_on(seeds: Any, axes: ImageAxes) -> None:
    """Refuse seeds from a file that records another image. A duplicate is the user's own."""
    if is_duplicate(seeds) or not isinstance(notes(seeds).get(ENTRY), dict):
        return
    image = axes.layer
    with reading(f"'{image.name}'", "an image"):
        same = is_image_of(notes(seeds), level_arrays(image), axes.channel_axis)
    if not same:
        raise OtherImageError(
            f"The strokes in '{seeds.name}' were painted on another image than '{image.name}'. "
            "Open their own image. To use them here all the same, duplicate their layer, and "
            "choose the copy under 'From layer'."
        )
