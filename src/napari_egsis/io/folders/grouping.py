"""Group the files of a folder into images, by the channel, frame and plane in their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product
from os.path import relpath
from pathlib import Path
from typing import Any, NamedTuple

from napari_egsis.io.folders.completeness import Expected, Names, Values, gaps_in
from napari_egsis.io.folders.inputs import Input, same_name_problem
from napari_egsis.io.folders.meanings import settle
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.patterns import EACH_FILE, compile_pattern
from napari_egsis.io.folders.questions import question_about
from napari_egsis.io.folders.tokens import AXIS_WORDS, Name, Token, channel_name
from napari_egsis.io.folders.wells import Place, place_from, places_in

Skipped = dict[Path, str]
"""The reason for each file that is left out."""
_GROUPED = (".tif", ".tiff", ".stk", ".png", ".jpg", ".jpeg", ".bmp", ".pgm")
"""Instruments write a file per plane in these formats. Any other needs the user's pattern."""
_SERIES = 3
"""Beside so many frames or planes, a channel with one was not meant to have more."""


class Grouping(NamedTuple):
    inputs: list[Input]
    skipped: Skipped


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
    values: dict[tuple[str, str], Values] = defaultdict(dict)
    for token in (token for name in files.values() for token in name.tokens):
        values[token.family].setdefault(token.value, token)
    groups: dict[Any, Names] = defaultdict(dict)
    for path, name in files.items():
        name.tokens = [token for token in name.tokens if token.axis in along]
        families = sorted(token.family for token in name.tokens if len(values[token.family]) > 1)
        key = name.without(name.tokens) if families else name.text
        groups[key, *families][path] = name
    expected = Expected(values, list(groups.values()))
    images = [_image(folder, own, families, expected) for (_, *families), own in groups.items()]
    for number, guessed in enumerate(places_in([image.name for image in images])):
        if not (stated := images[number].place).well:
            site = guessed.site if stated.site is None else stated.site
            images[number] = replace(images[number], place=Place(guessed.well, site))
    return Grouping(images, skipped)


def _read_names(
    texts: Mapping[Path, str], pattern: str | None, whole: Collection[Path], *, ask: bool
) -> Names:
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
        raise question_about(doubts)
    doubtful = {token.family for _, token in doubts}
    for name in files.values():
        name.tokens = [token for token in name.tokens if token.family not in doubtful]
    return files


def _single_shots(files: Names) -> dict[Path, str]:
    """The files of a channel that was taken once, beside the other channels' stacks or series."""
    found: dict[Path, str] = {}
    for axis in "TZ":
        paths, values = defaultdict(list), defaultdict(set)
        for path, name in files.items():
            own = {token.axis: token.value for token in name.tokens}
            if "C" in own and axis in own:
                paths[own["C"]].append(path)
                values[own["C"]].add(own[axis])
        if any(len(own) >= _SERIES for own in values.values()):
            reason = f"a channel with one {AXIS_WORDS[axis]}, where the others have several"
            found |= {path: reason for c in paths if len(values[c]) == 1 for path in paths[c]}
    return found


def _image(
    folder: Path, files: Names, families: list[tuple[str, str]], expected: Expected
) -> Input:
    first, name = next(iter(files.items()))
    place = place_from(name.fields)
    if not families:
        title = name.text.replace("/", "_")
        return Input(title, first, problem=same_name_problem(files), place=place)
    in_a_plate = bool(place.well or places_in([name.masked()])[0].well)
    axes = {one[0]: expected.along(one, files, in_a_plate=in_a_plate) for one in families}
    found = defaultdict(list)
    for path, own in files.items():
        values = {token.axis: token.value for token in own.tokens}
        found[tuple(values[axis] for axis in axes)].append(path)
    title = name.title or folder.name
    problem = gaps_in(axes, found)
    paths = list(files) if problem else [found[cell][0] for cell in product(*axes.values())]
    if len(paths) == 1 and not problem:
        return _image(folder, files, [], expected)
    parts = Parts(
        files=tuple(Path(relpath(path, paths[0].parent)).as_posix() for path in paths),
        shape=tuple(len(axes.get(axis, [None])) for axis in AXIS_WORDS),
        channels=_channel_names(list(axes.get("C", {}).values())),
        seconds=expected.seconds(list(axes.get("T", {}).values())),
    )
    return Input(title, paths[0], None, problem, parts, place)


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
