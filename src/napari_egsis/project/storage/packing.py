"""A project as an index and named arrays."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.documents import Content
from napari_egsis.project.annotation import Annotation, Patch
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import ProjectImage, Span
from napari_egsis.project.raster import Raster
from napari_egsis.project.storage import schema
from napari_egsis.project.storage.patches import fits_whole, patches_of
from napari_egsis.project.storage.paths import real_path, relative_path
from napari_egsis.project.storage.references import check_regions, fingerprint, reference_to
from napari_egsis.project.view import View


@dataclass
class Packed:
    index: Content = field(default_factory=dict)
    arrays: dict[str, Callable[[], Array]] = field(default_factory=dict)
    """A name changes with its array's content, so that one that is on disk can stay."""
    remarks: list[str] = field(default_factory=list)
    """On images that are not stored whole."""

    def add(self, what: str, content: Any, read: Callable[[], Array]) -> str:
        name = f"{what}-{hashlib.sha256(ascii(content).encode()).hexdigest()[:16]}.tif"
        self.arrays[name] = read
        return name


def pack(snapshot: Snapshot, folder: Path | None) -> Packed:
    """Files are referred to relative to `folder`, and by their full path."""
    packed = Packed()
    images = list(dict.fromkeys(image for a in snapshot.annotations for image in a.images))
    entries = [
        _annotation(a, [images.index(i) for i in a.images], snapshot.views.get(a.id), packed)
        for a in snapshot.annotations
    ]
    stored = [_image(image, snapshot, folder, packed) for image in images]
    index = schema.Index(
        images=stored, annotations=entries, present=snapshot.present, controls=snapshot.controls
    )
    if snapshot.folder:
        path = snapshot.folder.path
        relative, pattern = relative_path(path, folder), snapshot.folder.pattern
        index.folder = schema.FolderEntry(path=path, relative_path=relative, pattern=pattern)
    packed.index = index.model_dump(mode="json")
    return packed


def _annotation(
    annotation: Annotation, images: list[int], view: View | None, packed: Packed
) -> schema.AnnotationEntry:
    def name(what: str, *rasters: Raster, read: Callable[[], Array] | None = None) -> str:
        content = [(r.shape, r.dtype, hashlib.sha256(r.packed).digest()) for r in rasters]
        return packed.add(what, content, read or rasters[0].read)

    def member(what: str, *rasters: Raster, read: Callable[[], Array] | None = None) -> str | None:
        return name(what, *rasters, read=read) if any(rasters) else None

    def patches(what: str, own: tuple[Patch, ...]) -> list[schema.LabelsEntry]:
        return [schema.LabelsEntry(corner=p.corner, array=name(what, p.labels)) for p in own]

    result, edits = annotation.result, annotation.edits
    return schema.AnnotationEntry(
        id=annotation.id,
        images=images,
        region=schema.Window(level=annotation.grid.level, window=annotation.grid.window),
        channel_axis=annotation.grid.channel_axis,
        stack=annotation.stack,
        job=annotation.job,
        parted=annotation.parted,
        settings=asdict(annotation.settings),
        classes=list(annotation.classes),
        strokes=member("strokes", annotation.strokes),
        elsewhere=patches("strokes", annotation.elsewhere),
        strokes_mark_box=annotation.strokes_mark_box,
        points=list(annotation.points),
        shapes=list(annotation.shapes),
        result=member("result", result.labels, edits, read=annotation.labels),
        edited=member("edited", edits, read=lambda: (edits.read() > 0).view(np.uint8)),
        computed=name("computed", result.labels) if edits else None,
        solved=dict(result.solved),
        result_settings=asdict(result.settings) if result.settings else None,
        partial=result.partial,
        weights=dict(result.weights),
        doubtful=list(map(dict, result.doubtful)),
        tracks=name("tracks", result.tracks) if result.tracks else None,
        objects=member("objects", annotation.objects),
        object_classes=dict(annotation.object_classes),
        objects_elsewhere=patches("objects", annotation.objects_elsewhere),
        rejected=member("rejected", annotation.rejected),
        rejected_elsewhere=patches("rejected", annotation.rejected_elsewhere),
        found=name("found", result.objects) if result.objects else None,
        found_classes=None if result.objects is None else dict(result.object_classes),
        former=name("former", result.former) if result.former else None,
        imported=patches("dabs", annotation.imported),
        truths=[
            None
            if truth is None
            else schema.TruthEntry(
                array=name("truth", truth.labels), options={**truth.options}, notes={**truth.notes}
            )
            for truth in annotation.truths
        ],
        case=annotation.case,
        view=view or View(),
    )


def _image(
    image: ProjectImage, snapshot: Snapshot, folder: Path | None, packed: Packed
) -> schema.ImageEntry:
    pixels, users = image.pixels, [a for a in snapshot.annotations if image in a.images]
    entry = schema.ImageEntry(
        name=image.name,
        options=image.options,
        notes=image.notes,
        shapes=pixels.shapes,
        dtype=pixels.dtype,
    )
    included = folder and snapshot.controls.include_images and fits_whole(image)
    thorough = folder is not None or any(a.id == snapshot.present for a in users)
    reference = None if included else reference_to(pixels, thorough=thorough)
    if reference and folder:  # The recovery copy is written too often to read whole regions.
        reference = check_regions(pixels, {span for a in users for span in _annotated(a)})
    if reference:
        entry.file = reference
        entry.relative_path = relative_path(real_path(reference.path), folder)
        return entry
    patches, remark = patches_of(image, (a.grid for a in users))
    packed.remarks += [remark] * bool(remark)
    for (level, window), patch in patches.items():
        content = pixels.id, level, window, fingerprint(patch, whole=True)
        array = packed.add("image", content, partial(np.asarray, patch))
        entry.patches.append(schema.Patch(level=level, window=window, array=array))
    return entry


def _annotated(annotation: Annotation) -> Iterator[Span]:
    """Its region, and the places outside that where it has strokes or corrected objects."""
    grid = annotation.grid
    yield grid.level, grid.window
    outside = annotation.elsewhere + annotation.objects_elsewhere + annotation.rejected_elsewhere
    for patch in outside:
        window = list(grid.window)
        for axis, start, length in zip(grid.axes, patch.corner, patch.labels.shape, strict=True):
            if axis != grid.channel_axis:
                window[axis] = start, start + length
        yield grid.level, tuple(window)
