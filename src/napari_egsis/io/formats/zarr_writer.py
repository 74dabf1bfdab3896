"""Write labels as multiscale OME-Zarr: on their own, or into the `labels` of their image."""

import warnings
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import dask.array
import numpy as np
import zarr

from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading, writing_folder
from napari_egsis.io.formats.endings import is_zarr, joins_image
from napari_egsis.io.formats.zarr_reader import RECORD_KEY, ome_of, open_zarr
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source

_TYPES = {"T": "time", "C": "channel"}
_CHUNK, _COARSEST = 1024, 256


def write_zarr(path: Path, labels: Source) -> None:
    """Version 0.5, or that of the image which the labels join."""
    labels = labels.ordered("TCZYX")
    _check_replaceable(path)
    zarr_format: Literal[2, 3] = 3
    shapes = _halved(labels.shape)
    if joins := joins_image(path):
        with reading(path.parents[1], "an image"):
            zarr_format = zarr.open_group(path.parents[1], mode="r").metadata.zarr_format
            shapes = _like(open_zarr(path.parents[1], None), labels)
    with writing_folder(path) as folder:
        group = zarr.open_group(folder, mode="w", zarr_format=zarr_format)
        level = dask.array.asarray(labels.levels[0], name=False)
        for number, shape in enumerate(shapes):
            level = _store(group, str(number), _resampled(level, shape), labels.names)
        described = {"source": {"image": "../../"}} if joins else {}
        multiscales = _multiscales(labels.geometry, shapes)
        if zarr_format == 2:
            multiscales["version"] = described["version"] = "0.4"  # type: ignore[assignment]
        _describe(group, {"multiscales": [multiscales], "image-label": described})
        group.attrs[RECORD_KEY] = labels.record
    if joins:
        _enlist(path, zarr_format)


def _enlist(path: Path, zarr_format: Literal[2, 3]) -> None:
    """Readers that trust consolidated metadata see the labels only once that is renewed."""
    group = zarr.open_group(path.parent, mode="a", zarr_format=zarr_format)
    listed = ome_of(group).get("labels", [])
    _describe(group, {"labels": list(dict.fromkeys([*listed, path.name]))})
    for folder in takewhile(is_zarr, path.resolve().parents):
        if zarr.open_group(folder, mode="r").metadata.consolidated_metadata:
            with warnings.catch_warnings(action="ignore"):  # That Zarr 3 has not specified it.
                zarr.consolidate_metadata(folder, zarr_format=zarr_format)


def _check_replaceable(path: Path) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if is_zarr(path):
        with reading(path, "labels"):
            if RECORD_KEY in zarr.open_group(path, mode="r").attrs:
                return
    raise InputError("It exists, and napari-egsis did not write it. Choose another name.")


def _halved(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    shapes = [shape]
    while len(shapes) == 1 or max(shapes[-1][-2:]) > _COARSEST:
        shapes.append((*shape[:-2], *(-(-n // 2) for n in shapes[-1][-2:])))
    return shapes


def _like(image: Source, labels: Source) -> list[tuple[int, ...]]:
    """Labels in an image must have its levels."""
    space = image.without_channels().arranged().shape
    check_same_shape("the labels", labels.without_channels().arranged().shape, "this image", space)
    own = [image.names.find(name) for name in labels.names]
    return [
        tuple(
            n if i < 0 else max(round(n * level.shape[i] / image.shape[i]), 1)
            for n, i in zip(labels.shape, own, strict=True)
        )
        for level in image.levels
    ]


def _resampled(level: Any, shape: tuple[int, ...]) -> Any:
    """By the nearest pixel, since ids cannot be averaged."""
    for axis, (old, new) in enumerate(zip(level.shape, shape, strict=True)):
        if old != new:
            level = level[
                (slice(None),) * axis + (((np.arange(new) + 0.5) * old // new).astype(int),)
            ]
    return level


def _store(group: Any, name: str, level: Any, axes: str) -> Any:
    chunks = (1,) * (level.ndim - 2) + tuple(min(n, _CHUNK) for n in level.shape[-2:])
    options: dict[str, Any] = (
        {"dimension_names": list(axes.lower())}
        if group.metadata.zarr_format == 3
        else {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    )
    array = group.create_array(
        name, shape=level.shape, dtype=level.dtype, chunks=chunks, fill_value=0, **options
    )
    dask.array.store(level.rechunk(chunks), array, lock=False, scheduler="threads")
    return dask.array.from_array(array, chunks, name=False)


def _multiscales(geometry: Geometry, shapes: Sequence[tuple[int, ...]]) -> dict[str, Any]:
    if not all(geometry[name].step for name in geometry.names if name in "ZYX"):
        geometry = geometry.uniform()
    datasets = []
    for number, shape in enumerate(shapes):
        axes = geometry.sampled(np.divide(shapes[0], shape).tolist(), [0] * len(shape)).axes
        transforms = [
            {"type": "scale", "scale": [axis.step or 1.0 for axis in axes]},
            {"type": "translation", "translation": [axis.origin for axis in axes]},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": transforms})
    listed = [
        {"name": a.name.lower(), "type": _TYPES.get(a.name, "space")}
        | ({"unit": a.unit} if a.unit else {})
        for a in geometry.axes
    ]
    return {"name": "labels", "type": "nearest", "axes": listed, "datasets": datasets}


def _describe(group: Any, ome: dict[str, Any]) -> None:
    new = group.metadata.zarr_format == 3
    group.attrs.update({"ome": ome_of(group) | {"version": "0.5"} | ome} if new else ome)
