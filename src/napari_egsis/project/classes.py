"""The names and colors of classes, which all the images of a project share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.io.reports.pictures import CLASS_COLORS


@dataclass(frozen=True)
class Class:
    id: int
    name: str
    color: str


def usual_class(label: int) -> Class:
    if label == BACKGROUND:
        return Class(label, "background", CLASS_COLORS[0])
    color = CLASS_COLORS[1 + (label - OBJECT) % (len(CLASS_COLORS) - 1)]
    return Class(label, "object" if label == OBJECT else f"class {label}", color)


def completed(classes: Iterable[Class], painted: Iterable[int] = ()) -> tuple[Class, ...]:
    """The classes by id, with default ones for background, object and other `painted` ids."""
    known = {entry.id: entry for entry in classes}
    ids = sorted({BACKGROUND, OBJECT, *known, *painted})
    return tuple(known.get(label) or usual_class(label) for label in ids)


def merged(
    ours: Iterable[Class], theirs: Iterable[Class], used: Collection[int]
) -> tuple[tuple[Class, ...], dict[int, int]]:
    """Join two lists of classes by name, and return the new id of each of `theirs` that moves.

    A new class keeps its id, unless one of `ours` has that and is `used` or has been named.
    """
    known, moves = {entry.id: entry for entry in completed(ours, used)}, {}
    theirs = [entry for entry in theirs if entry.id != BACKGROUND]
    by_name = {entry.name: entry.id for entry in known.values() if entry.id != BACKGROUND}
    taken = {label for label, entry in known.items() if entry.name != usual_class(label).name}
    taken |= {*used, *(by_name[entry.name] for entry in theirs if entry.name in by_name)}
    for entry in theirs:
        if (label := by_name.get(entry.name)) is None:
            free = max([*known, *(one.id for one in theirs)]) + 1
            label = free if entry.id in taken else entry.id
            usual = entry.color == usual_class(entry.id).color
            color = usual_class(label).color if usual else entry.color
            known[label], by_name[entry.name] = replace(entry, id=label, color=color), label
            taken.add(label)
        if label != entry.id:
            moves[entry.id] = label
    return completed(known.values()), moves
