"""The images in a file, a folder or a plate. No pixel is read to list them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.datasets import images_folder
from napari_egsis.io.folders.files import group_folder, plain_stem
from napari_egsis.io.folders.inputs import Input, with_unique_names
from napari_egsis.io.folders.patterns import EACH_FILE
from napari_egsis.io.folders.summary import grouping_lines, skipped_lines
from napari_egsis.io.folders.tokens import FileName
from napari_egsis.io.folders.wells import Place, place_from, places_in
from napari_egsis.io.formats import endings
from napari_egsis.io.formats.endings import is_dicom, is_zarr, open_source, stored_files
from napari_egsis.io.source.image import SeveralSeriesError

_DEPTH = 3
"""How many folders deep a field lies in an OME-Zarr plate."""
_FIELD = re.compile(r"(?P<row>[A-Za-z]{1,2})/(?P<column>\d+)/(?:\D*(?P<site>\d+)|[^/]+)")


@dataclass(frozen=True)
class Listing:
    path: Path
    inputs: tuple[Input, ...]
    pattern: str | None = None
    skipped: Mapping[Path, str] = field(default_factory=dict)
    """The reason for each file that is not part of an image."""

    def summary(self) -> list[str]:
        return [*grouping_lines(self.inputs), *skipped_lines(self.skipped)]


def list_images(path: Path, pattern: str | None = None, series: str | None = None) -> Listing:
    """List the images of a file, a folder or a data set. `series` picks one of a file's.

    `series` may also be the name of one image that several of a folder's files make.
    """
    path = path.absolute()
    with reading(path, "an image or a folder"):
        path.stat()
    if not path.is_dir() or is_zarr(path) or (path / endings.DICOM_INDEX).exists():
        if pattern not in (None, EACH_FILE):
            raise InputError(f"A pattern groups the files of a folder, and {path} is one image.")
        name = plain_stem(path)
        place = place_from(FileName.guessed(name).fields)
        alone = Input(name, path, place=place if place.well else places_in([name])[0])
        return Listing(path, with_unique_names(_within(alone, series)))
    grouped, skipped = group_folder(folder := images_folder(path), pattern)
    if chosen := [one for one in grouped if one.parts and one.name == series]:
        return Listing(path, with_unique_names(chosen), pattern)
    found: list[Input] = []
    further: set[Path] = set()
    for one in grouped:
        if one.parts or one.problem:
            found.append(replace(one, series=series))
        elif one.path not in further:  # A set of files is read through the first that lists others.
            further.update(stored_files(one.path)[1:])
            found += _within(one, series)
    found = [one for one in found if one.parts or one.path not in further]
    skipped = {file: reason for file, reason in skipped.items() if file not in further}
    if not found:
        fitting = f" that fit the pattern {pattern}" * (pattern not in (None, EACH_FILE))
        raise InputError(" ".join([f"{folder} holds no images{fitting}.", *skipped_lines(skipped)]))
    if len(found) == 1 and is_dicom(found[0].path):  # DICOM files are only numbered.
        found = [replace(found[0], name=plain_stem(folder))]
    found.sort(key=lambda one: _natural_sort_key(one.name))
    return Listing(path, with_unique_names(found), pattern, skipped)


def _within(file: Input, series: str | None) -> list[Input]:
    """List a file's series. Zarr fields are named by their path, since each well has a "0"."""
    path, inner = file.path, tuple[str, ...]()
    if path.is_dir() and (roots := list(filter(is_zarr, path.parents[:_DEPTH]))):
        inner = path.relative_to(roots[-1]).parts
        name = "_".join([plain_stem(roots[-1]), *inner])
        file = replace(file, name=name, place=_field_place(inner))
    if not (titles := _series_in(path)):
        return [replace(file, series=series)]
    if is_zarr(path):
        labels, places = titles, [_field_place((*inner, title)) for title in titles]
    else:
        labels, places = [str(number) for number in range(len(titles))], places_in(titles)
    found = [
        Input(_joined(file.name, label), path, str(n), place=place if place.well else file.place)
        for n, (label, place) in enumerate(zip(labels, places, strict=True))
    ]
    if series is None:
        return found
    chosen = [one for one, own in zip(found, titles, strict=True) if series in (one.series, own)]
    return chosen if len(chosen) == 1 else [Input(_joined(file.name, series), path, series)]


def _field_place(inner: Sequence[str]) -> Place:
    match = _FIELD.fullmatch("/".join(inner))
    return place_from(match.groupdict()) if match else Place()


def _joined(name: str, label: str) -> str:
    return name + "_" + re.sub(r"[^\w-]+", "_", label)


def _natural_sort_key(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _series_in(path: Path) -> Sequence[str]:
    """The titles of a file's series, or an empty list if it holds one image.

    A reader lists the titles, and decodes no pixel, when it is asked for an absent series.
    """
    try:
        open_source(path, "\0")
    except SeveralSeriesError as error:
        if len(error.titles) > 1:
            return error.titles
    except InputError:
        pass  # The error is reported when the image is read.
    return []
