"""A project as an index and named arrays."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.classifier.model import Model
from napari_egsis.io.classifier_file import content_of
from napari_egsis.io.documents import Content
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import ProjectImage, Span
from napari_egsis.project.storage import schema
from napari_egsis.project.storage.options import options_entry
from napari_egsis.project.storage.patches import fits_whole, patches_of
from napari_egsis.project.storage.paths import real_path, relative_path
from napari_egsis.project.storage.references import check_regions, fingerprint, reference_to
from napari_egsis.project.view import View


@dataclass
class Packed:
    index: Content = field(default_factory=dict)
    arrays: dict[str, Callable[[], Array]] = field(default_factory=dict)
    """The arrays by name. A name depends on the content, so an unchanged array is not rewritten."""
    remarks: list[str] = field(default_factory=list)
    """What the user should know of images that are not stored whole."""
    classifiers: dict[Model, int] = field(default_factory=dict)

    def number_of(self, model: Model | None) -> int | None:
        return self.classifiers.setdefault(model, len(self.classifiers)) if model else None

    def add(self, what: str, content: Any, read: Callable[[], Array]) -> str:
        name = f"{what}-{hashlib.sha256(ascii(content).encode()).hexdigest()[:16]}.tif"
        self.arrays[name] = read
        return name


def pack(snapshot: Snapshot, folder: Path | None) -> Packed:
    """Turn a project into an index and arrays. Paths are stored whole and relative to `folder`."""
    packed = Packed()
    users: dict[ProjectImage, list[Annotation]] = {}
    for annotation in snapshot.annotations:
        for image in annotation.images:
            users.setdefault(image, []).append(annotation)
    numbers = {image: number for number, image in enumerate(users)}
    entries = [
        _annotation(a, [numbers[i] for i in a.images], snapshot.views.get(a.id), packed)
        for a in snapshot.annotations
    ]
    stored = [_image(image, own, snapshot, folder, packed) for image, own in users.items()]
    index = schema.Index(
        images=stored,
        classes=list(snapshot.definitions.classes),
        sets=list(snapshot.definitions.sets),
        options={name: options_entry(own) for name, own in snapshot.definitions.options.items()},
        plate_map=snapshot.definitions.plate_map,
        classifiers=list(map(content_of, packed.classifiers)),
        annotations=entries,
        present=snapshot.present,
        controls=snapshot.controls,
    )
    if snapshot.folder:
        index.folder = schema.FolderEntry(
            path=snapshot.folder.path,
            relative_path=relative_path(snapshot.folder.path, folder),
            pattern=snapshot.folder.pattern,
            pixel_size=snapshot.folder.pixel_size,
        )
    packed.index = index.model_dump(mode="json")
    return packed


def _annotation(
    annotation: Annotation, images: list[int], view: View | None, packed: Packed
) -> schema.AnnotationEntry:
    def name(what: str, *stores: LabelStore, read: Callable[[], Array] | None = None) -> str:
        return packed.add(what, [(s.window, s.checksum) for s in stores], read or stores[0].read)

    def pieces(what: str, store: LabelStore) -> list[schema.LabelsEntry]:
        blocks = map(store.seen_through, store.blocks())
        return [schema.LabelsEntry(corner=b.window.starts, array=name(what, b)) for b in blocks]

    result, edits, objects = annotation.result, annotation.edits, annotation.objects
    shown = edits or result.labels
    return schema.AnnotationEntry(
        id=annotation.id,
        images=images,
        region=schema.Region(level=annotation.grid.level, window=annotation.grid.window),
        channel_axis=annotation.grid.channel_axis,
        stack=annotation.stack,
        set_name=annotation.set_name,
        job=annotation.job,
        parted=annotation.as_objects,
        settings=vars(annotation.settings),
        classifier=packed.number_of(annotation.classifier),
        earlier_classifier=packed.number_of(annotation.earlier_classifier),
        job_settings={job: vars(own) for job, own in annotation.job_settings.items()},
        set_aside=_annotation(own, images, None, packed) if (own := annotation.set_aside) else None,
        strokes=pieces("strokes", annotation.strokes),
        strokes_mark_box=annotation.strokes_mark_box,
        points=list(annotation.points),
        shapes=list(annotation.shapes),
        result=name("result", result.labels, edits, read=annotation.labels) if shown else None,
        edited=name("edited", edits, read=lambda: edits.read().clip(0, 1)) if edits else None,
        computed=name("computed", result.labels) if edits else None,
        solved=dict(result.solved),
        result_settings=vars(result.settings) if result.settings else None,
        has_objects=result.has_objects,
        partial=result.partial,
        weights=dict(result.weights),
        doubtful=list(map(dict, result.uncertain)),
        tracks=name("tracks", result.tracks) if result.tracks else None,
        warning=result.warning,
        held_for=result.held_for,
        objects=schema.ObjectsEntry(
            labels=pieces("objects", objects.labels),
            rejected=pieces("rejected", objects.rejected),
            former=pieces("former", objects.former),
            imported=pieces("imported", objects.imported),
            rows=[(number, *row[:4]) for number, row in objects.rows.items()],
            examples=list(objects.examples),
            pins=list(objects.pins),
        ),
        truths=[
            None
            if truth is None
            else schema.TruthEntry(
                array=name("truth", truth.labels), options={**truth.options}, notes={**truth.notes}
            )
            for truth in annotation.truths
        ],
        case=annotation.case,
        done=annotation.done,
        view=view or View(),
    )


def _image(
    image: ProjectImage,
    users: list[Annotation],
    snapshot: Snapshot,
    folder: Path | None,
    packed: Packed,
) -> schema.ImageEntry:
    pixels = image.pixels
    entry = schema.ImageEntry(
        name=image.name,
        options=image.options,
        notes=image.notes,
        shapes=pixels.shapes,
        dtype=pixels.dtype,
        only_trains=image.only_trains,
    )
    included = folder and snapshot.controls.include_images and fits_whole(image)
    thorough = folder is not None or any(a.id == snapshot.present for a in users)
    reference = None if included else reference_to(pixels, thorough=thorough)
    if reference and folder:  # The recovery copy is written too often to read whole regions.
        reference = check_regions(pixels, {span for a in users for span in _annotated(a)})
    if reference:
        entry.file = reference
        entry.relative_path = relative_path(real_path(reference.path), folder) if folder else None
        return entry
    patches, remark = patches_of(image, (a.grid for a in users))
    packed.remarks += [remark] * bool(remark)
    for (level, window), patch in patches.items():
        content = pixels.id, level, window, fingerprint(patch, whole=True)
        array = packed.add("image", content, partial(np.asarray, patch))
        entry.patches.append(schema.Patch(level=level, window=window, array=array))
    return entry


def _annotated(annotation: Annotation) -> Iterator[Span]:
    """The annotation's region, and the places outside it that have strokes or corrections."""
    grid, objects = annotation.grid, annotation.objects
    yield grid.level, grid.window
    stores = annotation.strokes, objects.accepted, objects.rejected
    for block in {block for store in stores for block in store.cleared_in_window().blocks()}:
        yield (
            grid.level,
            annotation.image.whole(grid.level, grid.channel_axis).holding(block).window,
        )
