"""Group the files of a folder into images, by the channel, frame and plane in their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from os.path import relpath
from pathlib import Path
from typing import Any, NamedTuple

from napari_egsis.errors import InputError
from napari_egsis.io.folders.meanings import settle, usual_step
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.patterns import EACH_FILE, compile_pattern, pattern_for
from napari_egsis.io.folders.tokens import Certainty, Name, Token, channel_name
from napari_egsis.io.folders.wells import Place, place_from, places_in

AXIS_WORDS = {"C": "channel", "T": "frame", "Z": "plane"}
_GROUPED = (".tif", ".tiff", ".stk", ".png", ".jpg", ".jpeg", ".bmp", ".pgm")
"""Instruments write a file per plane in these formats. Any other needs the user's pattern."""
_NAMED, _SERIES = 3, 3
_Files = dict[Path, Name]
_Values = dict[Any, Token]
"""The tokens of one axis, by their numbers or else their words."""


@dataclass(frozen=True)
class Input:
    """One image of a folder or of a file."""

    name: str
    """Of its result, without an ending."""
    path: Path
    """Its file, or the first of its `parts`."""
    series: str | None = None
    problem: str = ""
    parts: Parts | None = None
    place: Place = field(default_factory=Place)

    def files(self) -> list[Path]:
        """Those that their names put together."""
        return self.parts.paths(self.path) if self.parts else [self.path]

    def folders(self) -> set[Path]:
        return {path.parent for path in self.files()}


class Grouping(NamedTuple):
    inputs: list[Input]
    skipped: dict[Path, str]
    """The reason for each file that is left out."""


class AmbiguousNamesError(InputError):
    """The names may or may not be those of one image's files, and the user has to say which."""

    question: str = ""
    pattern: str = ""
    """The pattern that joins the files."""


def group_files(
    folder: Path,
    texts: Mapping[Path, str],
    pattern: str | None = None,
    whole: Collection[Path] = (),
    *,
    along: str = "CTZ",
    ask: bool = True,
) -> Grouping:
    """`texts` has each file's path within the folder, without its ending.

    The `whole` files stay apart, and so do doubtful ones without `ask`.
    """
    files = _read_names(texts, pattern, whole, ask=ask)
    skipped = {path: "not of the pattern" for path in texts if path not in files}
    skipped |= _single_shots(files) if along != "C" else {}
    files = {path: name for path, name in files.items() if path not in skipped}
    values: dict[tuple[str, str], _Values] = defaultdict(dict)
    for token in (token for name in files.values() for token in name.tokens):
        values[token.family].setdefault(_value(token), token)
    groups: dict[Any, _Files] = defaultdict(dict)
    for path, name in files.items():
        name.tokens = [token for token in name.tokens if token.axis in along]
        families = sorted(token.family for token in name.tokens if len(values[token.family]) > 1)
        key = name.without(name.tokens) if families else name.text
        groups[key, *families][path] = name
    expected = _Expected(values, list(groups.values()))
    images = [_image(folder, own, families, expected) for (_, *families), own in groups.items()]
    guessed = places_in([image.name for image in images])
    placed = [
        replace(image, place=image.place if image.place.well else _joined(image.place, place))
        for image, place in zip(images, guessed, strict=True)
    ]
    return Grouping(placed, skipped)


def with_unique_names(found: list[Input]) -> tuple[Input, ...]:
    """Images whose names clash get a problem, also where the file system ignores case."""
    counts = Counter(one.name.casefold() for one in found)
    clash = "Another image's result would have the same name. Rename one."
    return tuple(
        replace(x, problem=x.problem or clash) if counts[x.name.casefold()] > 1 else x
        for x in found
    )


def _read_names(
    texts: Mapping[Path, str], pattern: str | None, whole: Collection[Path], *, ask: bool
) -> _Files:
    if pattern and pattern != EACH_FILE:
        expression = compile_pattern(pattern)
        matches = {path: expression.fullmatch(text) for path, text in texts.items()}
        return {path: Name.matched(match) for path, match in matches.items() if match}
    files = {path: Name.guessed(text) for path, text in texts.items()}
    for path, name in files.items():
        if pattern or path in whole or not path.name.lower().endswith(_GROUPED):
            name.tokens = []
    doubts = settle(list(files.values()))
    if doubts and ask:
        raise _question(doubts)
    doubtful = {token.family for _, token in doubts}
    for name in files.values():
        name.tokens = [token for token in name.tokens if token.family not in doubtful]
    return files


def _single_shots(files: _Files) -> dict[Path, str]:
    """The files of a channel that was taken once, beside the other channels' stacks or series."""
    found: dict[Path, str] = {}
    for axis in "TZ":
        paths, values = defaultdict(list), defaultdict(set)
        for path, name in files.items():
            own = {token.axis: _value(token) for token in name.tokens}
            if "C" in own and axis in own:
                paths[own["C"]].append(path)
                values[own["C"]].add(own[axis])
        if any(len(own) >= _SERIES for own in values.values()):
            reason = f"a channel with one {AXIS_WORDS[axis]}, where the others have several"
            found |= {path: reason for c in paths if len(values[c]) == 1 for path in paths[c]}
    return found


