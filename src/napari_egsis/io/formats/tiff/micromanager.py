"""Micro-Manager's acquisitions: an image per stage position, with its sizes, times and channels."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import tifffile

from napari_egsis.io.formats.tiff import ome_xml, tags
from napari_egsis.io.formats.tiff.images import TiffImage, images_in
from napari_egsis.io.formats.tiff.metadata import Metadata, lengths, refusal, times
from napari_egsis.io.formats.tiff.ome_files import document_of
from napari_egsis.io.source.image import Source

_AXES = {"T": "time", "Z": "z", "C": "channel"}
_TAG, _INDEX = "MicroManagerMetadata", "NDTiff.index"
_KIND = "a Micro-Manager acquisition"
Opener = Callable[[Path], Any]
"""Opens a TiffFile, which stays open until the image has been read."""


@dataclass(frozen=True)
class _PlaneEntry:
    """Where a plane of an image stack or an NDTiff is stored, according to the files' index."""

    axes: dict[str, Any]
    file: Path
    offset: int
    """The offset of the plane's tags or, in NDTiff, of its pixels."""
    text: tuple[int, int] | None = None
    """In NDTiff, the offset and the length of the plane's metadata."""

    def page(self, opener: Opener) -> Any:
        tiff = opener(self.file)
        first = tiff.pages.first
        if self.text is None:
            return tifffile.TiffFrame(tiff, 0, offset=self.offset, keyframe=first)
        place = {"dataoffsets": (self.offset,), "databytecounts": first.databytecounts}
        return tifffile.TiffFrame(tiff, 0, keyframe=first, **place)

    def metadata(self, opener: Opener) -> dict[str, Any]:
        tiff = opener(self.file)
        tiff.filehandle.seek(self.text[0] if self.text else self.offset)
        if self.text:
            return json.loads(tiff.filehandle.read(self.text[1]))
        return tifffile.TiffPage(tiff, 0).tags.valueof(_TAG) or {}


def is_indexed(tiff: Any) -> bool:
    header = tiff.micromanager_metadata or {}
    return "IndexMap" in header or header.get("MajorVersion", 0) >= 2


def files_in(path: Path, opener: Opener) -> set[Path]:
    files = {plane.file for plane in _planes_of(path, opener)}
    return files | {path.with_name(_INDEX)} if opener(path).is_ndtiff else files


def _planes_of(path: Path, opener: Opener) -> Iterator[_PlaneEntry]:
    if "IndexMap" not in opener(path).micromanager_metadata:
        if not (index := path.with_name(_INDEX)).is_file():
            raise refusal(_KIND, f"whose {_INDEX} is missing", "Copy that into the same folder")
        for axes, name, offset, *_, start, length, _ in tifffile.read_ndtiff_index(index):
            axes = {key.lower(): at for key, at in axes.items()}
            yield _PlaneEntry(axes, path.with_name(name), offset, (start, length))
        return
    for file in _continued(path, opener):
        for *at, offset in opener(file).micromanager_metadata["IndexMap"].tolist():
            if offset:  # The index has room for more planes than were taken.
                axes = dict(zip(("channel", "z", "time", "position"), at, strict=True))
                yield _PlaneEntry(axes, file, offset)


def _continued(path: Path, opener: Opener) -> Iterator[Path]:
    """Yield a stack's files. At 4 GB, a_MMStack.ome.tif continues in a_MMStack_1.ome.tif."""

    def belongs(other: Path) -> bool:
        theirs = (opener(other).micromanager_metadata or {}) if other.is_file() else {}
        return "IndexMap" in theirs and theirs.get("Summary") == _summary_of(opener(path))

    if not (parts := re.fullmatch(r"(.*_MMStack.*?)(_\d+)?((?:\.ome)?\.tif)", path.name)):
        yield path
        return
    stem, number, ending = parts.groups("")
    if not belongs(path.with_name(stem + ending)):  # The number is the position's, as in Site_0.
        stem += number
    yield path.with_name(stem + ending)
    later = (path.with_name(f"{stem}_{n}{ending}") for n in itertools.count(1))
    found = list(itertools.takewhile(belongs, later))
    yield from found
    if path not in found and path.name != stem + ending:
        raise refusal(
            _KIND, f"whose file {stem}_{len(found) + 1}{ending} is missing", "Copy it here"
        )


def _summary_of(tiff: Any) -> dict[str, Any]:
    return tiff.micromanager_metadata.get("Summary", {})


def images_of(path: Path, opener: Opener) -> Iterator[TiffImage]:
    """Yield an image for each stage position or tile in this file and its continuations."""
    places = defaultdict(list)
    for plane in _planes_of(path, opener):
        apart = sorted(pair for pair in plane.axes.items() if pair[0] not in _AXES.values())
        places[tuple(apart)].append(plane)
    shared = set.intersection(*map(set, places)) if places else set()
    for place, planes in sorted(places.items()):
        words = [
            _title(axis, at, planes[0], opener) for axis, at in place if (axis, at) not in shared
        ]
        yield TiffImage(" ".join(words), partial(_opened, planes, opener))


def describe_plane(tiff: Any, series: Any) -> Metadata:
    """Describe a single-plane file. ImageJ keeps its "Info" through edits, but not its sizes."""
    found, own = tags.describe(tiff, series), series.keyframe.tags.valueof(_TAG)
    if own:
        size = own.get("PixelSizeUm")
        found = found if size is None else replace(found, sizes=lengths(size, size))
    else:
        own = json.loads(tiff.imagej_metadata["Info"])
    return _with_first_plane(replace(found, labels={"C": [own.get("Channel", "")]}), own)


