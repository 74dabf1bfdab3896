"""Find the image that each drawing is for, by the names of files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.formats.endings import ending_of, stem_of
from napari_egsis.io.outlines.reading.drawing import Drawing
from napari_egsis.io.outlines.reading.painting import Placed, Plane

_LAST_WORD = re.compile(r"(.+?)[ _.-]+[^\W\d_]{3,}")
"""A word that a program adds to an image's name, as in "a_RoiSet" or "a.tif"."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """An image that drawings may be for."""

    name: str
    file: Input | None

    def is_series(self, series: str | None) -> bool:
        return series is None or not self.file or (self.file.series or "0") == series


@dataclass(frozen=True)
class _Entry:
    image: Candidate
    plane: Plane | None = None
    folders: tuple[str, ...] = ()


def match(
    drawings: Sequence[Drawing], images: Sequence[Candidate], present: Candidate | None
) -> tuple[dict[Candidate, list[Placed]], list[Drawing]]:
    """Return the drawings of each image, and those without an image.

    If a name fits several images, the one with the same folders wins, then the `present` one, and
    then the one that the drawing's file is named after.
    """
    tables, rivals = _tables(images), defaultdict(list)
    counts = Counter(drawing.path for drawing in drawings)
    present = present if len(drawings) == 1 else None
    for drawing in drawings:
        folders = _parts(drawing.image_name or str(drawing.path.absolute()))[:-1]
        for rank, (table, name) in enumerate(_names(drawing, alone=counts[drawing.path] == 1)):
            own = tables[table].get(name, ())
            if entries := [one for one in own if one.image.is_series(drawing.series)]:
                entry, depth = _best(entries, folders, drawing, present)
                rivals[entry].append(((-rank, depth), drawing))
                break
    matched: dict[Candidate, list[Placed]] = defaultdict(list)
    for entry, scored in rivals.items():
        matched[entry.image] += [(one, entry.plane) for one in _winners(scored, entry.image)]
    used = {drawing for placed in matched.values() for drawing, _ in placed}
    return dict(matched), [drawing for drawing in drawings if drawing not in used]


def _tables(images: Sequence[Candidate]) -> dict[str, dict[str, list[_Entry]]]:
    """The images by their files' "name", and by the "stem" of those and of their own names."""
    tables: dict[str, dict[str, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
    for image in images:
        stems = {_stem(_parts(image.name)[-1]): _Entry(image)}
        parts = image.file.parts if image.file else None
        for number, path in enumerate(image.file.files() if image.file else ()):
            *folders, name = _parts(str(path))
            t, z = map(int, np.unravel_index(number, parts.shape)[1:]) if parts else (0, 0)
            plane = (t, z) if parts and max(parts.shape[1:]) > 1 else None
            entry = stems[_stem(name)] = _Entry(image, plane, tuple(folders))
            tables["name"][name].append(entry)
        for stem, entry in stems.items():
            tables["stem"][stem].append(entry)
    return tables


def _names(drawing: Drawing, *, alone: bool) -> Iterator[tuple[str, str]]:
    """The table and the name to look for, the surest first. labelme's export changes endings."""
    if drawing.image_name:
        name = _parts(drawing.image_name)[-1]
        yield from (("name", name), ("stem", name), ("stem", _stem(name)))
    name = _parts(drawing.path.stem)[-1] if alone else ""
    while name:
        yield from (("name", name), ("stem", name))
        shorter = _LAST_WORD.fullmatch(name)
        is_roi = drawing.path.suffix.lower() == ".roi"  # "1 nucleus.roi" is not for the image "1".
        name = shorter[1] if shorter and not is_roi else ""


def _best(
    entries: Sequence[_Entry], folders: Sequence[str], drawing: Drawing, present: Candidate | None
) -> tuple[_Entry, int]:
    """The entry whose path ends most like the drawing's, and how many folders they share."""
    depths = [sum(takewhile(bool, map(eq, one.folders[::-1], folders[::-1]))) for one in entries]
    deepest, own_name = max(depths), None if drawing.image_name else drawing.path.stem
    best = [one for one, depth in zip(entries, depths, strict=True) if depth == deepest]
    best = [one for one in best if one.image is present] or best
    best = [one for one in best if one.image.name == own_name] or best
    if len(best) > 1:
        raise InputError(
            f"'{drawing.image_name or drawing.path.name}' fits both '{best[0].image.name}' and "
            f"'{best[1].image.name}'. Go to the right image, and import a file for it alone."
        )
    return best[0], deepest


def _winners(rivals: Sequence[tuple[tuple[int, int], Drawing]], image: Candidate) -> list[Drawing]:
    """Several files may add to one image, but drawings that name different images may not."""
    top = max((score for score, drawing in rivals if drawing.image_name), default=None)
    winners = [drawing for score, drawing in rivals if score == top or not drawing.image_name]
    names = sorted({"/".join(_parts(one.image_name)) for one in winners if one.image_name})
    if len(names) > 1:
        raise InputError(
            f"Both '{names[0]}' and '{names[1]}' fit the image '{image.name}'. Put the image in a "
            "folder with the right one of these names."
        )
    return winners


def _parts(path: str) -> list[str]:
    """A path's folders and name, from any system. macOS stores accents decomposed."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def _stem(name: str) -> str:
    """A name without its ending, if that is an image's. "well.a" and "well.b" stay apart."""
    return stem_of(Path(name)) if ending_of(Path(name)) else name
