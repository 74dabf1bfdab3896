"""How an image layer's axes are read, and the grids that follow from that and the sliders."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from napari_egsis.core.grid import Grid
from napari_egsis.errors import check_same_shape
from napari_egsis.plugin.layers.calibration import geometry_of, learn_from_file
from napari_egsis.plugin.layers.notes import notes, role
from napari_egsis.plugin.layers.orientation import check_lined_up
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.project.annotation import Stack
from napari_egsis.workflows.workflow import usual_channel_axis, usual_stack

_NOT_INPUTS = ("overlay", "comparison")


def image_layers(viewer: ViewerModel) -> list[Any]:
    """The image layers that can be segmented, from the bottom up."""
    return [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image) and role(layer) not in _NOT_INPUTS
    ]


@dataclass(frozen=True)
class ImageAxes:
    viewer: ViewerModel
    layer: Any
    channel_axis: int | None = None
    stack: Stack = "volume"
    solved: list[int] | None = None
    """The axes that the result was made in. Rolling the view does not change its planes."""

    @classmethod
    def usual(cls, viewer: ViewerModel, layer: Any) -> Self:
        """A layer's default axes: channels are channels, and frames are never a volume."""
        learn_from_file(layer)
        axes = cls(viewer, layer, usual_channel_axis(geometry_of(layer), notes(layer)))
        return replace(axes, stack=axes.usual_stack)

    @property
    def usual_stack(self) -> Stack:
        return usual_stack(geometry_of(self.layer), self.whole(0))

    def whole(self, level: int) -> Grid:
        samples = notes(self.layer).get("samples", 3)
        return Grid.whole(level_shapes(self.layer), level, self.channel_axis, samples)

    def under(self, labels: Any) -> Grid:
        """What a layer of labels covers: the region that it was made for, or a whole level."""
        check_lined_up(labels, self.layer)
        grid, region = self.whole(0), notes(labels).get("region")
        shapes, own = level_shapes(self.layer), level_shapes(labels)[0]
        if region and region["of"] == list(grid.space_shape) and region["level"] < len(shapes):
            grid, spans = self.whole(region["level"]), iter(region["window"])
            window = (next(spans) if a in grid.space else s for a, s in enumerate(grid.window))
            grid = replace(grid, window=tuple((start, stop) for start, stop in window))
        elif fitting := [n for n in range(len(shapes)) if own in (self.whole(n).shape, shapes[n])]:
            grid = self.whole(fitting[0])
        if own != tuple(stop - start for start, stop in grid.window):
            check_same_shape(f"'{labels.name}'", own, f"the image '{self.layer.name}'", grid.shape)
        return grid

    def plane(self, grid: Grid) -> list[int]:
        """The two spatial axes on screen, or else the last two. Neither is the time axis."""
        dims = self.viewer.dims
        shown = [a - (dims.ndim - len(grid.window)) for a in dims.order[-2:]]
        time = self.time_axis() if len(grid.space) > 2 else None
        space = [a for a in grid.space if a != time]
        return sorted(shown) if set(shown) <= set(space) else space[-2:]

    def free(self, grid: Grid) -> list[int]:
        """The axes that are segmented together."""
        if len(grid.space) == 2:
            return grid.space
        if self.stack.endswith("plane"):
            return self.solved if self.solved and len(self.solved) == 2 else self.plane(grid)
        time = self.time_axis() if len(grid.space) > 3 else None
        return [a for a in grid.space if a != time][-3:]

    def sliders(self, grid: Grid) -> list[int]:
        """The index that the viewer is on, along each axis."""
        point = to_level(self.layer, grid, self.viewer.dims.point, self.viewer.dims.units)
        starts, stops = np.array(grid.window).T
        return np.clip(np.nan_to_num(point).round(), starts, stops - 1).astype(int).tolist()

    def present(self, grid: Grid) -> Grid:
        """The plane or volume that the sliders are on."""
        held = set(grid.space) - set(self.free(grid))
        return (
            grid.at({a: at for a, at in enumerate(self.sliders(grid)) if a in held})
            if held
            else grid
        )

    def time_axis(self) -> int | None:
        geometry = geometry_of(self.layer)
        axis = geometry.names.find("T")
        timed = axis >= 0 and geometry["T"].stated and level_shapes(self.layer)[0][axis] > 1
        return axis if timed else None
