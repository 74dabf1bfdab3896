"""Read Nikon ND2, Leica LIF and Zeiss CZI, whose libraries are the 'microscopes' extra."""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import dask.array
import numpy as np
from dask.utils import SerializableLock

from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import NAMES, Axis, Geometry
from napari_egsis.io.source.image import Source, choose_series, lazy, loaded_if_small

_Steps = Mapping[str, tuple[Any, str | None]]
"""Each axis's step and unit, as a file gives them."""
_Read = Callable[[dict[str, int], slice, slice], Array]
"""From a plane's T and Z, its rows and its columns to the pixels of all channels, as C, Y, X."""

_TILE = 2048
_COLORS = ("red", "green", "blue")
_ND2_AXES = {"P": "position", "U": "loop"}
_LIF_AXES = {
    **dict(enumerate(("X", "Y", "Z", "T", "emission", "angle", "line scan", "period"), 1)),
    **{9: "excitation", 10: "tile", 11: "loop"},
}
_CZI_AXES = {
    "S": "scene",
    "B": "block",
    "V": "view",
    "R": "angle",
    "I": "illumination",
    "H": "phase",
}


def open_nd2(path: Path, series: str | None) -> Source:
    with _library("nd2", "ND2").ND2File(path) as file:
        attributes, channels, sizes = file.attributes, file.metadata.channels, dict(file.sizes)
        samples, loops = file.components_per_channel, file.experiment
    frame = (attributes.channelCount, attributes.heightPx, attributes.widthPx, samples)
    padded = attributes.widthBytes != math.prod(frame[2:]) * frame[0] * file.dtype.itemsize
    if padded and frame[0] > 1 and samples > 1:
        raise InputError(
            "It has several color channels in padded rows, which the nd2 library mixes up. "
            "Export it as OME-TIFF."
        )
    outer = {name: n for name, n in sizes.items() if name not in "CYXS"}
    places = _places({name: n for name, n in outer.items() if name in _ND2_AXES})
    points = [p.name for loop in loops if loop.type == "XYPosLoop" for p in loop.parameters.points]
    titles = {"P": dict(enumerate(points))}
    place = places[choose_series([_title(at, _ND2_AXES, titles) for at in places], series)]
    lock = SerializableLock()

    def read(plane: dict[str, int], rows: slice, columns: slice) -> Array:
        number = np.ravel_multi_index([(place | plane)[name] for name in outer], [*outer.values()])
        with lock, file:  # The frame is a view of the open file.
            pixels = file.read_frame(number).reshape(frame)[:, rows, columns].copy()
        # nd2 calls the samples red, green and blue, but gives them as stored: blue first.
        return _as_channels(pixels, blue_first=not file.is_legacy)

    planes = {name: range(n) for name, n in outer.items() if name in NAMES}
    tile = max(frame) if attributes.compressionType or file.is_legacy else _TILE
    source = _tiled(
        read,
        planes | {"Y": range(attributes.heightPx), "X": range(attributes.widthPx)},
        [(channel.channel.name, samples) for channel in channels],
        _nd2_steps(channels[0].volume, loops),
        tile,
    )
    if (stored := attributes.sequenceCount) >= (planned := math.prod(outer.values())):
        return source
    note = f"The file holds {stored} of its {planned} frames. The others are read as 0."
    return replace(source, assumptions=(note,))


def open_lif(path: Path, series: str | None) -> Source:
    liffile = _library("liffile", "LIF")
    with liffile.LifFile(path) as file:
        found = [
            (name, element, place)
            for name, element in _lif_images(file.xml_element.findall("Element/Children/Element"))
            for place in _places({a.name: a.count for a in _lif_axes(element) if a.is_series})
        ]
        titles = [f"{name} {_title(place, {}, {})}".strip() for name, _, place in found]
        name, element, place = found[_choose(titles, series)]
        image = liffile.LifImage(file, element, name)
        block, dtype = image.memory_block, image.dtype
    memory = np.memmap(path, np.uint8, "r", block.offset, block.size)
    described = element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    channels = sorted(described, key=lambda channel: int(channel.attrib["BytesInc"]))
    if rgb := sorted(channel.attrib["ChannelTag"] for channel in channels) == ["1", "2", "3"]:
        channels.sort(key=lambda channel: channel.attrib["ChannelTag"])
    every = _lif_axes(element)
    axes = [axis for axis in every if not axis.is_series]
    start = sum(place[axis.name] * axis.stride for axis in every if axis.is_series)
    starts = [start + int(channel.attrib["BytesInc"]) for channel in channels]
    # liffile's own arrays of color images are read whole, and with all their tiles.
    shape, strides = [axis.count for axis in axes], [axis.stride for axis in axes]
    views = [lazy(np.ndarray(shape, dtype, memory, first, strides)) for first in starts]
    apart = abs(starts[1] - starts[0]) if len(starts) > 1 else 0
    names = [axis.name for axis in axes]
    names.insert(sum(stride > apart for stride in strides), "C")
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in channels]
    return _source(
        dask.array.stack(views, names.index("C")),
        names,
        {axis.name: (axis.step, axis.unit) for axis in axes},
        [dye.removeprefix("Leica/") for dye in dyes],
        rgb=rgb,
    )


