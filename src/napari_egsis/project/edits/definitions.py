"""Change a project's classes and object sets. Each function makes one change that can be undone."""

import re
from collections.abc import Iterable
from dataclasses import replace

from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import Class, completed, merged, usual_class
from napari_egsis.project.document import Document
from napari_egsis.project.edits.classes import class_ids, without_class
from napari_egsis.project.edits.options import (
    check_options,
    with_set_renamed,
    without_set,
    without_thresholds,
)
from napari_egsis.project.edits.pixel_size import take_folder
from napari_egsis.project.edits.setup import with_job
from napari_egsis.project.edits.training import TRAINED
from napari_egsis.project.folder import Folder
from napari_egsis.project.options import SetOptions
from napari_egsis.settings import Settings

_SET_NAME = re.compile(
    r"(?!(corrections|summaries|con|prn|aux|nul|com\d|lpt\d)$)\w([\w -]{0,38}\w)?", re.I
)
"""A set's name is that of a folder of results, on any system."""


def used_classes(project: Document) -> set[int]:
    return set[int]().union(*map(class_ids, project.annotations))


def add_class(project: Document, name: str = "") -> Class:
    classes = completed(project.classes, used_classes(project))
    entry = usual_class(classes[-1].id + 1)
    while not name and any(one.name == entry.name for one in classes):
        entry = replace(entry, name=f"{entry.name}'")
    edit_class(project, entry := replace(entry, name=name or entry.name))
    return entry


def edit_class(project: Document, entry: Class) -> None:
    """Tables and outlines know a class by its name, so no two classes may share one."""
    classes = completed(project.classes, used_classes(project))
    if any(one.name == entry.name and one.id != entry.id for one in classes):
        raise InputError(f"Another class is called '{entry.name}' already.")
    classes = completed([*classes, entry])
    project.change("a change of classes", {}, replace(project.definitions, classes=classes))


def remove_class(project: Document, label: int) -> None:
    """Remove a class with its marks and objects, on all images."""
    if label <= OBJECT:
        raise InputError("The background and the first class of objects cannot be removed.")
    classes = tuple(entry for entry in project.classes if entry.id != label)
    using = (one for one in project.annotations if label in class_ids(one))
    changes = {one.id: without_class(one, label) for one in using}
    new = replace(without_thresholds(project.definitions, label), classes=classes)
    project.change("removing a class", changes, new)


def add_set(
    project: Document,
    name: str,
    like: Annotation | None = None,
    job: str = "",
    options: SetOptions | None = None,
) -> Annotation | None:
    """Add an object set at the workflow's end, with a class of its name.

    Return its first annotation, on the image or region of `like`.
    """
    _check_set_name(project, name)
    classes = completed(project.classes, used_classes(project))
    if all(entry.name != name for entry in classes):
        classes += (replace(usual_class(classes[-1].id + 1), name=name),)
    first = like and with_job(
        Annotation.blank(like.images, like.grid, set_name=name, stack=like.stack),
        job or ("classify" if like.job == "classify" else "find"),
    )
    new = replace(project.definitions, classes=classes, sets=(*project.definitions.sets, name))
    check_options(new := new.with_options(name, options or SetOptions()))
    project.change(f"adding the set '{name}'", {first.id: first} if first else {}, new)
    return first


def rename_set(project: Document, old: str, name: str) -> None:
    _check_set_name(project, name)
    changes = {one.id: replace(one, set_name=name) for one in project.snapshot().in_set(old)}
    project.change(
        f"renaming the set '{old}'", changes, with_set_renamed(project.definitions, old, name)
    )


def remove_set(project: Document, name: str) -> None:
    if not (new := without_set(project.definitions, name)).sets:
        raise InputError("A project needs at least one object set.")
    changes = dict.fromkeys(one.id for one in project.snapshot().in_set(name))
    project.change(f"removing the set '{name}'", changes, new)


def set_class_of(classes: Iterable[Class], set_name: str) -> int:
    """The class that painting in a set starts with: the one of its name, or else the first."""
    return next((max(entry.id, OBJECT) for entry in classes if entry.name == set_name), OBJECT)


def use_classifier(project: Document, annotation: Annotation, model: Model) -> None:
    """Choose the job that applies `model`, and add its classes to the project's."""
    named = zip(model.ids, model.class_names, strict=False)
    theirs = [replace(usual_class(label), name=name) for label, name in named if name]
    classes, moves = merged(project.classes, theirs, used_classes(project))
    ids = tuple(moves.get(label, label) for label in model.ids)
    if list(ids) != sorted(set(ids)):
        raise InputError(
            "This project has the classifier's classes in another order. Open the classifier in a "
            "new project."
        )
    own = model.morphology
    settings = Settings(reach="image", parting=own.parting, min_size=own.min_size)
    if model.dinov2:
        settings = replace(settings, features="dinov2", model=model.dinov2[0].model)
    opened = replace(
        with_job(annotation, TRAINED if model.trained else "saved classifier"),
        classifier=replace(model, ids=ids),
        earlier_classifier=None,
        settings=settings,
        as_objects=not model.trained or model.trained.finds_objects,
    )
    new = replace(project.definitions, classes=completed(classes, ids))
    project.change("opening a classifier", {opened.id: opened}, new)


def use_folder(project: Document, folder: Folder) -> None:
    """Offer a folder's images. Earlier files outside it only train, as plates share names."""
    for own in project.annotations:
        source, other = own.image.pixels.file, folder.regrouped(own.image)
        counts = {one.parts.shape[0] if one.parts else 1 for one in (source, other) if one}
        if len(counts) > 1 and own.searching.step.shared and own.searching.seeds:
            raise InputError(
                f"'{own.image.name}' was painted with other channels than this grouping gives it. "
                "Choose 'Remove this image' or 'New project' in the Project menu first."
            )
    for image in {own.image for own in project.annotations if own.image.pixels.file}:
        image.only_trains = not folder.holds(image)
    if project.folder and project.folder.path != folder.path:
        use_plate_map(project, None)  # Another plate has the same wells, and other treatments.
    take_folder(project, folder)
    if project.home:
        project.touch()


def use_plate_map(project: Document, plate_map: PlateMap | None) -> None:
    project.change(
        "a change of the plate map", {}, replace(project.definitions, plate_map=plate_map)
    )


def class_id(project: Document, label: int | str) -> int:
    """The id of a class that is given by its id or its name."""
    classes = completed(project.classes, used_classes(project))
    for entry in classes:
        if label in (entry.id, entry.name):
            return entry.id
    raise InputError(f"There is no class {label!r}, only {', '.join(x.name for x in classes)}.")


def _check_set_name(project: Document, name: str) -> None:
    if not _SET_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot name a set, whose results get a folder of that name. Use up to 40 "
            "letters, digits, spaces and hyphens."
        )
    if name.casefold() in (one.casefold() for one in project.definitions.sets):
        raise InputError(f"Another set is called '{name}' already.")
