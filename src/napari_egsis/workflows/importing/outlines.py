"""Import files of outlines onto a project's images, as one change that can be undone.

`prepare_import` does the slow part on a snapshot, so another thread can run it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import MAX_PIXELS
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.lineage.files import find_lineage
from napari_egsis.io.outlines.outline import Extent
from napari_egsis.io.outlines.reading.drawing import Drawing
from napari_egsis.io.outlines.reading.files import read_outlines
from napari_egsis.io.outlines.reading.painting import Painted, Placed, paint
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Document, Snapshot
from napari_egsis.project.edits.definitions import class_id, set_class_of
from napari_egsis.project.edits.importing import with_imported
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.importing.classes import FileClasses, classes_in
from napari_egsis.workflows.importing.images import (
    Destination,
    annotation_for,
    candidates,
    image_name,
    matched_images,
    place_of,
)
from napari_egsis.workflows.importing.lineage import import_lineages
from napari_egsis.workflows.importing.report import ImportReport
from napari_egsis.workflows.workflow import image_list, template_of


def import_outlines(
    project: Document,
    paths: Sequence[Path],
    *,
    image: str | None = None,
    set_name: str | None = None,
    label: int | str | None = None,
    progress: Progress = silent,
) -> str:
    """Import COCO, GeoJSON, labelme, ImageJ, CTC or GEFF files, and return what to tell the user.

    With `image`, a name from `image_list`, only that image gets objects, and the names in a file
    for one image do not matter. `label` is the id or name of the class for shapes without one.
    """
    snapshot, sets = project.snapshot(), project.definitions.sets
    if (set_name := set_name or sets[0]) not in sets:
        raise InputError(f"The project has no set '{set_name}', only {named(sets)}.")
    entries = image_list(snapshot, set_name)
    if image is not None and image not in entries:
        raise InputError(f"The project has no image '{image}', only {named(list(entries))}.")
    kind = set_class_of(project.classes, set_name) if label is None else class_id(project, label)
    to = Destination(set_name, kind, None if image is None else entries[image], image is not None)
    if tracks := [path for path in paths if find_lineage(Path(path))]:
        if len(tracks) < len(paths):
            raise InputError(f"{tracks[0]} holds tracks. Import those apart from any outlines.")
        return import_lineages(project, list(dict.fromkeys(map(Path, paths))), to)
    prepared = prepare_import(snapshot, paths, to, progress)
    prepared.apply(project)
    return prepared.message


@dataclass(frozen=True)
class _Change:
    """One image's annotation before and after the import."""

    before: Annotation
    after: Annotation
    class_names: Mapping[int, str]
    """The class of each imported object, which is empty for a shape without one."""


@dataclass(frozen=True)
class Import:
    """An import that is worked out, and has not changed the project yet."""

    name: str
    message: str
    changes: Sequence[_Change]
    classes: FileClasses
    class_ids: Mapping[str, int]

    def apply(self, project: Document) -> list[Annotation]:
        """Make the change, and return its annotations. Work that was done meanwhile stays."""
        now, set_name = project.snapshot(), self.changes[0].after.set_name
        if set_name not in now.definitions.sets:
            raise InputError(f"Nothing was imported, because the set '{set_name}' is gone.")
        classes, ids = self.classes.merged_into(now)
        by_id = {one.id: one for one in now.annotations}
        in_order = sorted(now.annotations, key=lambda one: one.set_name == set_name)
        by_place = {place_of(one): one for one in in_order}
        changed = []
        for change in self.changes:
            before, after = change.before, change.after
            own = by_id.get(before.id) or by_place.get(place_of(before)) or before
            if own.set_name != set_name and own.images != before.images:
                before = replace(before, images=own.images)  # The sets of an image share it.
                after = replace(after, images=own.images)
            own = own if own.set_name == set_name else before
            if own.grid != before.grid:
                raise InputError(
                    f"Nothing was imported, because the region or the axes of '{own.image.name}' "
                    "changed meanwhile. Import the file again."
                )
            if own is not before or ids != self.class_ids:
                after = _imported(own, after.objects.labels.read(), change.class_names, ids)
            changed.append(after)
        definitions = replace(now.definitions, classes=classes)
        project.change(self.name, {one.id: one for one in changed}, definitions)
        return changed


