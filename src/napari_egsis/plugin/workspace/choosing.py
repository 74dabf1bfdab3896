"""Go from one image to another, and decide what of it the work covers."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.core.grid import Grid
from napari_egsis.engine.image.layout import MAX_PIXELS, check_size
from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.calibration import check_one_image
from napari_egsis.plugin.layers.transforms import level_array, level_shapes
from napari_egsis.plugin.layers.views.images import uncover
from napari_egsis.plugin.workspace.folders import show_input
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import ProjectImage
from napari_egsis.workflows.exports.names import unique_name
from napari_egsis.workflows.workflow import axes_like, image_list, lead_of

_LAZY_PIXELS = 2**24
"""A lazy image with more pixels than this is read only once the user has chosen a region."""


class NewImages:
    """Go to an image layer that the user adds, where that is plainly what they want."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._seen: list[Any] = []

    def take(self) -> None:
        workspace, images = self._workspace, image_layers(self._workspace.viewer)
        new = [x for x in images if x not in self._seen and not workspace.images.known(x)]
        self._seen, present = images, workspace.present
        shown = present and workspace.images.layer(present.image)
        if shown or workspace.chosen:  # Additive layers are channels.
            new = [layer for layer in new if layer.blending != "additive"]
        if present and not present.is_blank and (shown or len(new) > 1):
            # A layer without a file was probably computed from the present image.
            new = [layer for layer in new if layer.source.path]
        if new:
            with workspace.explaining():
                go_to(workspace, max(new, key=lambda layer: (layer.visible, images.index(layer))))


def on_offer(workspace: Workspace) -> dict[str, Any]:
    """The entries of the image list by name: the project's, and image layers that it lacks.

    An entry is an annotation's id, the `Input` of a folder's image without one, or a layer.
    """
    project, layers = workspace.project, image_layers(workspace.viewer)
    inputs = (
        project.folder and (project.folder.inputs, project.folder.pixel_size),
        workspace.choices.set_name,
        [
            (a.id, a.set_name, a.place, a.images, a.image.name, a.image.pixels.file)
            for a in project.annotations
        ],
        [(layer.unique_id, layer.name, workspace.images.known(layer)) for layer in layers],
    )
    if workspace.offered[0] != inputs:  # The docks ask many times for each action.
        workspace.offered = inputs, _on_offer(workspace)
    return workspace.offered[1]


def _on_offer(workspace: Workspace) -> dict[str, Any]:
    project = workspace.project.snapshot()
    listed = image_list(project, workspace.choices.set_name).items()
    offered = {name: one.id if isinstance(one, Annotation) else one for name, one in listed}
    used = {workspace.images.layer(image) for a in project.annotations for image in a.images}
    counts = Counter(map(str.casefold, offered))
    layers = (x for x in image_layers(workspace.viewer) if x not in used)
    return offered | {unique_name(layer.name, counts): layer for layer in layers}


def go_to(workspace: Workspace, entry: Any) -> None:
    """Show an entry of `on_offer`, in the object set that the user is working on."""
    if isinstance(entry, Input):
        show_input(workspace, entry)
        return
    image = None if isinstance(entry, str) else workspace.images.known(entry)
    for annotation in workspace.project.annotations:
        if annotation.id == entry or annotation.image is image:
            name = workspace.choices.set_name
            beside = workspace.project.snapshot().beside(annotation, name)
            workspace.show(annotation if annotation.set_name == name else beside or annotation)
            if workspace.choices.set_name != name:
                workspace.choose_set(name)
            return
    if blank := begin(workspace, ImageAxes.usual(workspace.viewer, entry)):
        workspace.add(blank, passing=True)


def go_to_first(workspace: Workspace, entries: Iterable[Any]) -> None:
    """Show the first entry that can be read, and raise an error that names those before it."""
    errors = []
    for entry in entries:
        try:
            go_to(workspace, entry)
            break
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))


def takes_whole(axes: ImageAxes) -> bool:
    limit = MAX_PIXELS if isinstance(level_array(axes.layer), np.ndarray) else _LAZY_PIXELS
    return math.prod(axes.whole(0).shape) <= limit


