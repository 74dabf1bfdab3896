"""The Segment dock's section on channels, stacks, regions and prompt layers."""

from collections.abc import Callable
from typing import Any, get_args

from napari.layers import Points, Shapes

from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.layers.work.regions import Region
from napari_egsis.plugin.layers.work.selection import Stack
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.parts import Choice, Fold, LayerList, group


class ImageOptions(Fold):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, selection = controller, controller.selection

        def setter(owner: Any, name: str) -> Callable[[Any], None]:
            return controller.action(lambda value: setattr(owner, name, value))

        self.channel_axis = Choice(
            "channel axis",
            "The image's axis that holds channels.",
            setter(selection, "channel_axis"),
        )
        self.channels = LayerList(
            "more channels", "Further layers to use as channels.", setter(selection, "channels")
        )
        self.stack = Choice(
            "stack",
            "Segment the volume or the plane on screen, or each on its own. One without strokes "
            "uses those of the nearest.",
            setter(selection, "stack"),
        )
        self.region = Choice(
            "region",
            "What 'New seeds' will cover. Only that is read.",
            controller.action(controller.tools.choose_region),
        )
        self.level = Choice(
            "level", "The resolution that 'New seeds' will have.", setter(controller.tools, "level")
        )
        self.points = Choice(
            "points",
            "A layer of points. A feature 'class' gives their ids.",
            setter(selection, "points"),
        )
        self.shapes = Choice(
            "shapes", "A layer of boxes or loops around the object.", setter(selection, "shapes")
        )
        widgets = (
            self.channel_axis,
            self.channels,
            self.stack,
            self.region,
            self.level,
            self.points,
            self.shapes,
        )
        super().__init__("Image options", group(*widgets, labels=True))

    def refresh(self) -> None:
        selection, tools = self._controller.selection, self._controller.tools
        shapes = level_shapes(selection.image) if selection.image else [()]
        axes = (
            {f"{axis} ({n} long)": axis for axis, n in enumerate(shapes[0])}
            if len(shapes[0]) > 2
            else {}
        )
        self.channel_axis.offer({"none": None} | axes, selection.channel_axis)
        self.channel_axis.visible = bool(axes)
        self.channels.offer_layers(selection.other_channels(), selection.channels)
        space = len(selection.whole(0).space) if selection.image else 0
        stacks = [name for name in get_args(Stack) if name != "each volume" or space > 3]
        self.stack.offer({name: name for name in stacks}, selection.stack)
        self.stack.visible = space > 2
        self.region.offer({name: name for name in get_args(Region)}, tools.region)
        levels = {f"{n}: {' × '.join(map(str, shape))}": n for n, shape in enumerate(shapes)}
        self.level.offer({"as on screen": None} | levels, tools.level)
        self.level.visible = len(shapes) > 1
        self.points.offer_layers(selection.offered(Points), selection.points)
        self.shapes.offer_layers(selection.offered(Shapes), selection.shapes)
