"""Why an annotation's result may not be all that its marks and settings would give."""

from collections.abc import Collection, Iterable, Sequence

from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.document import Snapshot
from napari_egsis.project.marks import key_of, parts_of
from napari_egsis.workflows.exports import contents
from napari_egsis.workflows.inputs import checksums_with_inputs

OUTDATED = "The objects are outdated: strokes or settings have changed since they were found."
OUTDATED_RESULT = "The result is outdated: strokes or settings have changed since it was made."
UNFINISHED = "The run has not been through all frames or slices."
NOT_SPLIT = "Only kept objects are listed, since 'Split into objects' is off."
NO_OUTLINE = "The marks have no outline yet, so they are left out."
NO_OBJECTS = (
    "The objects are left out, because the classifier gives regions while 'Split into objects' is "
    "off. To get both, use an object set for each."
)
NO_REGIONS = (
    "The regions are left out, because the image also has objects. To get both, use an object set "
    "for each."
)


def caveats(annotation: Annotation, project: Snapshot, *, objects: bool = True) -> list[str]:
    """A sentence for each reason to distrust an annotation's objects or pixel classes."""
    own = annotation.searching if objects else annotation
    result = own.result
    if objects and own.objects.imported and not own.is_marked:
        return []
    try:
        checksums = checksums_with_inputs(own, parts_of(own), project)
    except InputError:  # The marks cannot be used, so nothing was made from them.
        checksums = {}
    if objects and own.step.shared and not own.wants_objects:
        return [NOT_SPLIT] * bool(checksums)
    wanted = {key_of(part): checksum for part, checksum in checksums.items()}
    outdated = not _finished(result).items() <= wanted.items()
    if objects:
        outdated = result.has_objects and (
            outdated or bool(own.objects.predicted and not result.solved)
        )
    due = own.uses_classifier and not (objects and own.objects.imported)
    said = (OUTDATED if objects else OUTDATED_RESULT) * outdated, shortfall(own, checksums) * due
    found = list(filter(None, said)) or [UNFINISHED] * result.partial
    remedy = f"The objects come from the method '{own.step.title}', so choose that first."
    return found + [remedy] * bool(found and own is not annotation)


def table_caveats(annotation: Annotation, project: Snapshot) -> list[str]:
    """The caveats of all that a table or an export takes from an annotation."""
    if contents.has_regions(annotation):
        said = caveats(contents.source_of_regions(annotation), project, objects=False)
    else:
        said = caveats(annotation, project)
        if contents.has_outline(annotation):
            said += caveats(annotation, project, objects=False)
    return list(dict.fromkeys(said + omissions(annotation)))


def omissions(annotation: Annotation) -> list[str]:
    """A sentence for each part of the user's work that tables and exports do not have."""
    regions, objects = contents.has_regions(annotation), contents.has_objects(annotation)
    unsolved = contents.awaits_keep(annotation) and not annotation.result.labels
    hidden = contents.shows_regions(annotation) and not (regions or annotation.step.shared)
    return [NO_OUTLINE] * unsolved + [NO_OBJECTS] * (regions and objects) + [NO_REGIONS] * hidden


def shortfall(annotation: Annotation, parts: Collection[Grid]) -> str:
    """Say how many of the `parts` have a result, or nothing if all have."""
    result = annotation.result
    done = _finished(result) if result.has_objects == annotation.wants_objects else {}
    count = sum(key_of(part) in done for part in parts)
    if count == len(parts):
        return ""
    if not count:
        return "This image is not segmented yet."
    part, names = next(iter(parts)), annotation.image.geometry(annotation.grid.channel_axis).names
    apart = [names[a] for a in annotation.grid.space if a not in part.space]
    noun = "frames" if apart == ["T"] else "planes" if len(part.space) == 2 else "volumes"
    return f"Only {count} of {len(parts)} {noun} {'is' if count == 1 else 'are'} segmented."


def _finished(result: Result) -> dict[str, str]:
    """The marks' checksum for each part that has a result, without those a run has yet to reach."""
    return {key: marks for key, (marks, _) in result.solved.items() if marks or not result.partial}


def wants_a_run(said: Iterable[str]) -> bool:
    return bool(set(said) - {NOT_SPLIT, NO_OBJECTS, NO_REGIONS})


def warning(said: Sequence[str]) -> str:
    """The caveats of one image, with their remedy."""
    return " ".join([*said, *["Press 'Run' in the Segment dock."] * wants_a_run(said)])