def _question(doubts: list[tuple[Name, Token]]) -> AmbiguousNamesError:
    name, token = doubts[0]
    other = next(n for n, t in doubts if n is not name and n.without([t]) == name.without([token]))
    question = (
        f"The files {name.text} and {other.text} may be {AXIS_WORDS[token.axis]}s of one image, "
        "or separate images."
    )
    pattern = pattern_for(name, name.tokens)
    error = AmbiguousNamesError(
        f'{question} To join such files, give --pattern "{pattern}". To keep them apart, give '
        f"--pattern {EACH_FILE}."
    )
    error.question, error.pattern = question, pattern
    return error


class _Expected:
    """The channels, frames and planes that an image should have, going by the whole folder."""

    def __init__(self, values: Mapping[tuple[str, str], _Values], groups: list[_Files]) -> None:
        self._values = values
        self._panels = {frozenset(_values_in(files, "C")) for files in groups}
        self._steps = {key: usual_step(list(own)) for key, own in values.items() if key[0] != "C"}

    def along(self, family: tuple[str, str], files: _Files, *, in_a_plate: bool) -> _Values:
        """In their order. Those that the image lacks are another image's, or made up."""
        every, own = self._values[family], _values_in(files, family[0])
        first = next(iter(own.values()))
        if first.certainty == Certainty.STAIN:  # A folder may hold several panels of stains.
            wanted = set().union(*(panel for panel in self._panels if panel >= own.keys()))
        elif first.axis == "C":
            wanted = set(every)
        elif first.timed or self._steps[family] != 1:
            wanted = set(own)
        else:
            wanted = set(range(min(every if in_a_plate else own), max(own) + 1))
        known = every | own if first.axis == "C" else own
        ordered = sorted(wanted, key=lambda value: (isinstance(value, str), value))
        return {value: known.get(value, first._replace(text=str(value))) for value in ordered}


def _image(
    folder: Path, files: _Files, families: list[tuple[str, str]], expected: _Expected
) -> Input:
    first, name = next(iter(files.items()))
    place = place_from(name.fields)
    if not families:
        twins = " and ".join(path.name for path in files)
        problem = f"{twins} have the same name. Rename or remove one." * (len(files) > 1)
        return Input(name.text.replace("/", "_"), first, None, problem, None, place)
    in_a_plate = bool(place.well or places_in([name.masked()])[0].well)
    axes = {one[0]: expected.along(one, files, in_a_plate=in_a_plate) for one in families}
    found = defaultdict(list)
    for path, own in files.items():
        values = {token.axis: _value(token) for token in own.tokens}
        found[tuple(values[axis] for axis in axes)].append(path)
    title = _title(name.without(name.tokens)) or folder.name
    if problem := _gaps(axes, found):
        paths = list(files)
    else:
        paths = [found[cell][0] for cell in product(*axes.values())]
    frames = list(axes.get("T", {}).values())
    parts = Parts(
        files=tuple(Path(relpath(path, paths[0].parent)).as_posix() for path in paths),
        shape=tuple(len(axes.get(axis, [None])) for axis in AXIS_WORDS),
        channels=_channel_names(list(axes.get("C", {}).values())),
        seconds=tuple(token.number or 0 for token in frames if token.timed),
    )
    return Input(title, paths[0], None, problem, parts, place)


def _gaps(axes: dict[str, _Values], found: Mapping[tuple[Any, ...], list[Path]]) -> str:
    """What keeps the files from making a whole image."""

    def spoken(cell: tuple[Any, ...], among: Sequence[str]) -> str:
        tokens = (axes[axis][value] for axis, value in zip(among, cell, strict=True))
        return ", ".join(f"{AXIS_WORDS[token.axis]} {token.text}" for token in tokens)

    for cell, paths in found.items():
        if len(paths) > 1:
            twins = " and ".join(path.name for path in paths[:_NAMED])
            return f"{twins} are both its {spoken(cell, list(axes))}. Remove one."
    missing = [
        spoken((value,), axis)
        for i, (axis, values) in enumerate(axes.items())
        for value in values.keys() - {cell[i] for cell in found}
    ]
    if not missing:
        cells = (cell for cell in product(*axes.values()) if cell not in found)
        missing = [spoken(cell, list(axes)) for cell in cells]
    more = f", and {len(missing) - _NAMED} more" * (len(missing) > _NAMED)
    return (
        f"It has no file for {'; '.join(sorted(missing)[:_NAMED])}{more}. Add what is missing or, "
        "if the files are grouped wrongly, give a pattern for their names."
    ) * bool(missing)


def _value(token: Token) -> Any:
    return token.text.lower() if token.number is None else token.number


def _values_in(files: _Files, axis: str) -> _Values:
    return {_value(t): t for name in files.values() for t in name.tokens if t.axis == axis}


def _title(pieces: tuple[str, ...]) -> str:
    """What is left of a name, without the separators that stood beside its tokens."""
    text = "".join(piece.rstrip("_ -./") for piece in pieces)
    return text.strip("_ -./").replace("/", "_")


def _channel_names(tokens: list[Token]) -> tuple[str, ...]:
    """Channels that only count from 1 need no names, so they fit any classifier's."""
    names = tuple(map(channel_name, tokens))
    counted = all(
        token.number == number and re.fullmatch(r"\D*\d+", token.text)
        for number, token in enumerate(tokens, 1)
    )
    if counted:
        return ()
    return names if len(set(names)) == len(names) else tuple(token.text for token in tokens)


def _joined(stated: Place, guessed: Place) -> Place:
    return Place(guessed.well, guessed.site if stated.site is None else stated.site)
