"""Show and change the pixel size of the image on screen."""

import re
from dataclasses import dataclass
from typing import Any, Self

from napari.layers import Image, Labels

from napari_egsis.errors import InputError
from napari_egsis.io.source.pixel_size import PixelSize, Step
from napari_egsis.io.source.units import convert
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.transforms import level_shapes, scale_like, transform_of
from napari_egsis.plugin.layers.views.viewpoint import look_at
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.edits.pixel_size import follow_folder, set_pixel_size
from napari_egsis.project.sizing import PLACING


@dataclass(frozen=True)
class SizeForm:
    """The pixel size as texts. None stands for an axis that the image does not have."""

    size: str = ""
    unit: str = "micrometer"
    slice_distance: str | None = None
    frame_interval: str | None = None
    time_unit: str = "second"

    @classmethod
    def of(cls, axes: ImageAxes) -> Self:
        geometry = geometry_of(axes.layer, axes.channel_axis)
        known, names = PixelSize.of(geometry), [geometry.names[a] for a in axes.whole(0).space]
        unit, time_unit = known.x[1] if known.x else cls.unit, (known.t or (0, cls.time_unit))[1]
        sides = dict.fromkeys(_text(step, unit) for step in (known.y or known.x, known.x))
        return cls(
            " × ".join(filter(None, sides)),
            unit,
            _text(known.z, unit) if "Z" in names else None,
            _text(known.t, time_unit) if "T" in names else None,
            time_unit,
        )

    def changes(self, shown: Self) -> PixelSize:
        """What the user typed over the `shown` form."""

        def typed(name: str, unit: str) -> str:
            text = getattr(self, name) or ""
            same = (text, getattr(self, unit)) == (getattr(shown, name), getattr(shown, unit))
            return "" if same else text.strip()

        size, depth = typed("size", "unit"), typed("slice_distance", "unit")
        interval = typed("frame_interval", "time_unit")
        if depth and not self.size.strip():
            raise InputError("Type the pixel size too. The slice distance alone gives no volumes.")
        sides = [number(side, "pixel size") for side in re.split("[x×]", size, maxsplit=1) if size]
        return PixelSize.checked(
            (sides[0], sides[-1]) if sides else None,
            self.unit,
            slice_distance=number(depth, "slice distance") if depth else None,
            frame_interval=number(interval, "frame interval") if interval else None,
            time_unit=self.time_unit,
        )


def number(text: str, what: str) -> float:
    """Read a number above zero, with a decimal point or a decimal comma."""
    text = text.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d00", text):
        raise InputError(
            f"'{text}' can mean {text.replace(',', '')} or {float(text.replace(',', '.')):g}. Type "
            "the one that you mean."
        )
    plain = re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text)
    if not (plain and (value := float(text.replace(",", ".")))):
        raise InputError(f"The {what} must be a number above 0, such as 0.65, not '{text}'.")
    return value


def in_folder(workspace: Workspace) -> bool:
    """Whether the image on screen is one of the project's folder."""
    axes, folder = workspace.axes, workspace.project.folder
    image = axes and workspace.images.known(axes.layer)
    return bool(folder and image and folder.holds(image))


def is_shared(workspace: Workspace) -> bool:
    """Whether the image on screen has its pixel size from the folder."""
    folder = workspace.project.folder
    return bool(folder and folder.pixel_size and in_folder(workspace))


def enter_size(workspace: Workspace, form: SizeForm, *, shared: bool) -> None:
    """Use what was typed. Emptying the pixel size goes back to what the files say."""
    shown = SizeForm.of(_axes(workspace))
    if shown.size and not form.size.strip():
        _change(workspace, None, shared=shared)
    elif size := form.changes(shown):
        give_size(workspace, size, shared=shared)
    elif form != shown or not (form.size or form.frame_interval):
        raise InputError("Type a number first, or press 'Scale bar' to measure the pixel size.")


def give_size(workspace: Workspace, size: PixelSize, *, shared: bool) -> None:
    """Give a size to the image on screen or, with the rest of its size, to its whole folder."""
    if shared and not is_shared(workspace):
        size = size_of(_axes(workspace)) | size
    _change(workspace, size, shared=shared)


def share_size(workspace: Workspace, wanted: bool) -> None:
    """Give the present size to the whole folder, or let each image have its own again."""
    if not wanted:
        _change(workspace, None, shared=True)
    elif size := size_of(_axes(workspace)):
        _change(workspace, size, shared=True)


def size_of(axes: ImageAxes) -> PixelSize:
    return PixelSize.of(geometry_of(axes.layer, axes.channel_axis))


def _change(workspace: Workspace, size: PixelSize | None, *, shared: bool) -> None:
    """Leave the work and come back to it, so that all its layers are made in the new size."""
    workspace.sync(everything=True)
    layer, project = _axes(workspace).layer, workspace.project
    image, present, beside = workspace.images.image(layer), project.present, _beside(workspace)
    if present:
        project.hold(present)
        workspace.show(None)
    try:
        set_pixel_size(project, size, None if shared else image)
        follow_folder(project, image)  # An image that waits for a region has no annotation yet.
        workspace.images.push()
        for other in beside:
            scale_like(other, image.options)
    finally:
        workspace.show(present)
    if not present:
        look_at(workspace.viewer, layer)


def _beside(workspace: Workspace) -> list[Any]:
    """The user's visible labels and channels that lie exactly on the image."""
    image, found = _axes(workspace).layer, []
    for layer in workspace.viewer.layers:
        adds = isinstance(layer, Image) and layer.blending == "additive"
        is_users = role(layer) in (None, "labels", "objects") and not workspace.images.known(layer)
        if (adds or isinstance(layer, Labels)) and layer.visible and is_users:
            own, its, last = transform_of(layer), transform_of(image), slice(-layer.ndim, None)
            fits = level_shapes(layer)[0] == level_shapes(image)[0][last]
            if fits and all(own[name] == its[name][last] for name in PLACING):
                found.append(layer)
    return found


def _axes(workspace: Workspace) -> ImageAxes:
    if not (axes := workspace.axes):
        raise InputError("Open an image to begin.")
    return axes


def _text(step: Step | None, unit: str) -> str:
    return f"{convert(*step, unit):.6g}" if step else ""