def is_plane(tiff: Any, series: Any) -> bool:
    info = str((tiff.imagej_metadata or {}).get("Info", "")).strip()
    saved = info.startswith("{") and info.endswith("}") and '"ElapsedTime-ms"' in info
    return len(series) == 1 and (saved or _TAG in series.keyframe.tags)


def _title(axis: str, at: Any, plane: _PlaneEntry, opener: Opener) -> str:
    if axis != "position" or isinstance(at, str):
        return at if isinstance(at, str) else f"{axis} {at}"
    if name := plane.metadata(opener).get("PositionName"):
        return str(name)
    summary = _summary_of(opener(plane.file))
    listed = summary.get("StagePositions") or summary.get("InitialPositionList") or ()
    if at < len(listed) and (name := listed[at].get("Label") or listed[at].get("label")):
        return str(name)
    image = _ome_image(plane, opener)
    stage = image if image is None else next(image.iterfind("{*}StageLabel"), image)
    return f"position {at}" if stage is None else stage.get("Name", f"position {at}")


def _ome_image(plane: _PlaneEntry, opener: Opener) -> Any:
    document = document_of(opener(plane.file), plane.file)
    images = document.images if document else []
    return images[min(plane.axes["position"], len(images) - 1)] if images else None


def _opened(planes: list[_PlaneEntry], opener: Opener) -> Source:
    grid = {tuple(p.axes.get(axis, 0) for axis in _AXES.values()): p for p in planes}
    frames, slices, channels = (_distinct([key[i] for key in grid]) for i in range(len(_AXES)))
    missing = [key for key in itertools.product(frames, slices, channels) if key not in grid]
    if missing and (len(frames) == 1 or missing[0][0] != frames[-1]):
        raise refusal(
            _KIND,
            "that lacks the plane of time {}, slice {} and channel {}".format(*missing[0]),
            "Save the channels that have the same slices and frames as an image of their own",
        )
    frames = frames[:-1] if missing else frames
    indices = dict(zip(_AXES, (frames, slices, channels), strict=True))
    order = _order(planes, _summary_of(opener(planes[0].file)))
    keys = itertools.product(*(indices[name] for name in order))
    pages = [grid[tuple(key[order.index(name)] for name in _AXES)].page(opener) for key in keys]
    first = pages[0].keyframe
    shape, several = (len(pages), *first.shape), len({plane.file for plane in planes}) > 1
    series = tifffile.TiffPageSeries(pages, shape, first.dtype, f"I{first.axes}", multifile=several)
    meta = _describe(
        [grid[frame, slices[0], channels[0]] for frame in frames],
        [grid[frames[0], z, channels[0]] for z in slices],
        [grid[frames[0], slices[0], channel] for channel in channels],
        opener,
    )
    notes = ("The acquisition stopped within its last frame, which is left out.",) * bool(missing)
    stack = {name: len(indices[name]) for name in order}
    if len(channels) > 1 and first.samplesperpixel > 1:
        raise refusal(_KIND, "with several channels in color", "Save each channel on its own")
    return images_in([series], lambda: replace(meta, stack=stack, assumptions=notes), "")[0].open()


def _order(planes: list[_PlaneEntry], summary: dict[str, Any]) -> str:
    """The order of T, Z and C that tifffile uses, so that it fits napari's own reader too."""
    if planes[0].text is None:
        return "TZC" if summary.get("SlicesFirst", True) else "TCZ"
    steps = list(itertools.pairwise(plane.axes for plane in planes))
    changes = {name: sum(a.get(key) != b.get(key) for a, b in steps) for name, key in _AXES.items()}
    return "".join(sorted(_AXES, key=changes.__getitem__))


def _distinct(indices: list[Any]) -> list[Any]:
    """The distinct indices: sorted if they are numbers, and in their first order if names."""
    distinct = list(dict.fromkeys(indices))
    return distinct if any(isinstance(one, str) for one in distinct) else sorted(distinct)


def _describe(
    frames: list[_PlaneEntry],
    slices: list[_PlaneEntry],
    channels: list[_PlaneEntry],
    opener: Opener,
) -> Metadata:
    """Read the metadata from the planes along each axis, each list starting at the first plane."""
    summary, first = _summary_of(opener(frames[0].file)), frames[0].metadata(opener)
    size, step = first.get("PixelSizeUm", summary.get("PixelSize_um")), summary.get("z-step_um")
    if frames[0].text and not step:
        step = [one.metadata(opener).get("ZPosition_um_Intended", math.nan) for one in slices]
    interval = summary.get("Interval_ms", summary.get("WaitInterval"))
    sizes = lengths(size, size, step) | times(interval=interval, unit="millisecond")
    lacking = size is None or (step is None and len(slices) > 1) or "ElapsedTime-ms" not in first
    if lacking and (image := _ome_image(frames[0], opener)) is not None:
        theirs = ome_xml.describe(image).sizes
        sizes = theirs if theirs["X"].step else sizes
    stamps = [float(one.metadata(opener).get("ElapsedTime-ms", math.nan)) / 1e3 for one in frames]
    listed = dict(enumerate(summary.get("ChNames", ())))
    names = [
        at if isinstance(at, str) else listed.get(at) or one.metadata(opener).get("Channel", "")
        for one in channels
        for at in [one.axes.get("channel", 0)]
    ]
    sizes["T"] = sizes["T"].at(stamps, "second")
    return _with_first_plane(Metadata(sizes, labels={"C": names}), first)


def _with_first_plane(meta: Metadata, plane: dict[str, Any]) -> Metadata:
    """Add the first plane's stage height, and its time since the start of the acquisition."""
    elapsed, height = plane.get("ElapsedTime-ms"), plane.get("ZPositionUm")
    return replace(
        meta,
        acquired=None if elapsed is None else float(elapsed) / 1e3,
        height=None if height is None else float(height),
    )
