"""Turn one of tifffile's series into the images that it holds, with their axes and sizes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from napari_egsis.io.formats.tiff.colors import with_colors
from napari_egsis.io.formats.tiff.metadata import Metadata
from napari_egsis.io.formats.tiff.pixels import pixels_of
from napari_egsis.io.formats.tiff.tags import shaped_description
from napari_egsis.io.source.geometry import SPACE, UNNAMED, Axis, Geometry
from napari_egsis.io.source.image import Source, is_small

_SERIES_AXES = {
    **dict.fromkeys("RP", "position"),
    **{"M": "tile", "J": "column", "K": "row", "A": "angle", "F": "phase", "H": "lifetime"},
    **{"E": "wavelength", "L": "exposure", "V": "event", "B": "channel", "O": "part"},
}
"""Each index of these axes is an image of its own. Most letters are tifffile's."""
_UNEVEN = 0.25
"""Slices are unevenly spaced if a gap differs from the mean gap by more than this fraction."""


@dataclass(frozen=True)
class TiffImage:
    """An image that can be chosen from a file. No pixel is read until it is opened."""

    title: str
    open: Callable[[], Source]
    detail: str = ""
    is_preview: bool = False
    """Whether the image only accompanies the specimen, as a slide's label or a thumbnail does."""


def images_in(
    parts: Sequence[Any], describe: Callable[[], Metadata], title: str
) -> list[TiffImage]:
    """List the images in `parts`: one series, or several that are the planes of a stack."""
    series, described = parts[0], cache(describe)
    # A single plane is one image, so its metadata need not be read to list it.
    lone = series.axes in ("YX", "YXS")
    names, shape = _layout(parts, Metadata() if lone else described())
    split = {i: n for i, n in enumerate(shape) if names[i] in _SERIES_AXES}
    detail = f"{tuple(n for i, n in enumerate(shape) if i not in split)} {series.dtype}"
    images = []
    for indices in np.ndindex(*split.values()):
        place = dict(zip(split, indices, strict=True))
        words = [_title(names[i], place[i], described()) for i in place if split[i] > 1]
        opener = partial(_opened, parts, described, place)
        images.append(TiffImage(" ".join(filter(None, (title, *words))), opener, detail))
    return images


def _title(name: str, index: int, meta: Metadata) -> str:
    labels = meta.labels.get("C" if name == "B" else name, ())
    return (labels[index] if index < len(labels) else "") or f"{_SERIES_AXES[name]} {index}"


def _layout(parts: Sequence[Any], meta: Metadata) -> tuple[str, tuple[int, ...]]:
    """The axes' letters and lengths. Samples become channels or, without any, wavelengths do."""
    series = parts[0]
    names, shape = series.axes.upper(), _shape(series, meta)
    if meta.stack is not None:
        names = "".join(name for name, n in meta.stack.items() if n > 1) + series.keyframe.axes
    elif series.kind == "shaped":
        # tifffile stores any 3 or 4 planes as colors, so only samples that come last count.
        if "axes" not in shaped_description(series) and not names.endswith("S"):
            names = UNNAMED * len(names)
    elif series.kind in ("ome", "fluoview"):  # In these, Q means "other" and P means "phase".
        names = names.replace("Q", "O").replace("P", "F")
    if "S" in names:
        names = names.replace("C", "B" if meta.means_channels else UNNAMED).replace("S", "C")
    elif "C" not in names:
        names = names.replace("E", "C", 1)
    if len(parts) > 1:
        return UNNAMED + names, (len(parts), *shape)
    return names, shape


def _shape(series: Any, meta: Metadata) -> tuple[int, ...]:
    if meta.stack is None:
        return tuple(series.shape)
    return (*(n for n in meta.stack.values() if n > 1), *series.keyframe.shape)


def _opened(
    parts: Sequence[Any], describe: Callable[[], Metadata], place: Mapping[int, int]
) -> Source:
    meta = describe()
    names, shape = _layout(parts, meta)
    index = tuple(place.get(i, slice(None)) for i in range(len(shape)))
    kept = [i for i in range(len(shape)) if i not in place]
    small = is_small(int(np.prod([shape[i] for i in kept])) * parts[0].dtype.itemsize)
    levels = []
    for group in zip(*(part.levels for part in parts), strict=False):
        arrays = [
            pixels_of(one, small=small and not place).reshape(_shape(one, meta)) for one in group
        ]
        level = np.stack(arrays) if len(arrays) > 1 else arrays[0]
        level = level[index] if place else level
        levels.append(np.asarray(level) if small else level)
    names = "".join(names[i] for i in kept)
    if parts[0].kind != "shaped" and names.endswith("X") and "Y" not in names:
        # A line was scanned.
        names, levels = f"{names[:-1]}YX", [level[..., None, :] for level in levels]
    source = meta.finish(_described(tuple(levels), names, meta))
    return with_colors(source, parts[0].keyframe, may_be_photograph=meta.may_be_photograph)


def _described(levels: tuple[Any, ...], names: str, meta: Metadata) -> Source:
    axes, notes = list(Geometry.named(names, levels[0].shape).axes), meta.assumptions
    for i, axis in enumerate(axes):
        sized = meta.sizes.get(axis.name, axis)
        if axis.name in SPACE and sized.ticks:
            if np.abs(np.diff(sized.ticks) - 1).max() > _UNEVEN:
                notes += ("The slices are unevenly spaced, and their mean distance is used.",)
            sized = replace(sized, ticks=())
        axes[i] = replace(sized, stated=axis.stated)
    if names == "CYX" and not meta.means_channels:
        axes[0] = replace(meta.sizes.get("Z", Axis("Z")), name="C", stated=False)
    source = Source(
        levels,
        Geometry(tuple(axes)),
        record=meta.record,
        assumptions=notes,
        acquired=meta.acquired,
        height=meta.height,
        depth=meta.sizes.get("Z"),
    )
    channels = tuple(meta.labels.get("C", ()))
    named = any(channels) and len(channels) == source.length("C")
    return replace(source, channel_names=channels) if named else source
