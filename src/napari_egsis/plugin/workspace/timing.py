"""Take an image as a time series, or no longer, when the user labels one of its axes."""

from typing import Any

from napari.components import ViewerModel

from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.project.annotation import Stack
from napari_egsis.project.calibration import STACKED, name_for


class Timing:
    """Follows each time axis, by annotation id or by the layer that waits for a region."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._known: dict[Any, tuple[int | None, Stack]] = {}
        """The time axis as last seen, and the stack that was the default for it."""
        self._spent: set[tuple[int, str]] = set()
        """The slider labels that came from a layer, and so say nothing about other layers."""
        self.chosen: set[Any] = set()
        """The keys whose stack the user has chosen."""

    def note(self, key: Any, axes: ImageAxes) -> None:
        if key not in self._known:
            self._known[key] = axes.time_axis(), axes.usual_stack

    def follow(self, key: Any, axes: ImageAxes) -> tuple[Stack, str]:
        """The stack to use now, and a message if that goes against the axis labels."""
        self.note(key, axes)
        self._take_sliders(axes.layer)
        (was, before), time, usual = self._known[key], axes.time_axis(), axes.usual_stack
        self._known[key] = time, usual
        if was == time:
            return axes.stack, ""
        if axes.stack == before and key not in self.chosen:
            return usual, ""
        if usual == "volume" or axes.stack.startswith("each"):
            return axes.stack, ""
        return axes.stack, (
            f"This image has an axis of time now, but its stack stays '{axes.stack}', as you "
            f"chose. To follow objects through it, choose '{usual}' under 'Image options'."
        )

    def _take_sliders(self, image: Any) -> None:
        """Copy a slider's new label to the image layer, which napari does not do."""
        shown = _stacked(self._viewer.dims.axis_labels)
        self._spent = shown & self._spent.union(
            *(_stacked(layer.axis_labels) for layer in self._viewer.layers)
        )
        if fresh := {axis: label for axis, label in shown - self._spent if -axis <= image.ndim}:
            own = enumerate(image.axis_labels, -image.ndim)
            image.axis_labels = tuple(fresh.get(axis, label) for axis, label in own)
            self._spent.update(fresh.items())


def _stacked(labels: tuple[str, ...]) -> set[tuple[int, str]]:
    """The labels of time and depth, each with its axis counted from the last."""
    return {one for one in enumerate(labels, -len(labels)) if name_for(one[1]) in STACKED}