def open_czi(path: Path, series: str | None) -> Source:
    """The tiles of a scene are put where the file places them, as Zeiss's software shows them."""
    with ExitStack() as opened:
        file = opened.enter_context(_library("pylibCZIrw.czi", "CZI").open_czi(str(path)))
        metadata = fromstring(file.raw_metadata)
        place, spans = _czi_series(file, metadata, series)
        types = {c: file.get_channel_pixel_type(c) for c in spans.pop("C", range(1))}

        def read(plane: dict[str, int], rows: slice, columns: slice) -> Array:
            ys, xs = spans["Y"][rows], spans["X"][columns]
            window, scene = (xs.start, ys.start, len(xs), len(ys)), place.get("S")
            parts = [
                file.read(window, place | plane | {"C": c}, scene, pixel_type=kind)[np.newaxis]
                for c, kind in types.items()
            ]
            return np.concatenate([_as_channels(part, blue_first=True) for part in parts])

        listed = metadata.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
        names = {c: channel.get("Name", "") for c, channel in enumerate(listed)}
        channels = [(names.get(c, ""), 3 if "Bgr" in kind else 1) for c, kind in types.items()]
        source = _tiled(read, spans, channels, _czi_steps(metadata), _TILE)
        if not isinstance(source.levels[0], np.ndarray):
            weakref.finalize(read, opened.pop_all().close)
        return source


def _nd2_steps(volume: Any, loops: Sequence[Any]) -> _Steps:
    """nd2 gives 1 for a size that it does not know. Several phases of time have no one step."""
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


@dataclass(frozen=True)
class _LifAxis:
    name: str
    count: int = 1
    stride: int = 0
    step: float | None = None
    unit: str | None = None

    @property
    def is_series(self) -> bool:
        return self.name not in set(NAMES)


def _lif_images(elements: Sequence[Element], folder: str = "") -> Iterator[tuple[str, Element]]:
    """Before 2026.10, liffile lists only the last of the images that share a name."""
    for element in elements:
        name = folder + element.attrib["Name"]
        photons = element.find("Data/SingleMoleculeDetection")
        if element.find("Data/Image") is not None and photons is None:
            yield name, element
        yield from _lif_images(element.findall("Children/Element"), f"{name}/")


def _lif_axes(image: Element) -> list[_LifAxis]:
    """In stored order. A length reaches from the first pixel's centre to the last one's."""
    axes = []
    for entry in image.findall("Data/Image/ImageDescription/Dimensions/DimensionDescription"):
        kind, count = int(entry.attrib["DimID"]), int(entry.attrib["NumberOfElements"])
        if count > 1:
            name, unit = _LIF_AXES.get(kind, f"axis {kind} at"), entry.get("Unit")
            step = float(entry.attrib["Length"]) / (count - 1) if unit else None
            axes.append(_LifAxis(name, count, int(entry.attrib["BytesInc"]), step, unit))
    axes.sort(key=lambda axis: -axis.stride)
    if axes and "Y" not in (axis.name for axis in axes):
        axes.insert(-1, _LifAxis("Y", stride=axes[-1].stride))
    return axes


