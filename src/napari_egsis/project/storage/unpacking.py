"""A project from its index and arrays. Images' own files are read only when they are shown."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from napari_egsis.core.arrays import Array
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import STORES, ObjectSet, Row, Status
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.io.classifier_file import model_from
from napari_egsis.io.documents import Content
from napari_egsis.io.settings_file import settings_from
from napari_egsis.project.annotation import Annotation, Result, Truth
from napari_egsis.project.classes import completed
from napari_egsis.project.document import Definitions, Snapshot
from napari_egsis.project.edits.options import check_options
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import Origin, Pixels, ProjectImage
from napari_egsis.project.job import job_named
from napari_egsis.project.storage import schema
from napari_egsis.project.storage.migration import Upgrade
from napari_egsis.project.storage.options import options_from
from napari_egsis.project.storage.paths import locate
from napari_egsis.project.storage.references import reference_to

Read = Callable[[str], Array]


def unpack(content: Content, read: Read, folder: Path | None) -> Snapshot:
    upgrade = None if "sets" in content else Upgrade(content)
    try:
        index = schema.Index.model_validate(upgrade.content if upgrade else content)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    images = [
        ProjectImage(
            entry.name, _pixels(entry, read, folder), entry.options, entry.notes, entry.only_trains
        )
        for entry in index.images
    ]
    classifiers = list(map(model_from, index.classifiers))
    annotations = tuple(_annotation(one, images, classifiers, read) for one in index.annotations)
    if unknown := {one.set_name for one in annotations} - set(index.sets):
        raise ValueError(f"it has work in the set '{unknown.pop()}', which it does not list")
    views = {entry.id: entry.view for entry in index.annotations}
    present = index.present if index.present in views else annotations[0].id
    offered = None
    if index.folder:
        path = locate(index.folder.path, index.folder.relative_path, folder, is_image=False)
        offered = Folder.reopened(path, index.folder.pattern).sized(index.folder.pixel_size)
        for image in images:
            _recognise(image, offered)
    options = {name: options_from(entry) for name, entry in index.options.items()}
    definitions = Definitions(completed(index.classes), tuple(index.sets), options, index.plate_map)
    check_options(definitions)
    snapshot = Snapshot(annotations, definitions, present, views, index.controls, folder=offered)
    return upgrade.finish(snapshot, read) if upgrade else snapshot


def _recognise(image: ProjectImage, folder: Folder) -> None:
    """An image that was stored whole is the folder's of its name, if that has the same pixels."""
    if not (image.pixels.file or image.pixels.partial or image.only_trains):
        for one in (one for one in folder.inputs if one.name == image.name):
            image.pixels.origin = Origin(one.path, one.series, one.parts)
            if not reference_to(image.pixels, thorough=True):
                image.pixels.origin = None


def _pixels(entry: schema.ImageEntry, read: Read, folder: Path | None) -> Pixels:
    whole = [patch for patch in entry.patches if patch.window is None]
    if whole and len(whole) == len(entry.shapes or whole):
        return Pixels.of(tuple(read(patch.array) for patch in entry.patches))
    if not (entry.shapes and entry.dtype):
        raise ValueError(f"the image '{entry.name}' has no shape")
    pixels = Pixels(entry.shapes, entry.dtype, None)
    if entry.file:
        path = locate(entry.file.path, entry.relative_path, folder, is_image=True)
        pixels.reference = replace(entry.file, path=path)
    else:
        pixels.levels, pixels.partial = pixels.blank(), True
        for patch in entry.patches:
            window = tuple(slice(*span) for span in patch.window or ())
            pixels.patches[patch.level, patch.window] = array = read(patch.array)
            pixels.levels[patch.level][window] = array
    return pixels


def _annotation(
    entry: schema.AnnotationEntry, images: list[ProjectImage], classifiers: list[Model], read: Read
) -> Annotation:
    own = [images[number] for number in entry.images]
    grid = own[0].whole(entry.region.level, entry.channel_axis)
    grid = replace(grid, window=entry.region.window or grid.window)
    check_size("A region", int(np.prod(grid.shape, dtype=float)))
    empty = Annotation.blank(own, grid).strokes

    def array(name: str | None) -> LabelStore:
        return empty.write(grid.joined(read(name))) if name else empty

    def pieces(entries: list[schema.LabelsEntry]) -> LabelStore:
        store = empty
        for one in entries:
            labels = read(one.array) if one.corner else grid.joined(read(one.array))
            window = Window.whole(labels.shape).moved(one.corner or grid.corner)
            if window.common(Window.whole(store.shape)) != window:
                raise ValueError("it has labels outside their image")
            labels = labels + one.offset if one.offset else labels
            overlaid = store and (under := store.read(window)).any()
            store = store.write(np.where(labels, labels, under) if overlaid else labels, window)
        return store

    stored, shown = entry.objects, array(entry.result)
    stores: dict[str, Any] = {name: pieces(getattr(stored, name)) for name in STORES}
    examples = set(stored.examples)
    rows = {row[0]: Row(*row[1:], row[0] in examples) for row in stored.rows}
    objects = ObjectSet(**stores, rows=rows, pins=tuple(stored.pins))
    if any(len(pixel) != len(empty.shape) for pin in objects.pins for pixel in pin[:2]):
        raise ValueError("its corrected links lie along axes that it does not have")
    if any(not place.keys() <= set(grid.space) for place in entry.doubtful):
        raise ValueError("its doubtful slices lie along axes that it does not have")
    aside = _annotation(entry.set_aside, images, classifiers, read) if entry.set_aside else None
    if unlisted := objects.labels.ids - objects.rows.keys():
        if entry.solved is not None:
            raise ValueError("it has objects that it gives no class for")
        objects = objects.changed(dict.fromkeys(unlisted, Row(OBJECT, Status.ACCEPTED)))
    annotation = Annotation(
        id=entry.id,
        images=tuple(own),
        grid=grid,
        strokes=pieces(entry.strokes),
        edits=empty,
        objects=objects.changed(),
        result=Result(
            array(entry.computed) if entry.computed else shown,
            entry.solved or {},
            settings_from(entry.result_settings) if entry.result_settings else None,
            entry.has_objects,
            entry.partial,
            entry.weights,
            tuple(entry.doubtful),
            array(entry.tracks) or None,
            entry.warning,
            entry.held_for,
        ),
        points=tuple(entry.points),
        shapes=tuple(entry.shapes),
        strokes_mark_box=entry.strokes_mark_box,
        set_name=entry.set_name,
        job=job_named(entry.job).key,
        as_objects=entry.parted,
        settings=settings_from(entry.settings),
        classifier=None if entry.classifier is None else classifiers[entry.classifier],
        earlier_classifier=None
        if (earlier := entry.earlier_classifier) is None
        else classifiers[earlier],
        job_settings={job: settings_from(one) for job, one in entry.job_settings.items()},
        set_aside=aside and replace(aside, images=()),
        stack=entry.stack,
        truths=tuple(
            Truth(LabelStore.of(read(t.array)), t.options, t.notes) if t else None
            for t in entry.truths
        ),
        case=entry.case,
        done=entry.done,
    )
    if edited := array(entry.edited):
        where = edited.read() > 0
        annotation = annotation.edited([(..., where, shown.read()[where])])
    return annotation
