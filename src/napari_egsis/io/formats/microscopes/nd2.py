"""Nikon's ND2, through the nd2 library."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from dask.utils import SerializableLock

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.formats.microscopes import common
from napari_egsis.io.formats.microscopes.common import TILE, Steps
from napari_egsis.io.source.geometry import NAMES
from napari_egsis.io.source.image import Source, choose_series

_SERIES_AXES = {"P": "position", "U": "loop"}


def open_nd2(path: Path, series: str | None) -> Source:
    with common.library("nd2", "ND2").ND2File(path) as file:
        attributes, channels, sizes = file.attributes, file.metadata.channels, dict(file.sizes)
        samples, loops = file.components_per_channel, file.experiment
        events = file.events(orient="list") if "T" in sizes and not file.is_legacy else {}
    frame = (attributes.channelCount, attributes.heightPx, attributes.widthPx, samples)
    padded = attributes.widthBytes != math.prod(frame[2:]) * frame[0] * file.dtype.itemsize
    if padded and frame[0] > 1 and samples > 1:
        raise InputError(
            "It has several color channels in padded rows, which the nd2 library mixes up. "
            "Export it as OME-TIFF."
        )
    outer = {name: n for name, n in sizes.items() if name not in "CYXS"}
    places = common.places_along({name: n for name, n in outer.items() if name in _SERIES_AXES})
    points = [p.name for loop in loops if loop.type == "XYPosLoop" for p in loop.parameters.points]
    titles = {"P": dict(enumerate(points))}
    place = places[choose_series([common.title(at, _SERIES_AXES, titles) for at in places], series)]
    lock = SerializableLock()

    def number_of(plane: dict[str, int]) -> int:
        indices = [(place | plane).get(name, 0) for name in outer]
        return int(np.ravel_multi_index(indices, [*outer.values()]))

    def read(plane: dict[str, int], rows: slice, columns: slice) -> Array:
        with lock, file:  # The frame is a view of the open file.
            pixels = file.read_frame(number_of(plane)).reshape(frame)[:, rows, columns].copy()
        # nd2 calls the samples red, green and blue, but gives them as stored: blue first.
        return common.as_channels(pixels, blue_first=not file.is_legacy)

    planes = {name: range(n) for name, n in outer.items() if name in NAMES}
    tile = max(frame) if attributes.compressionType or file.is_legacy else TILE
    spans = planes | {"Y": range(attributes.heightPx), "X": range(attributes.widthPx)}
    named = [(channel.channel.name, samples) for channel in channels]
    source = common.tiled(read, spans, named, _steps(channels[0].volume, loops), tile)
    stamps = dict(zip(events.get("Index", ()), events.get("Time [s]", ()), strict=False))
    source = common.timed(source, [stamps.get(number_of({"T": t})) for t in planes.get("T", ())])
    if (stored := attributes.sequenceCount) >= (planned := math.prod(outer.values())):
        return source
    note = f"The file holds {stored} of its {planned} frames. The others are read as 0."
    return replace(source, assumptions=(note,))


def _steps(volume: Any, loops: Sequence[Any]) -> Steps:
    """The calibrated axes' steps. A time-lapse with several phases has no single interval."""
    steps: dict[str, tuple[Any, str]] = {
        name: (volume.axesCalibration[i], "micrometer")
        for i, name in enumerate("XY")
        if volume.axesCalibrated[i] and volume.axesInterpretation[i] == "distance"
    }
    for loop in loops:
        if loop.type == "ZStackLoop":
            steps["Z"] = loop.parameters.stepUm, "micrometer"
        elif loop.type in ("TimeLoop", "NETimeLoop"):
            phase, *others = getattr(loop.parameters, "periods", [loop.parameters])
            measured = phase.periodDiff.avg or 0
            step = measured if measured > 0 else phase.periodMs
            steps["T"] = None if others else step / 1000, "second"
    return steps
