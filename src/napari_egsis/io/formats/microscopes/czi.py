"""Zeiss's CZI, through pylibCZIrw."""

import weakref
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.formats.microscopes import common
from napari_egsis.io.formats.microscopes.common import TILE, Steps
from napari_egsis.io.formats.microscopes.czi_times import frame_times
from napari_egsis.io.source.geometry import NAMES
from napari_egsis.io.source.image import Source

_SERIES_AXES = {
    "S": "scene",
    "B": "block",
    "V": "view",
    "R": "angle",
    "I": "illumination",
    "H": "phase",
}


def open_czi(path: Path, series: str | None) -> Source:
    """Open a CZI. A scene's tiles are placed as the file says, as in Zeiss's software."""
    with ExitStack() as opened:
        file = opened.enter_context(common.library("pylibCZIrw.czi", "CZI").open_czi(str(path)))
        metadata = fromstring(file.raw_metadata)
        place, spans = _choose_series(file, metadata, series)
        types = {c: file.get_channel_pixel_type(c) for c in spans.pop("C", range(1))}

        def read(plane: dict[str, int], rows: slice, columns: slice) -> Array:
            ys, xs = spans["Y"][rows], spans["X"][columns]
            window, scene = (xs.start, ys.start, len(xs), len(ys)), place.get("S")
            parts = [
                file.read(window, place | plane | {"C": c}, scene, pixel_type=kind)[np.newaxis]
                for c, kind in types.items()
            ]
            return np.concatenate([common.as_channels(part, blue_first=True) for part in parts])

        listed = metadata.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
        names = {c: channel.get("Name", "") for c, channel in enumerate(listed)}
        channels = [(names.get(c, ""), 3 if "Bgr" in kind else 1) for c, kind in types.items()]
        source = common.tiled(read, spans, channels, _steps(metadata), TILE)
        if not isinstance(source.levels[0], np.ndarray):
            weakref.finalize(read, opened.pop_all().close)
        frames = spans.get("T", range(0))
        return common.timed(
            source, frame_times(path, metadata, place, frames) if len(frames) > 1 else ()
        )


def _choose_series(
    file: Any, metadata: Element, series: str | None
) -> tuple[dict[str, int], dict[str, range]]:
    """The chosen image's index along each series axis, and its range along T, Z, C, Y and X."""
    ends: dict[tuple[Any, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

    def note(_: int, block: Any) -> bool:
        at, box = block.coordinate.to_dict(), block.logicalRect
        own = ends[tuple((name, at[name]) for name in _SERIES_AXES if name in at)]
        for name in at.keys() & set(NAMES):
            own[name].append(at[name])
        own["Y"] += box.y, box.y + box.h - 1
        own["X"] += box.x, box.x + box.w - 1
        return True

    file.enumerate_subblocks_subset(note, only_layer0=True)
    keys = sorted(ends)
    shared = {pair for pair in next(iter(keys), ()) if all(pair in key for key in keys)}
    scenes = metadata.findall("Metadata/Information/Image/Dimensions/S/Scenes/Scene")
    named = {"S": {int(scene.get("Index", i)): scene.get("Name") for i, scene in enumerate(scenes)}}
    titles = [
        common.title(dict(p for p in key if p not in shared), _SERIES_AXES, named) for key in keys
    ]
    own = ends[key := keys[common.choose(titles, series)]]
    return dict(key), {n: range(min(own[n]), max(own[n]) + 1) for n in "TZCYX" if n in own}


def _steps(metadata: Element) -> Steps:
    interval = "Metadata/Information/Image/Dimensions/T/Positions/Interval/Increment"
    distance = "Metadata/Scaling/Items/Distance[@Id='{}']/Value"
    steps = {name: (metadata.findtext(distance.format(name)) or None, "meter") for name in "ZYX"}
    return steps | {"T": (metadata.findtext(interval) or None, "second")}