def _czi_series(
    file: Any, metadata: Element, series: str | None
) -> tuple[dict[str, int], dict[str, range]]:
    """Where the chosen image lies along the other axes, and what it spans along ours."""
    ends: dict[tuple[Any, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

    def note(_: int, block: Any) -> bool:
        at, box = block.coordinate.to_dict(), block.logicalRect
        own = ends[tuple((name, at[name]) for name in _CZI_AXES if name in at)]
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
    titles = [_title(dict(p for p in key if p not in shared), _CZI_AXES, named) for key in keys]
    own = ends[key := keys[_choose(titles, series)]]
    return dict(key), {n: range(min(own[n]), max(own[n]) + 1) for n in "TZCYX" if n in own}


def _czi_steps(metadata: Element) -> _Steps:
    interval = "Metadata/Information/Image/Dimensions/T/Positions/Interval/Increment"
    distance = "Metadata/Scaling/Items/Distance[@Id='{}']/Value"
    steps = {name: (metadata.findtext(distance.format(name)) or None, "meter") for name in "ZYX"}
    return steps | {"T": (metadata.findtext(interval) or None, "second")}


def _library(module: str, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {kind} needs the 'microscopes' extra. In the napari-egsis folder, run: "
            'pip install ".[microscopes]"'
        ) from error


def _places(sizes: Mapping[str, int]) -> list[dict[str, int]]:
    return [dict(zip(sizes, index, strict=True)) for index in np.ndindex(*sizes.values())]


def _title(
    place: Mapping[str, int], words: Mapping[str, str], named: Mapping[str, Mapping[int, Any]]
) -> str:
    """Such as "scene 0 phase 2", or with the name that the file gives the scene."""
    return " ".join(
        named.get(axis, {}).get(i) or f"{words.get(axis, axis)} {i}" for axis, i in place.items()
    )


def _choose(titles: Sequence[str], series: str | None) -> int:
    if not titles:
        raise InputError("It holds no image that can be read. Export one as OME-TIFF.")
    return choose_series(titles, series)


def _as_channels(pixels: Array, *, blue_first: bool) -> Array:
    """From C, Y, X and samples to C, Y, X."""
    ordered = pixels[..., ::-1] if blue_first and pixels.shape[-1] == len(_COLORS) else pixels
    return np.moveaxis(ordered, -1, 1).reshape(-1, *pixels.shape[1:3])


class _Tiles:
    """Planes as dask takes them, with the axes C, Y and X last."""

    def __init__(self, read: _Read, spans: Mapping[str, range]) -> None:
        self._read, self._planes = read, {n: span for n, span in spans.items() if n not in "YX"}
        corner = read({n: span[0] for n, span in self._planes.items()}, slice(0, 1), slice(0, 1))
        self.names = [*self._planes, "C", "Y", "X"]
        self.shape = tuple(len(corner if name == "C" else spans[name]) for name in self.names)
        self.dtype, self.ndim = corner.dtype, len(self.shape)

    def tile(self, index: tuple[slice, ...]) -> Array:
        plane = {
            name: span[part.start]
            for (name, span), part in zip(self._planes.items(), index, strict=False)
        }
        return self._read(plane, *index[-2:])[(np.newaxis,) * len(plane)]


def _tiled(
    read: _Read,
    spans: Mapping[str, range],
    channels: Sequence[tuple[str, int]],
    steps: _Steps,
    tile: int,
) -> Source:
    """`channels` has each one's name and samples. Colors beside other channels are channels too."""
    tiles = _Tiles(read, spans)
    chunks = [{"C": -1, "Y": tile, "X": tile}.get(name, 1) for name in tiles.names]
    meta = np.empty((0,) * tiles.ndim, tiles.dtype)
    pixels = dask.array.from_array(tiles, tuple(chunks), name=False, getitem=_Tiles.tile, meta=meta)
    if [samples for _, samples in channels] == [len(_COLORS)]:
        return _source(np.moveaxis(pixels, -3, -1), [*spans, "C"], steps, (), rgb=True)
    names = [
        f"{name} {color}".strip()
        for name, samples in channels
        for color in (_COLORS if samples == len(_COLORS) else [""] * samples)
    ]
    return _source(pixels, tiles.names, steps, names, rgb=False)


def _source(
    pixels: Any, names: Sequence[str], steps: _Steps, channels: Sequence[str], *, rgb: bool
) -> Source:
    axes = [Axis(name).sized(*steps.get(name, (None, None))) for name in names]
    axes = [axis.in_unit("micrometer") if axis.unit == "meter" else axis for axis in axes]
    named = tuple(channels) if any(channels) and not rgb else ()
    source = Source((pixels,), Geometry(tuple(axes)), rgb, named)
    return source.squeezed().mapped(loaded_if_small)
