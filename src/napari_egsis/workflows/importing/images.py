"""Find the annotation that each drawing goes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.outlines.reading.drawing import Drawing
from napari_egsis.io.outlines.reading.matching import Candidate, match
from napari_egsis.io.outlines.reading.painting import Placed
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.storage.references import reference_to
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.workflow import blank_annotation, image_list, read_image


@dataclass(frozen=True)
class Destination:
    """Where imported objects go."""

    set_name: str
    kind: int
    """The class id for shapes without a class."""
    present: Annotation | Input | None = None
    """The image or region that gets a file whose name fits no image."""
    only_present: bool = False
    others: Sequence[Annotation] = ()
    """Empty annotations of images that are not in the project, and join it if a file fits."""


def candidates(project: Snapshot, to: Destination) -> dict[Candidate, Annotation | Input]:
    """Each image once: by its present work, or else by the work on the whole of it."""
    listed = [*image_list(project, to.set_name).items(), *((x.image.name, x) for x in to.others)]
    found: dict[object, tuple[str, Annotation | Input]] = {}
    for name, entry in listed:
        if isinstance(entry, Input):
            found[entry] = name, entry
        elif not entry.place[1]:  # A shared job has one annotation, whatever part is in view.
            found[entry.image] = name, entry
        else:
            whole = entry.image.whole(0, entry.grid.channel_axis)
            blank = Annotation.blank(entry.images, whole, entry, stack=entry.stack)
            found.setdefault(entry.image, (entry.image.name, blank))
    if present := to.present:
        key = present.image if isinstance(present, Annotation) else present
        found = ({} if to.only_present else found) | {key: (found[key][0], present)}
    folder = {one.name for one in project.folder.inputs} if project.folder else set()
    return {
        Candidate(name, _file(entry)): entry
        for name, entry in found.values()
        if isinstance(entry, Input)
        or entry is present
        or not (entry.image.only_trains and entry.image.name in folder)  # Plates share names.
    }


def matched_images(
    drawings: Sequence[Drawing], entries: Mapping[Candidate, Annotation | Input], to: Destination
) -> tuple[dict[Candidate, list[Placed]], list[Drawing]]:
    """Match by name. A single file, or loose ROIs, may otherwise go to the present image."""
    if not entries:
        raise InputError("Open the image or the folder that the outlines belong to first.")
    chosen = (one for one, entry in entries.items() if entry is to.present or len(entries) == 1)
    present = next(chosen, None)
    matched, unmatched = match(drawings, list(entries), present)
    if matched:
        return matched, unmatched
    for_one = len(drawings) == 1 or all(one.path.suffix.lower() == ".roi" for one in drawings)
    if present and for_one and (to.only_present or not (drawings[0].image_name and present.file)):
        return {present: [(one, None) for one in drawings]}, []
    raise InputError(
        f"No image fits {named(list(map(image_name, drawings)))}: the images here are "
        f"{named([one.name for one in entries])}. Open the images that were annotated, or give "
        "each image and its file of outlines the same name."
    )


def annotation_for(entry: Annotation | Input, set_name: str, like: Annotation | None) -> Annotation:
    """The annotation that gets the objects. A file that is read for it leaves memory again."""
    if isinstance(entry, Annotation):
        if entry.set_name == set_name:
            return entry
        return Annotation.blank(
            entry.images, entry.grid, like, stack=entry.stack, set_name=set_name
        )
    image = read_image(entry)
    if reference_to(image.pixels, thorough=True):
        image.pixels.levels = None
    return replace(blank_annotation(image, like), set_name=set_name)


def _file(entry: Annotation | Input) -> Input | None:
    if isinstance(entry, Input):
        return entry
    source = entry.image.pixels.file
    return Input("", source.path, source.series or "0", parts=source.parts) if source else None


def place_of(annotation: Annotation) -> tuple[object, ...]:
    """What tells an image or region again after it was closed and opened."""
    return _file(annotation) or annotation.image, annotation.place[1]


def image_name(drawing: Drawing) -> str:
    return drawing.image_name or drawing.path.name
