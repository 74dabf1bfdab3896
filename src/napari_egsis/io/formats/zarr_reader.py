"""Read OME-Zarr 0.4 and 0.5: images, their labels, and the fields of wells and plates."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import is_zarr
from napari_egsis.io.formats.zarr_layout import images_in, ome_of
from napari_egsis.io.source.geometry import UNNAMED, Axis, Geometry
from napari_egsis.io.source.image import Source, choose_series, lazy, loaded_if_small

RECORD_KEY = "egsis"
_BY_TYPE = {"time": "T", "channel": "C"}


def open_zarr(path: Path, series: str | None) -> Source:
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        choose_series([""], series)
        names = getattr(node.metadata, "dimension_names", None) or [""] * node.ndim
        letters = [_letter({"name": name or ""}) for name in names]
        return Source((loaded_if_small(node),), Geometry.named(letters, node.shape))
    images = images_in(path)
    if not images:
        raise InputError("It is a Zarr group, but holds no OME-Zarr image. Name an array in it.")
    group: Any = node[name] if (name := images[choose_series(images, series)]) else node
    ome = ome_of(group)
    multiscales = ome["multiscales"][0]
    arrays = [group[dataset["path"]] for dataset in multiscales["datasets"]]
    finest = loaded_if_small(arrays[0])
    coarser = (a[...] if isinstance(finest, np.ndarray) else lazy(a) for a in arrays[1:])
    channels = ome.get("omero", {}).get("channels", [])
    return Source(
        (finest, *coarser),
        _geometry(multiscales, finest.shape),
        channel_names=tuple(channel.get("label", "") for channel in channels),
        is_labels="image-label" in ome,
        record=group.attrs.get(RECORD_KEY, {}),
        path=path / name,
    )


def label_images(path: Path) -> list[Path]:
    """The paths of the label images in an image's `labels` group."""
    if not is_zarr(path / "labels"):
        return []
    listed = ome_of(zarr.open(path / "labels", mode="r")).get("labels", [])
    return [path / "labels" / name for name in listed]


def _geometry(multiscales: dict[str, Any], shape: tuple[int, ...]) -> Geometry:
    """Read the axes. The finest level's transforms apply first, then those of all the levels."""
    listed = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in multiscales.get("axes", "tczyx"[-len(shape) :])
    ]
    steps, origins = np.ones(len(shape)), np.zeros(len(shape))
    for owner in (multiscales["datasets"][0], multiscales):
        for transform in owner.get("coordinateTransformations") or []:
            if transform["type"] == "scale":
                steps, origins = steps * transform["scale"], origins * transform["scale"]
            elif transform["type"] == "translation":
                origins += transform["translation"]
            elif transform["type"] != "identity":
                raise InputError(
                    f"It has a transform of the type {transform['type']!r}, which OME-Zarr 0.4 "
                    "and 0.5 lack. Save it in one of those versions."
                )
    geometry = Geometry.named(map(_letter, listed), shape)
    axes: list[Axis] = [
        axis.sized(step, entry.get("unit"), origin)
        for axis, entry, step, origin in zip(geometry.axes, listed, steps, origins, strict=True)
    ]
    sized = geometry.with_axes(axes)  # Writers put a scale of 1 where it is unknown.
    return sized if sized.calibrated or origins.any() else geometry


def _letter(axis: dict[str, Any]) -> str:
    name = axis["name"].upper()
    return _BY_TYPE.get(axis.get("type") or name.lower(), name if len(name) == 1 else UNNAMED)
