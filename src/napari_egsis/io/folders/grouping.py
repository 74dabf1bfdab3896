"""Group the files of a folder into images, by the channel, frame and plane in their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product
from os.path import relpath
from pathlib import Path
from typing import Any, NamedTuple

from napari_egsis.io.folders.completeness import ExpectedFiles, Names, Values, missing_files_problem
from napari_egsis.io.folders.inputs import Input, same_name_problem
from napari_egsis.io.folders.meanings import resolve_tokens
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.patterns import EACH_FILE, compile_pattern
from napari_egsis.io.folders.questions import ambiguity_error
from napari_egsis.io.folders.tokens import AXIS_WORDS, FileName, Token, channel_name
from napari_egsis.io.folders.wells import Place, place_from, places_in

Skipped = dict[Path, str]
"""The reason for each file that is left out."""
_GROUPED = (".tif", ".tiff", ".stk", ".png", ".jpg", ".jpeg", ".bmp", ".pgm")
"""Only files in these formats are grouped without a pattern: instruments write planes in them."""
_MIN_SERIES = 3
"""A channel with one frame or plane is skipped if another channel has at least this many."""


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
    """Group files by `texts`, which has each one's path within the folder, without its ending.

    The `whole` files are not grouped. Ambiguous names raise with `ask`, and else stay apart.
    """
    files = _read_names(texts, pattern, whole, ask=ask)
    skipped = {path: "not of the pattern" for path in texts if path not in files}
    skipped |= _channels_taken_once(files) if along != "C" else {}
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
    expected = ExpectedFiles(values, list(groups.values()))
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
        return {path: FileName.matched(match) for path, match in matches.items() if match}
    files = {path: FileName.guessed(text) for path, text in texts.items()}
    for path, name in files.items():
        if pattern or path in whole or not path.name.lower().endswith(_GROUPED):
            name.tokens = []
    ambiguous = resolve_tokens(list(files.values()))
    if ambiguous and ask:
        raise ambiguity_error(ambiguous)
    uncertain = {token.family for _, token in ambiguous}
    for name in files.values():
        name.tokens = [token for token in name.tokens if token.family not in uncertain]
    return files


def _channels_taken_once(files: Names) -> dict[Path, str]:
    """The files of a channel that was taken once, beside the other channels' stacks or series."""
    found: dict[Path, str] = {}
    for axis in "TZ":
        paths, values = defaultdict(list), defaultdict(set)
        for path, name in files.items():
            own = {token.axis: token.value for token in name.tokens}
            if "C" in own and axis in own:
                paths[own["C"]].append(path)
                values[own["C"]].add(own[axis])
        if any(len(own) >= _MIN_SERIES for own in values.values()):
            reason = f"a channel with one {AXIS_WORDS[axis]}, where the others have several"
            found |= {path: reason for c in paths if len(values[c]) == 1 for path in paths[c]}
    return found


def _image(
    folder: Path, files: Names, families: list[tuple[str, str]], expected: ExpectedFiles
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
    problem = missing_files_problem(axes, found)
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
    """The channels' names. Channels numbered from 1 get none, so that they fit any classifier."""
    names = tuple(map(channel_name, tokens))
    counted = all(
        token.number == number and re.fullmatch(r"\D*\d+", token.text)
        for number, token in enumerate(tokens, 1)
    )
    if counted:
        return ()
    return names if len(set(names)) == len(names) else tuple(token.text for token in tokens)
