"""A project from its index and arrays. Images' own files are read only when they are shown."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.documents import Content
from napari_egsis.io.settings_file import settings_from
from napari_egsis.project.annotation import Annotation, Patch, Result, Truth, job_for
from napari_egsis.project.classes import completed
from napari_egsis.project.document import Snapshot
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import Pixels, ProjectImage
from napari_egsis.project.marks import accepted
from napari_egsis.project.raster import Raster
from napari_egsis.project.storage import schema
from napari_egsis.project.storage.paths import locate

Read = Callable[[str], Array]


def unpack(content: Content, read: Read, folder: Path | None) -> Snapshot:
    try:
        index = schema.Index.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    images = [
        ProjectImage(entry.name, _pixels(entry, read, folder), entry.options, entry.notes)
        for entry in index.images
    ]
    annotations = tuple(_annotation(entry, images, read) for entry in index.annotations)
    views = {entry.id: entry.view for entry in index.annotations}
    present = index.present if index.present in views else annotations[0].id
    offered = None
    if index.folder:
        path = locate(index.folder.path, index.folder.relative_path, folder, is_image=False)
        offered = Folder.reopened(path, index.folder.pattern)
    return Snapshot(annotations, present, views, index.controls, folder=offered)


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
    entry: schema.AnnotationEntry, images: list[ProjectImage], read: Read
) -> Annotation:
    grid = images[entry.images[0]].whole(entry.region.level, entry.channel_axis)
    grid = replace(grid, window=entry.region.window or grid.window)
    check_size("A region", int(np.prod(grid.shape, dtype=float)))

    def raster(name: str | None) -> Raster:
        return Raster.of(grid.joined(read(name))) if name else Raster(grid.shape)

    def patches(own: list[schema.LabelsEntry]) -> tuple[Patch, ...]:
        return tuple(Patch(one.corner, Raster.of(read(one.array))) for one in own)

    settings, shown = settings_from(entry.settings), raster(entry.result)
    result = Result(
        raster(entry.computed) if entry.computed else shown,
        entry.solved or {},
        settings_from(entry.result_settings) if entry.result_settings else None,
        None if entry.found_classes is None else raster(entry.found),
        entry.found_classes or {},
        raster(entry.former) or None,
        entry.partial,
        entry.weights,
        tuple(entry.doubtful),
        raster(entry.tracks) or None,
    )
    if result.objects and result.objects.ids != result.object_classes.keys():
        raise ValueError("its found objects are not those that it gives classes for")
    if any(not place.keys() <= set(grid.space) for place in result.doubtful):
        raise ValueError("its doubtful slices lie along axes that it does not have")
    annotation = Annotation(
        id=entry.id,
        images=tuple(images[number] for number in entry.images),
        grid=grid,
        strokes=raster(entry.strokes),
        edits=raster(None),
        objects=raster(entry.objects),
        rejected=raster(entry.rejected),
        result=result,
        points=tuple(entry.points),
        shapes=tuple(entry.shapes),
        elsewhere=patches(entry.elsewhere),
        objects_elsewhere=patches(entry.objects_elsewhere),
        rejected_elsewhere=patches(entry.rejected_elsewhere),
        imported=patches(entry.imported),
        strokes_mark_box=entry.strokes_mark_box,
        object_classes=entry.object_classes,
        classes=completed(entry.classes),
        job=entry.job or job_for(settings, entry.classes),
        parted=entry.parted,
        settings=settings,
        stack=entry.stack,
        truths=tuple(
            Truth(Raster.of(read(t.array)), t.options, t.notes) if t else None for t in entry.truths
        ),
        case=entry.case,
    )
    if edited := raster(entry.edited):
        where = edited.read() > 0
        annotation = annotation.edited([(..., where, shown.read()[where])])
    if entry.solved is None:
        with suppress(InputError):  # Seeds that cannot be used still open.
            return accepted(annotation)
    return annotation