def like_training_images(workspace: Workspace, axes: ImageAxes) -> ImageAxes:
    """A shared model takes a new image with the axes of the first painted one."""
    choices, shape = workspace.choices, level_shapes(axes.layer)[0]
    lead = lead_of(workspace.project.snapshot(), choices.set_name) if choices.step.shared else None
    channel_axis, stack = axes_like(lead, shape, axes.channel_axis, axes.stack)
    return replace(axes, channel_axis=channel_axis, stack=stack)


def begin(workspace: Workspace, axes: ImageAxes) -> Annotation | None:
    """An empty annotation of the whole image. None if the user must first choose a region."""
    check_one_image(axes.layer)
    axes = like_training_images(workspace, axes)
    if takes_whole(axes):
        return workspace.blank(axes, axes.whole(0))
    workspace.chosen = axes
    workspace.show(None)
    uncover(workspace.viewer, [axes.layer])
    return None


def new_seeds(workspace: Workspace, axes: ImageAxes, grid: Grid) -> None:
    """Start an annotation on `grid`. One that exists there is reused, and keeps its objects."""
    workspace.settle()
    image = workspace.images.image(axes.layer)
    for annotation in workspace.project.snapshot().in_set(workspace.choices.set_name):
        if annotation.image is image and annotation.grid == grid:
            if annotation.id == workspace.choices.id and not annotation.is_blank:
                workspace.change("the new seeds", annotation.without_marks().without_result())
            else:
                workspace.show(annotation)
            return
    workspace.add(workspace.blank(axes, grid), passing=True)


def channels_on_offer(workspace: Workspace) -> list[Any]:
    """The image layers, and the project's images without a layer, that fit the present one."""
    if not (present := workspace.present):
        return []
    image, own = present.image, workspace.images.layer(present.image)
    others = dict.fromkeys(i for a in workspace.project.annotations for i in a.images)
    layers = [x for x in image_layers(workspace.viewer) if x is not own]
    return [x for x in layers if tuple(level_shapes(x)) == image.shapes] + [
        i for i in others if i.shapes == image.shapes and not workspace.images.layer(i)
    ]


def choose_channels(workspace: Workspace, chosen: list[Any]) -> None:
    images = tuple(x if isinstance(x, ProjectImage) else workspace.images.image(x) for x in chosen)
    workspace.choose("the change of channels", lambda a: replace(a, images=(a.image, *images)))


def choose_channel_axis(workspace: Workspace, axis: int | None) -> None:
    """Change the channel axis. Strokes carry over; other work stays in the old annotation."""
    workspace.settle()
    if not workspace.present and workspace.chosen:
        workspace.chosen = replace(workspace.chosen, channel_axis=axis)
        workspace.show(None)
        return
    old, axes, _ = workspace.needed()
    whole = replace(axes, channel_axis=axis).whole(old.grid.level)
    window = [whole.window[a] if a == axis else span for a, span in enumerate(old.grid.window)]
    grid = replace(whole, window=tuple(window))
    check_size(f"'{old.image.name}', with these axes,", math.prod(grid.shape))
    new = workspace.blank(axes, grid)
    if old.strokes and grid.window == old.grid.window:
        spread = np.zeros([stop - start for start, stop in window], old.strokes.dtype)
        index: list[Any] = [slice(None)] * spread.ndim
        if (before := old.grid.channel_axis) is not None:
            index[before] = axes.sliders(old.grid)[before]
        spread[tuple(index)] = old.strokes.read().reshape(spread[tuple(index)].shape)
        new = replace(new, strokes=new.strokes.write(grid.joined(spread)))
    if (
        old.edits
        or old.is_proofread
        or old.points
        or old.shapes
        or old.set_aside
        or old.strokes.cleared_in_window()
        or bool(old.strokes) > bool(new.strokes)
    ):
        workspace.change("the change of channel axis", new)
    else:
        new = replace(new, id=old.id, truths=old.truths, case=old.case)
        workspace.choose("the change of channel axis", lambda _: new)
