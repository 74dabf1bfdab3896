"""The layers and axes that the user has chosen, and the grids that follow from them."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.plugin.layers.calibration import geometry_of, learn_from_file
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.notes import companion, companions, notes, role
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import level_array, level_shapes

Stack = Literal["volume", "each volume", "present plane", "each plane"]
_NOT_INPUTS = ("result", "kept", "overlay", "errors", "comparison", "region", "trimap")


@dataclass
class Selection:
    viewer: ViewerModel
    image: Any = None
    channels: list[Any] = field(default_factory=list)
    """Further image layers that are channels of the first."""
    seeds: Any = None
    points: Any = None
    shapes: Any = None
    channel_axis: int | None = None
    stack: Stack = "volume"
    _in_frames: bool = False
    """Whether `stack` was set for a time series, and so is not to outlast it."""

    def offered(self, kind: type[Layer]) -> list[Any]:
        """The layers of a kind that can be inputs."""
        return [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, kind) and role(layer) not in _NOT_INPUTS
        ]

    def other_channels(self) -> list[Any]:
        shapes = self.image and level_shapes(self.image)
        return [
            layer
            for layer in self.offered(Image)
            if layer != self.image and level_shapes(layer) == shapes
        ]

    def follow(self, added: list[Any]) -> None:
        """Forget layers that are gone, and take up new seeds, or a first image."""
        for name in ("image", "seeds", "points", "shapes"):
            if getattr(self, name) not in self.offered(Layer):
                setattr(self, name, None)
        self.channels = [layer for layer in self.channels if layer in self.other_channels()]
        fresh = [
            layer for layer in self.offered(Labels) if layer in added and role(layer) == "seeds"
        ]
        if self.seeds is None and not fresh:
            fresh = [
                layer
                for layer in self.offered(Labels)
                if role(layer) == "seeds" or (layer in added and not role(layer))
            ]
            fresh.sort(key=lambda layer: role(layer) == "seeds")
        if fresh:
            self.choose_seeds(fresh[-1], find_image=role(fresh[-1]) == "seeds")
        if self.image is None and self.offered(Image):
            self.choose_image(self._image_under_seeds() or self.offered(Image)[-1])

    def choose_image(self, image: Any) -> None:
        """Its channels count as such, and its frames are never joined into a volume."""
        if image == self.image:
            return
        if self._in_frames:
            self.stack, self._in_frames = "volume", False
        self.image, self.channels, self.channel_axis = image, [], None
        if image is None:
            return
        learn_from_file(image)
        names = geometry_of(image).names
        named = "C" in names and (geometry_of(image)["C"].stated or "geometry" in notes(image))
        older = None if "geometry" in notes(image) else notes(image).get("channel_axis")
        self.channel_axis = names.index("C") if named else older
        if self._time_axis() is not None:
            self.stack = "each volume" if len(self.whole(0).space) > 3 else "each plane"
            self._in_frames = True

    def choose_seeds(self, seeds: Any, find_image: bool = True) -> None:
        """Seeds that have been worked on bring back their image, prompts and options."""
        self.seeds, layers = seeds, self.viewer.layers
        self.points, self.shapes = (companion(layers, seeds, name) for name in ("points", "shapes"))
        if find_image and (image := self._image_under_seeds()):
            self.choose_image(image)
        self.channels = companions(layers, seeds, "channel") or self.channels
        self.channel_axis = notes(seeds).get("channel_axis", self.channel_axis)
        self.stack = notes(seeds).get("stack", self.stack)

    def arrays(self, level: int) -> tuple[Any, ...]:
        return tuple(level_array(layer, level) for layer in (self.image, *self.channels))

    def whole(self, level: int) -> Grid:
        if self.image is None:
            raise InputError("Open an image to begin.")
        shape = level_shapes(self.image)[level]
        axis = self.channel_axis if len(shape) > max(2, self.channel_axis or 0) else None
        space = [a for a in range(len(shape)) if a != axis]
        single = [a for a in space if level_shapes(self.image)[0][a] == 1][: len(space) - 2]
        samples = notes(self.image).get("samples", 3)
        return Grid(level, tuple((0, n) for n in shape), axis, frozenset(single), samples)

    def grid(self) -> Grid:
        """What the seeds cover: the region that they were made for, or a whole level."""
        grid, region = self.whole(0), notes(self.seeds).get("region")
        if self.seeds is None:
            return grid
        shapes, own = level_shapes(self.image), level_shapes(self.seeds)[0]
        if region and region["of"] == list(grid.space_shape) and region["level"] < len(shapes):
            grid, spans = self.whole(region["level"]), iter(region["window"])
            window = (next(spans) if a in grid.space else s for a, s in enumerate(grid.window))
            grid = replace(grid, window=tuple((start, stop) for start, stop in window))
        elif fitting := [n for n in range(len(shapes)) if own in (self.whole(n).shape, shapes[n])]:
            grid = self.whole(fitting[0])
        if own != tuple(stop - start for start, stop in grid.window):
            check_same_shape(
                f"the seeds '{self.seeds.name}'", own, f"the image '{self.image.name}'", grid.shape
            )
        return grid

    def strokes(self, grid: Grid, part: Grid) -> Array:
        """A copy of the seeds in a part of their grid. Strokes on any channel count."""
        check_size("The region to segment", int(np.prod(part.shape)))
        data, index = level_array(self.seeds), list(grid.index(part))
        if tuple(data.shape) == grid.shape or grid.channel_axis is None:
            return np.array(data[tuple(index)])
        index[grid.channel_axis : grid.channel_axis + (grid.channel_axis > 0)] = [slice(None)]
        return np.asarray(data[tuple(index)]).max(axis=grid.channel_axis).reshape(part.shape)

    def plane_axes(self, grid: Grid) -> list[int]:
        """The two spatial axes on screen, or else the last two. Time is none of them."""
        dims = self.viewer.dims
        shown = [a - (dims.ndim - len(grid.window)) for a in dims.order[-2:]]
        time = self._time_axis() if len(grid.space) > 2 else None
        space = [a for a in grid.space if a != time]
        return sorted(shown) if set(shown) <= set(space) else space[-2:]

    def present(self, grid: Grid) -> Grid:
        """The plane or volume that the sliders are on."""
        time = self._time_axis() if len(grid.space) > 3 else None
        volume = [a for a in grid.space if a != time][-3:]
        free = volume if self.stack.endswith("volume") else self.plane_axes(grid)
        point = to_level(self.image, grid, self.viewer.dims.point, self.viewer.dims.units)
        index = np.nan_to_num(point).round()
        return grid.at(
            {
                a: int(np.clip(index[a], grid.window[a][0], grid.window[a][1] - 1))
                for a in grid.space
                if a not in free
            }
        )

    def parts(self, grid: Grid) -> list[Grid]:
        """What is segmented, each on its own."""
        present = self.present(grid)
        if not self.stack.startswith("each"):
            return [present]
        held = sorted(present.fixed)
        return [
            grid.at(dict(zip(held, index, strict=True)))
            for index in product(*(range(*grid.window[a]) for a in held))
        ]

    def beyond_seeds(self, grid: Grid) -> list[str]:
        """What the result depends on that a file of the seeds does not hold."""
        used = {
            "points": self.points and len(self.points.data),
            "boxes or lassos": self.shapes and len(self.shapes.data),
            "further channels": self.channels,
            "planes along other axes": self.stack.endswith("plane")
            and self.plane_axes(grid) != grid.space[-2:],
        }
        return [name for name, present in used.items() if present]

    def _time_axis(self) -> int | None:
        if self.image is None:
            return None
        geometry = geometry_of(self.image)
        axis = geometry.names.find("T")
        return (
            axis
            if axis >= 0 and geometry["T"].stated and level_shapes(self.image)[0][axis] > 1
            else None
        )

    def _image_under_seeds(self) -> Any:
        """Their own image if it is known, else the nearest one below that they could belong to."""
        if self.seeds is None:
            return None
        layers, known = self.viewer.layers, notes(self.seeds)
        shape = tuple(known["region"]["of"]) if known.get("region") else level_shapes(self.seeds)[0]
        images = [
            layer
            for layer in self.offered(Image)
            if any(shape[-2:] == s[-2:] for s in level_shapes(layer))
        ]
        below = [layer for layer in images if layers.index(layer) < layers.index(self.seeds)]
        used = [
            layer for layer in self.offered(Image) if str(layer.unique_id) == known.get("image")
        ]
        return next(
            iter(used + companions(layers, self.seeds, "image") + below[::-1] + images), None
        )
