"""The choice of the objects, the image and the channels that the table measures."""

from functools import partial
from typing import Any

from magicgui.widgets import Container

from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.objects.label_layers import stacks_for
from napari_egsis.plugin.widgets.parts import Choice, Several, show_if

_OWN = "the project's"
_STACKS = {"volume": "a volume", "planes": "separate planes", "frames": "a time-lapse"}
_TOOLTIPS = {
    "labels": "Measure the objects of the project, or any Labels layer with an id for each object.",
    "image": "The intensities and the pixel size come from this image.",
    "stack": "In a volume, an object has one row. Otherwise it has a row in each plane or frame.",
    "channels": "Click on other image layers to measure their intensities too.",
}


class SourcePanel(Container[Any]):
    def __init__(self, controller: ObjectsController) -> None:
        self._controller = controller
        self.objects, self.image, self.stack = (
            Choice(label, _TOOLTIPS[name], partial(controller.choose, name))
            for name, label in (("labels", "Objects"), ("image", "Image"), ("stack", "Stack"))
        )
        self.channels = Several(
            "Channels", _TOOLTIPS["channels"], partial(controller.choose, "channels")
        )
        self.channels.native.setMinimumHeight(36)
        super().__init__(widgets=[self.objects, self.image, self.stack, self.channels])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)
        self.native.layout().addStretch(1)

    def refresh(self) -> None:
        controller, choices = self._controller, self._controller.choices
        layers = {layer.name: layer for layer in choices.offered()}
        self.objects.offer({_OWN: None} | layers, choices.labels)
        self.image.offer_layers(image_layers(controller.viewer), choices.image)
        channels = choices.offered_channels()
        self.channels.offer_layers(channels, [x for x in choices.channels if x in channels])
        measurement = controller.measurement
        stacks = stacks_for(measurement) if measurement and choices.labels else []
        self.stack.offer({_STACKS[one]: one for one in stacks}, measurement and measurement.stack)
        show_if(self.image, bool(choices.labels))
        show_if(self.stack, bool(stacks))
