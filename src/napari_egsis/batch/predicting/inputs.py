"""The images in a file, a folder or a plate."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.datasets import case_key, files_by_case, images_folder
from napari_egsis.io.formats.endings import ENDINGS, is_zarr, open_source, stored_files
from napari_egsis.io.source.image import SeveralSeriesError

_DEPTH = 3
"""Of a field in its plate."""


@dataclass(frozen=True)
class Input:
    name: str
    """Of its result, without an ending."""
    path: Path
    series: str | None = None
    problem: str = ""


def find_inputs(path: Path, series: str | None = None) -> list[Input]:
    """Of a data set, its images. Of a file that holds several, each, unless `series` names one."""
    path = path.absolute()
    with reading(path, "an image or a folder"):
        path.stat()
    if not path.is_dir() or is_zarr(path):
        return _unique(_within(path, series))
    found: list[Input] = []
    named = files_by_case(images_folder(path))
    parts = _further_files([files[0] for files in named.values() if len(files) == 1])
    for name, files in named.items():
        if len(files) > 1:
            twins = " and ".join(file.name for file in files)
            found.append(Input(name, files[0], None, f"{twins} have the same name. Rename one."))
        elif files[0] not in parts:
            found += _within(files[0], series)
    if not found:
        raise InputError(f"{path} holds no images ({', '.join(ENDINGS)}).")
    return _unique(sorted(found, key=lambda one: _naturally(one.name)))


def _further_files(paths: list[Path]) -> set[Path]:
    """Of multi-file OME-TIFFs. Each is read through the first of its files that lists others."""
    parts: set[Path] = set()
    for path in paths:
        if path not in parts:
            parts.update(stored_files(path)[1:])
    return parts


def _within(path: Path, series: str | None) -> list[Input]:
    """A part of a Zarr is named from its root on, since many wells have a field "0"."""
    above = path.parents[:_DEPTH] if path.is_dir() else ()
    root = [path, *filter(is_zarr, above)][-1]
    name = "_".join([case_key(root), *path.relative_to(root).parts])
    if not (labels := _series_in(path)):
        return [Input(name, path, series)]
    found = [
        Input(name + "_" + re.sub(r"[^\w-]+", "_", label), path, str(number))
        for number, label in enumerate(labels)
    ]
    if series is None:
        return found
    chosen = [
        one for one, label in zip(found, labels, strict=True) if series in (one.series, label)
    ]
    return chosen[:1] or [Input(name + "_" + re.sub(r"[^\w-]+", "_", series), path, series)]


def _naturally(name: str) -> list[str]:
    """So that 2 comes before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _series_in(path: Path) -> list[str]:
    """A plate's fields by their wells, and any other series by their numbers. None if it is one.

    Readers list them when they are asked for one that is absent, before they decode any pixel.
    """
    try:
        open_source(path, "\0")
    except SeveralSeriesError as error:
        if len(error.names) > 1:
            return [
                entry.split(": ")[-1 if path.is_dir() else 0].rstrip(":") for entry in error.names
            ]
    except InputError:
        pass  # It is named when its turn comes.
    return []


def _unique(found: list[Input]) -> list[Input]:
    """Also where the file system ignores case."""
    counts = Counter(one.name.casefold() for one in found)
    clash = "Another image's result would have the same name. Rename one."
    return [
        replace(x, problem=x.problem or clash) if counts[x.name.casefold()] > 1 else x
        for x in found
    ]
