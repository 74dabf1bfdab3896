"""Tell the user how a folder's files were grouped, and which were skipped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_egsis.core.words import counted
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.folders.tokens import AXIS_WORDS

if TYPE_CHECKING:
    import pandas as pd

_MAX_CHARACTERS = 160
_COLUMNS = ("image", "well", "site", "channel", "frame", "plane", "file", "remark")


def grouping_lines(inputs: Sequence[Input]) -> list[str]:
    """A sentence for each kind of image that several files make, with an example."""
    kinds = defaultdict(list)
    for one in inputs:
        if one.parts and not one.problem:
            kinds[_layout(one.parts)].append(one)
    lines = []
    for layout, images in kinds.items():
        first, count = images[0], len(images)
        files, depth = first.files(), 2 if len(first.folders()) > 1 else 1
        start, end = (Path(*path.parts[-depth:]) for path in (files[0], files[-1]))
        lines.append(
            f"{counted(count * len(files), 'file')} make {counted(count, 'image')} of {layout}. "
            f"{first.name} is {start} {'to' if files[2:] else 'and'} {end}."
        )
    if broken := [one.name for one in inputs if one.parts and one.problem]:
        lines.append(f"Files are missing or doubled in {_shortened(broken)}.")
    return lines


def skipped_lines(skipped: Mapping[Path, str]) -> list[str]:
    names = defaultdict(list)
    for path, reason in skipped.items():
        names[reason].append(path.name)
    return [f"Skipped ({reason}): {_shortened(own)}." for reason, own in names.items()]


def files_table(
    folder: Path, inputs: Sequence[Input], skipped: Mapping[Path, str]
) -> "pd.DataFrame":
    """A row for each file, with its image, channel, frame and plane, or why it is skipped."""
    import pandas as pd  # Slow to load.

    def row(path: Path, **entries: str | int) -> dict[str, str | int]:
        inner = path.is_relative_to(folder) and path != folder
        return {"file": path.relative_to(folder).as_posix() if inner else path.name, **entries}

    rows = []
    for one in inputs:
        shared = {"image": one.name, **one.place.columns()}
        shared |= {"remark": one.problem} if one.problem else {}
        for number, path in enumerate(one.files()):
            cell = _cell(one.parts, number) if one.parts and not one.problem else {}
            rows.append(row(path, **shared, **cell))
    rows += [row(path, remark=f"Skipped ({why}).") for path, why in skipped.items()]
    table = pd.DataFrame(rows, dtype=object).fillna("")
    return table[[name for name in _COLUMNS if name in table]]


def _cell(parts: Parts, number: int) -> dict[str, str | int]:
    """A file's channel, counted from 1, and its frame and plane, counted from 0."""
    channel, frame, plane = map(int, np.unravel_index(number, parts.shape))
    values = parts.channels[channel] if parts.channels else channel + 1, frame, plane
    cells = zip(AXIS_WORDS.values(), values, parts.shape, strict=True)
    return {word: value for word, value, count in cells if count > 1}


def _layout(parts: Parts) -> str:
    names = f" ({', '.join(parts.channels)})" * bool(parts.channels)
    return " × ".join(
        counted(count, word) + names * (axis == "C")
        for (axis, word), count in zip(AXIS_WORDS.items(), parts.shape, strict=True)
        if count > 1
    )


def _shortened(names: Sequence[str]) -> str:
    """List as many names as fit on a few lines, and count the rest."""
    names = list(dict.fromkeys(names))
    count = max(int(np.searchsorted(np.cumsum([len(name) for name in names]), _MAX_CHARACTERS)), 1)
    return ", ".join(names[:count]) + f" and {len(names) - count:,} more" * (len(names) > count)
