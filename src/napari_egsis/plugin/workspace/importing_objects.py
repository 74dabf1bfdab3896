"""Copy another program's labels or outlines into the project, as objects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer

from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.errors import InputError
from napari_egsis.io.outlines.reading.files import ENDINGS
from napari_egsis.io.source.orientation import lined_up
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.layer_data import labels_data
from napari_egsis.plugin.layers.notes import holds_objects, role
from napari_egsis.plugin.layers.orientation import orientation_of, question
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.workspace.choosing import like_training_images
from napari_egsis.plugin.workspace.importing import importable, pixels_of
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.importing import checked_ids, import_objects
from napari_egsis.project.edits.linking import link
from napari_egsis.workflows.importing.images import Destination
from napari_egsis.workflows.importing.masks import open_objects
from napari_egsis.workflows.importing.outlines import Import, prepare_import

OUTLINE_ENDINGS = ENDINGS
"""The endings of the files that `import_outlines` reads."""
_NO_OBJECTS = {"result": "a result's classes", "truth": "ground truth"}
_NO_OBJECTS |= dict.fromkeys(("seeds", "corrections"), "strokes")


def object_layers(workspace: Workspace) -> list[Any]:
    layers = importable(workspace, trimaps=False)
    return [x for x in layers if isinstance(x, Labels) and role(x) not in _NO_OBJECTS]


def import_file(workspace: Workspace, path: Path, kind: int) -> str:
    source = open_objects(path)
    if workspace.axes:
        image = workspace.axes.layer
        if not (found := lined_up(source, orientation_of(image), level_shapes(image)[0][-2:])):
            raise question(path.name, image.name, "Open it as a layer, and select that")
        source = found
    source = replace(source, levels=(checked_ids(source.read(), f"'{path.name}'"),))
    layer = Layer.create(*labels_data(source, path.name))
    if role(layer) in _NO_OBJECTS:
        raise InputError(f"'{path.name}' holds {_NO_OBJECTS[role(layer) or '']}, and no objects.")
    return import_layer(workspace, layer, kind)


def import_layer(workspace: Workspace, layer: Any, kind: int) -> str:
    """Import a layer's objects with the class `kind`, hide the layer, and return a message."""
    if not (axes := workspace.axes):
        raise InputError(f"Open the image that '{layer.name}' belongs to.")
    grid, present = axes.under(layer), workspace.present
    objects, where = grid.joined(pixels_of(layer)), ""
    if not holds_objects(layer):
        refuse_classes(objects.squeeze(), f"'{layer.name}'")
    if (
        present
        and present.grid != grid
        and present.grid.level == grid.level
        and grid.covers(present.grid)
    ):
        objects, grid, where = objects[grid.index(present.grid)], present.grid, " in this region"
    objects = checked_ids(objects, f"'{layer.name}'{where}")
    if not (present and present.grid == grid):
        workspace.add(workspace.blank(axes, grid))
    after, news = import_objects(workspace.needed()[0], objects, kind, f"'{layer.name}'")
    workspace.change(f"importing '{layer.name}'", after)
    layer.visible = False
    return news


def import_outlines(
    workspace: Workspace,
    paths: Sequence[Path],
    kind: int,
    runner: Runner,
    tell: Callable[[str], None],
) -> None:
    """Read outlines in the background, and import them as one change that can be undone.

    Shapes without a class get the class `kind`. `tell` takes the message for the user.
    """
    workspace.sync(everything=True)
    project, others = workspace.project, _other_layers(workspace)
    to = Destination(workspace.choices.set_name, kind, workspace.present, others=others)

    def finish(prepared: Import) -> None:
        if workspace.project is not project:
            raise InputError("Nothing was imported, because another project was opened meanwhile.")
        workspace.sync(everything=True)
        changed = workspace.edit(prepared.apply)
        if all(one.id != workspace.choices.id for one in changed):
            workspace.show(changed[0])
        tell(prepared.message)

    runner.submit(partial(prepare_import, project.snapshot(), tuple(paths), to), finish)


def _other_layers(workspace: Workspace) -> list[Annotation]:
    """An empty annotation for each image layer that the project lacks."""
    used = {workspace.images.layer(x) for one in workspace.project.annotations for x in one.images}
    layers = (layer for layer in image_layers(workspace.viewer) if layer not in used)
    axes = (like_training_images(workspace, ImageAxes.usual(workspace.viewer, x)) for x in layers)
    return [workspace.blank(own, own.whole(0)) for own in axes]


def link_frames(workspace: Workspace) -> str:
    """Link the objects through time, and return a message for the user."""
    workspace.settle()
    workspace.change("the linking", after := link(workspace.needed()[0]))
    count = len(after.objects.accepted.ids)
    return f"Linked the objects through time, under {count:,} id{'s' * (count > 1)}."
