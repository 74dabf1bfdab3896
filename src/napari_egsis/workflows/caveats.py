"""Why an annotation's result may not be all that its marks and settings would give."""

from collections.abc import Collection, Iterable, Sequence

from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.document import Snapshot
from napari_egsis.project.marks import key_of, parts_of

OUTDATED = "The objects are outdated: strokes or settings have changed since they were found."
OUTDATED_RESULT = "The result is outdated: strokes or settings have changed since it was made."
UNFINISHED = "The run has not been through all frames or slices."
NOT_SPLIT = "Only kept objects are listed, since 'Split into objects' is off."


def caveats(annotation: Annotation, project: Snapshot, *, objects: bool = True) -> list[str]:
    """A sentence for each reason to distrust an annotation's objects or pixel classes."""
    own = annotation.searching if objects else annotation
    result = own.result
    if objects and own.objects.imported and not own.is_marked:
        return []
    try:
        checksums = own.step.checksums(own, parts_of(own), project)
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
    remedy = f"The objects come from the job '{own.step.title}', so choose that first."
    return found + [remedy] * bool(found and own is not annotation)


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
    return bool(set(said) - {NOT_SPLIT})


def warning(said: Sequence[str]) -> str:
    """The caveats of one image, with their remedy."""
    return " ".join([*said, *["Press Segment in the Segment dock."] * wants_a_run(said)])
