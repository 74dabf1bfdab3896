"""The Segment dock's section on channels, stacks and regions."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.panels.channels import SegmentOn
from napari_egsis.plugin.segment.regions import Region
from napari_egsis.plugin.widgets.parts import Choice, Fold, Several, button, group, row, show_if
from napari_egsis.plugin.workspace.choosing import (
    channels_on_offer,
    choose_channel_axis,
    choose_channels,
)
from napari_egsis.project.annotation import Stack


class ImageOptions(Fold):
    def __init__(self, controller: SegmentController, regroup: Callable[[], None]) -> None:
        self._controller = controller
        act, workspace, tools = controller.action, controller.workspace, controller.tools
        self.channel_axis = Choice(
            "channel axis",
            "The image's axis that holds channels.",
            act(partial(choose_channel_axis, workspace)),
        )
        self.channels = Several(
            "more channels",
            "Further layers to use as channels.",
            act(partial(choose_channels, workspace)),
        )
        self.segment_on = SegmentOn(controller)
        self.stack = Choice(
            "stack",
            "Say whether the stack is one volume, or separate planes or volumes in time. With "
            "'each', an outline is followed from one to the next.",
            act(workspace.choose_stack),
        )
        self.region = Choice(
            "region",
            "The part of the image that 'New seeds' covers. Only that part is read.",
            act(tools.choose_region),
        )
        self.level = Choice(
            "level",
            "The resolution that 'New seeds' will have.",
            act(partial(setattr, tools, "level")),
        )
        self.new_seeds = button(
            "New seeds",
            "Start on that region. On the present region, this clears the marks.",
            act(tools.new_seeds),
        )
        self.regroup = button("Group files…", "Choose which files make one image.", act(regroup))
        options = group(
            *(self.channel_axis, self.channels),
            *(self.stack, self.region, self.level),
            labels=True,
        )
        super().__init__(
            "Image options", options, self.segment_on, row(self.new_seeds, self.regroup)
        )

    def refresh(self) -> None:
        workspace, tools = self._controller.workspace, self._controller.tools
        axes, present = workspace.axes, workspace.present
        shapes = level_shapes(axes.layer) if axes else [()]
        lengths = enumerate(shapes[0] if len(shapes[0]) > 2 else ())
        offered = {f"{axis} ({n} long)": axis for axis, n in lengths}
        self.channel_axis.offer({"none": None} | offered, axes and axes.channel_axis)
        self.channel_axis.visible = bool(offered)
        others = channels_on_offer(workspace)
        chosen = map(workspace.images.layer, present.images[1:] if present else ())
        self.channels.offer_layers(others, [layer for layer in chosen if layer in others])
        self.segment_on.refresh()
        if not (present and present.image.options.get("rgb")):  # Others have it in their own panel.
            show_if(self.segment_on, False)
        space = len(axes.whole(0).space) if axes else 0
        stacks = [name for name in get_args(Stack) if name != "each volume" or space > 3]
        self.stack.offer({name: name for name in stacks}, axes and axes.stack)
        self.stack.visible = space > 2
        self.region.offer({name: name for name in get_args(Region)}, tools.region)
        levels = {f"{n}: {' × '.join(map(str, shape))}": n for n, shape in enumerate(shapes)}
        self.level.offer({"as on screen": None} | levels, tools.level)
        self.level.visible = len(shapes) > 1
        self.regroup.visible = workspace.project.folder is not None
