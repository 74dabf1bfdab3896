"""Import labels together with their lineage: CTC, GEFF, or a result whose record has one."""

from collections.abc import Sequence
from pathlib import Path

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading
from napari_egsis.io.lineage.ctc import MASK
from napari_egsis.io.lineage.files import find_lineage, read_tracked
from napari_egsis.io.lineage.tracked import Tracked
from napari_egsis.io.outlines.reading.drawing import Drawing
from napari_egsis.io.source.image import Source
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Document, Snapshot
from napari_egsis.project.edits.importing import import_tracks
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.exports.predecessors import predecessors_in
from napari_egsis.workflows.importing.images import (
    Destination,
    annotation_for,
    candidates,
    image_name,
    matched_images,
)
from napari_egsis.workflows.importing.masks import open_objects
from napari_egsis.workflows.workflow import template_of


def open_labels_for(path: Path, annotation: Annotation | None) -> tuple[Source, Tracked | None]:
    """A file's objects, with their lineage if they have one.

    On a still image, a mask of the Cell Tracking Challenge stands only for itself.
    """
    timed = annotation is not None and time_axis(annotation) is not None
    if not (found := find_lineage(path)) or (MASK.fullmatch(path.name) and not timed):
        source = open_objects(path)
        with reading(path, "a lineage"):
            mothers = predecessors_in(source.record) if timed else {}
        return source, Tracked(source, mothers) if mothers else None
    objects = None
    if annotation and timed and annotation.objects and not annotation.is_region:
        own = LazyImage.of(annotation).labelled(annotation.grid, annotation.objects.labels.read())
        objects = own.without_channels().arranged()
    return (tracked := read_tracked(found, objects)).labels, tracked


def with_tracks(
    project: Snapshot, annotation: Annotation, labels: Array, tracked: Tracked, kind: int, name: str
) -> tuple[Annotation, str, list[str]]:
    """Import a file's `labels` on the annotation's grid. Say what was done, and what was left out.

    A track keeps its class if the project has one of that name, and else gets the class `kind`.
    """
    ids = {title: n for n, title in project.class_names().items() if n != BACKGROUND}
    names = tracked.class_names
    after, said, lost = import_tracks(
        annotation, labels, name, tracked.mothers, lambda n: ids.get(names.get(n, ""), kind)
    )
    notes = [*tracked.notes, *lost]
    if unknown := sorted(set(names.values()) - {"", *ids}):
        notes.append(f"To keep the classes {named(unknown)}, add them and import the file again.")
    return after, said, notes


def import_lineages(project: Document, paths: Sequence[Path], to: Destination) -> str:
    """Import each lineage onto the image that its folder is named after, as one change."""
    if to.kind == BACKGROUND:
        raise InputError("The background is no class of objects. Choose another class.")
    snapshot, changed, said = project.snapshot(), {}, []
    entries, like = candidates(snapshot, to), template_of(snapshot, to.set_name)
    files = {Drawing(_named_path(path)): path for path in paths}
    matched, unmatched = matched_images(list(files), entries, to)
    for image, ((drawing, _), *others) in matched.items():
        unmatched += [other for other, _ in others]
        before = annotation_for(entries[image], to.set_name, like)
        source, tracked = open_labels_for(files[drawing], before)
        labels, name, shape = source.read(), f"'{drawing.path.name}'", before.grid.shape
        check_same_shape(name, labels.squeeze().shape, f"'{image.name}'", _long(shape))
        changed[before.id], news, notes = with_tracks(
            snapshot, before, labels.reshape(shape), tracked or Tracked(source), to.kind, name
        )
        said += [f"{image.name}: {news}", *notes]
    project.change("importing tracks", changed)
    if unmatched:
        said.append(f"No other image fits {named(list(map(image_name, unmatched)))}.")
    return " ".join(said)


def _long(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(n for n in shape if n > 1)


def _named_path(path: Path) -> Path:
    """The folder that bears the image's name, such as 01 for 01_GT/TRA/man_track.txt."""
    found = (find_lineage(path) or path).absolute()
    folder = found if found.is_dir() else found.parent
    return (
        folder.parent.with_name(folder.parent.name.removesuffix("_GT"))
        if folder.name == "TRA"
        else folder
    )
