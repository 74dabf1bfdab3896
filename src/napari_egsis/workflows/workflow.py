"""The workflow: a project's object sets in order, each with the step that makes it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from napari_egsis.core.grid import Grid
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.io.cases import open_case_image
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.project.annotation import Annotation, Stack
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import Origin, ProjectImage
from napari_egsis.project.sizing import resize
from napari_egsis.workflows.exports.names import unique_name
from napari_egsis.workflows.request import Request
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.classifying import ClassifierStep, ClassifyStep, FindStep
from napari_egsis.workflows.steps.tiled import TiledStep, TileModel


def lead_of(project: Snapshot, set_name: str) -> Annotation | None:
    """The annotation whose setup and axes a set's shared model gives to further images."""
    sharing = project.sharing(set_name)
    return next((one for one in sharing if one.seeds), next(iter(sharing), None))


def template_of(project: Snapshot, set_name: str) -> Annotation | None:
    """The annotation whose job and settings a set's next image starts with."""
    return lead_of(project, set_name) or next(reversed(project.in_set(set_name)), None)


def classifier_of(
    project: Snapshot, set_name: str, runner: StepRunner, progress: Progress = silent
) -> tuple[Annotation, Model]:
    """The classifier that finds a set's objects on other images, and an annotation that uses it.

    In a set without a shared one, it is fitted to the dabs of all the images that Find was used on.
    """
    if not (lead := lead_of(project, set_name)):
        own = (one.searching for one in project.in_set(set_name))
        dabbed = [one for one in own if one.step is FindStep and one.uses_classifier and one.seeds]
        if any(one.settings != dabbed[0].settings for one in dabbed):
            raise InputError(
                f"The images of '{set_name}' were segmented with different settings. Make those "
                "equal, or choose 'Teach once, apply to all' on the ones that should teach."
            )
        joined = (
            replace(one, job=ClassifyStep.key, as_objects=True, set_aside=None) for one in dabbed
        )
        project = replace(project, annotations=tuple(joined))
        lead = lead_of(project, set_name)
    if not lead or not isinstance(step := runner.step_for(lead), ClassifierStep):
        raise InputError(
            f"There is no classifier for '{set_name}' yet. Paint the objects and the background, "
            "with 'Teach once, apply to all' or 'Find all objects like these'."
        )
    model = step.fit(Request.of(lead, project), progress).model
    names = project.class_names(model.ids)
    return lead, replace(model, class_names=tuple(names[label] for label in model.ids))


def read_image(one: Input, overrides: Overrides | None = None) -> ProjectImage:
    """One of a folder's images, for a project."""
    if one.problem:
        raise InputError(one.problem)
    overrides = replace(overrides or Overrides(), series=one.series)
    source = open_case_image(one.path, None, overrides, one.parts)
    image = ProjectImage.of(source, one.name, Origin(one.path, one.series, one.parts))
    resize(image, PixelSize(), one.pixel_size)
    return image


def blank_annotation(image: ProjectImage, like: Annotation | None) -> Annotation:
    """An annotation of a whole image, with the setup of `like` and, if that is shared, its axes."""
    axis = usual_channel_axis(image.geometry(), image.notes)
    stack = usual_stack(image.geometry(), image.whole(0, axis))
    axis, stack = axes_like(like, image.shapes[0], axis, stack)
    return Annotation.blank([image], image.whole(0, axis), like, stack=stack)


def usual_channel_axis(geometry: Geometry, notes: Mapping[str, Any]) -> int | None:
    """The axis that an image's file or layer says is channels, if there is one."""
    if "C" in geometry.names and (geometry["C"].stated or "geometry" in notes):
        return geometry.names.index("C")
    return None if "geometry" in notes else notes.get("channel_axis")


def usual_stack(geometry: Geometry, whole: Grid) -> Stack:
    """How an image's axes are taken by default. Frames are never joined into a volume."""
    if geometry.names.find("T") not in whole.space or not geometry["T"].stated:
        return "volume"
    return "each volume" if len(whole.space) > 3 else "each plane"


def axes_like(
    lead: Annotation | None, shape: tuple[int, ...], channel_axis: int | None, stack: Stack
) -> tuple[int | None, Stack]:
    """An image's channel axis and stack. A shared job takes those of its first painted image."""
    if not (lead and lead.step.shared and lead.seeds):
        return channel_axis, stack
    if len(lead.image.shapes[0]) == len(shape):
        own, stack = lead.grid.channel_axis, lead.stack
        if lead.image.geometry().names.find("C") != (-1 if own is None else own):
            channel_axis = own
    space = Grid.whole([shape], 0, channel_axis, 3).space
    return channel_axis, "each plane" if len(lead.grid.space) == 2 < len(space) else stack


def image_list(project: Snapshot, set_name: str) -> dict[str, Annotation | Input]:
    """Every image and region under a name of its own, with those of the folder first.

    One that has work is given by its annotation in the set, or else by one in another set.
    """
    folder, counts = project.folder, Counter[str]()
    places = {one.place: one for one in project.annotations}
    own = project.in_set(set_name)
    others = set(places) - {one.place for one in own}
    files: dict[Input | None, list[Annotation]] = (
        {one: [] for one in folder.inputs} if folder else {}
    )
    for one in project.annotations:
        if one.set_name == set_name or (one.place in others and places[one.place] is one):
            files.setdefault(folder.input_of(one.image) if folder else None, []).append(one)
    entries: dict[str, Annotation | Input] = {}
    for file, work in files.items():
        for one in work:
            entries[unique_name(one.image.name + ", region" * bool(one.place[1]), counts)] = one
        if file and not work:
            entries[unique_name(file.name, counts)] = file
    return entries


def shared_model_of(
    project: Snapshot, set_name: str, runner: StepRunner, progress: Progress = silent
) -> tuple[Annotation, Model | TileModel]:
    """What makes a set on images without work, and an annotation that uses it."""
    lead = lead_of(project, set_name)
    if not (lead and isinstance(step := runner.step_for(lead), TiledStep)):
        return classifier_of(project, set_name, runner, progress)
    for one in step.training_set(lead, project) * step.keeps_ids:
        project = runner.with_sets(project, one, project.inputs(one), progress)
    model = step.fit(Request.of(lead, project), progress)
    names = project.class_names(model.ids)
    return lead, replace(model, class_names=tuple(names[label] for label in model.ids))