def prepare_import(
    project: Snapshot, paths: Sequence[Path], to: Destination, progress: Progress = silent
) -> Import:
    """Read the files and paint their shapes. Only one image's pixels are held at a time."""
    if not (paths := list(dict.fromkeys(map(Path, paths)))):
        raise InputError("Choose at least one file of outlines.")
    if to.kind == BACKGROUND:
        raise InputError("The background is no class of objects. Choose another class.")
    drawings: list[Drawing] = []
    for number, path in enumerate(paths):
        progress("Reading the outlines", number / len(paths))
        drawings += read_outlines(path)
    files = paths[0].name if len(paths) == 1 else f"{len(paths):,} files"
    if not any(one.shapes or one.notes or one.image_name for one in drawings):
        raise InputError(f"There are no outlines in {files}.")
    entries = candidates(project, to)
    matched, unmatched = matched_images(drawings, entries, to)
    classes = classes_in([one for own in matched.values() for one, _ in own], project, to.kind)
    ids, like = classes.merged_into(project)[1], template_of(project, to.set_name)
    changes, report = [], ImportReport(several=len(matched) > 1)
    for number, (image, own) in enumerate(matched.items()):
        tick = partial(progress, "Importing the outlines", number / len(matched))
        tick()
        before = annotation_for(entries[image], to.set_name, like)
        labels, painted = _painted(before, own, tick)
        report.note(image.name, painted.notes)
        if painted.class_names or not any(painted.notes.values()):
            after = _imported(before, labels, painted.class_names, ids)
            changes.append(_Change(before, after, painted.class_names))
            report.add(image.name, before, after, labels)
    if not any(one.class_names for one in changes) and report.remarks():
        raise InputError(" ".join([f"Nothing was imported from {files}.", *report.remarks()]))
    message = report.text([] if to.only_present else list(map(image_name, unmatched)))
    return Import(f"importing {files}", message, changes, classes, ids)


def _painted(
    annotation: Annotation, drawings: Sequence[Placed], tick: Callable[[], None]
) -> tuple[Array, Painted]:
    """Paint the annotation's window, and return its labels with the annotation's axes too."""
    image, grid = annotation.image, annotation.grid
    geometry, full = image.geometry(grid.channel_axis), image.shapes[0]
    if math.prod(grid.shape) > MAX_PIXELS:
        raise InputError(
            f"'{image.name}' has more than {MAX_PIXELS:,} pixels, which is too many to import onto "
            "at once. Go to it in the window, choose a region, and import the file there."
        )
    if not {geometry.names[a] for a in grid.space} <= set("TZYX"):
        raise InputError(f"'{image.name}' has more axes than time, Z, Y and X.")
    axes, edges = [geometry.names.find(name) for name in "TZYX"], []
    for a in axes:
        start, stop = grid.window[a] if a >= 0 else (0, 1)
        factor = full[a] / image.shapes[grid.level][a] if a >= 0 else 1
        edges.append(np.round(np.arange(start, stop + 1) * factor))
    t, z, y, x, channels = (full[a] if a >= 0 else 1 for a in (*axes, geometry.names.find("C")))
    extent = Extent(image.name, (t, z, y, x), channels, geometry.orientation)
    painted = paint(
        drawings, extent, edges, annotation.objects.labels.cleared_in_window().ids, tick
    )
    return painted.labels.transpose(np.argsort(axes)).reshape(grid.shape), painted


def _imported(
    annotation: Annotation, labels: Array, class_names: Mapping[int, str], ids: Mapping[str, int]
) -> Annotation:
    """A file that lists an image without shapes says that the image has no objects."""
    after = with_imported(annotation, labels, {n: ids[name] for n, name in class_names.items()})
    return replace(after, done=after.done or not class_names)
