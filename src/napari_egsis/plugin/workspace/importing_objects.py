"""Copy another program's labels or outlines into the project, as objects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer

from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.errors import InputError
from napari_egsis.io.lineage.tracked import Tracked
from napari_egsis.io.outlines.reading.files import ENDINGS
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.orientation import lined_up
from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.layer_data import labels_data
from napari_egsis.plugin.layers.notes import holds_objects, notes, role
from napari_egsis.plugin.layers.orientation import orientation_of, question
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.workspace.choosing import like_training_images
from napari_egsis.plugin.workspace.importing import importable, pixels_of
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.importing import checked_ids, import_objects
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.exports.predecessors import predecessors_in
from napari_egsis.workflows.importing.images import Destination
from napari_egsis.workflows.importing.lineage import open_labels_for, with_tracks
from napari_egsis.workflows.importing.outlines import Import, prepare_import

OUTLINE_ENDINGS = ENDINGS
"""The endings of the files that `import_outlines` reads."""
_NO_OBJECTS = {"result": "a result's classes", "truth": "ground truth"}
_NO_OBJECTS |= dict.fromkeys(("seeds", "corrections"), "strokes")


def object_layers(workspace: Workspace) -> list[Any]:
    layers = importable(workspace, trimaps=False)
    return [x for x in layers if isinstance(x, Labels) and role(x) not in _NO_OBJECTS]


def import_file(workspace: Workspace, path: Path, kind: int) -> str:
    source, tracked = open_labels_for(path, workspace.present)
    if workspace.axes:
        image = workspace.axes.layer
        if not (found := lined_up(source, orientation_of(image), level_shapes(image)[0][-2:])):
            raise question(path.name, image.name, "Open it as a layer, and select that")
        source = found
    source = replace(source, levels=(checked_ids(source.read(), f"'{path.name}'"),))
    layer = Layer.create(*labels_data(source, path.name))
    if role(layer) in _NO_OBJECTS:
        raise InputError(f"'{path.name}' holds {_NO_OBJECTS[role(layer) or '']}, and no objects.")
    return import_layer(workspace, layer, kind, tracked)


def import_layer(
    workspace: Workspace, layer: Any, kind: int, tracked: Tracked | None = None
) -> str:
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
    before, name = workspace.needed()[0], f"'{layer.name}'"
    if not tracked and time_axis(before) is not None and (own := predecessors_in(notes(layer))):
        tracked = Tracked(Source.of(objects), own)
    if tracked:
        project = workspace.project.snapshot()
        after, news, losses = with_tracks(project, before, objects, tracked, kind, name)
        news = " ".join([news, *losses])
    else:
        after, news = import_objects(before, objects, kind, name)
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
