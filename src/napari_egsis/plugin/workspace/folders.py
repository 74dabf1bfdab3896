"""A project's folder. Each image is read when it is shown, and stays if it is worked on."""

import math
from dataclasses import replace

import numpy as np
from napari.layers import Image, Layer

from napari_egsis.engine.image.layout import MAX_PIXELS
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case
from napari_egsis.io.datasets import locate_case
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.source.orientation import OrientationError
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.contributions.cases import case_layers
from napari_egsis.plugin.layers.notes import LayerData
from napari_egsis.plugin.layers.transforms import scale_like
from napari_egsis.plugin.layers.views.viewpoint import look_at
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.edits.pixel_size import follow_folder
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.sizing import GIVEN
from napari_egsis.workflows.workflow import blank_annotation, lead_of, read_image


def browse(workspace: Workspace, layers: list[LayerData]) -> None:
    """Show a case, which leaves the project again unless it is worked on."""
    made = [Layer.create(*data) for data in layers]
    workspace.show(None)
    if isinstance(made[0], Image) and GIVEN in (image := workspace.images.image(made[0])).notes:
        for layer in made[1:]:  # The image has just been given its folder's pixel size.
            scale_like(layer, image.options)
    workspace.images.coming.emit(made[0])
    workspace.viewer.layers.extend(made)
    workspace.browsing = True
    try:
        workspace.sync_layers()
    finally:
        workspace.browsing = False
    look_at(workspace.viewer, made[0])


def show_input(workspace: Workspace, image: Input) -> None:
    """Show a folder's image with any seeds and truth. With seeds, it stays in the project."""
    if image.problem:
        raise InputError(image.problem)
    folder = workspace.project.folder
    case = locate_case(image.path, folder.pattern if folder else None)
    if not case or case.parts != image.parts:
        case = Case(image.name, image.path, None, parts=image.parts)
    if case.problem:
        raise InputError(case.problem)
    like = workspace.choices
    lead = lead_of(workspace.project.snapshot(), like.set_name)
    if lead and (lead.seeds or lead.classifier):  # Also after a look at an image in another job.
        like = lead
    alone = not (case.seeds or case.truths or case.instances)
    if alone and _shows_plane(workspace) and _is_plane(own := read_image(image)):
        follow_folder(workspace.project, own)
        workspace.problems.fail("masks", "")
        workspace.add(blank_annotation(own, like), passing=True)
        return
    overrides, problem = Overrides(series=image.series), ""
    try:
        layers = case_layers(replace(case, name=image.name), overrides)
    except OrientationError as error:
        layers = case_layers(Case(image.name, image.path, None), overrides)
        problem = f"'{image.name}' is shown without its masks. {error}"
    workspace.problems.fail("masks", problem)
    if like is lead:
        workspace.show(None)
        workspace.template = workspace.template.with_setup_of(lead)
    browse(workspace, layers)
    present = workspace.present
    if present and present.is_marked:
        workspace.project.hold(present)


def _shows_plane(workspace: Workspace) -> bool:
    """Whether the present layers could show a plane, so that it need not arrive as new ones."""
    return bool(workspace.present and _is_plane(workspace.present.image))


def _is_plane(image: ProjectImage) -> bool:
    levels, shape = image.pixels.levels, image.shapes[0]
    in_memory = bool(levels and isinstance(levels[0], np.ndarray))
    return in_memory and len(shape) == 2 and math.prod(shape) <= MAX_PIXELS
