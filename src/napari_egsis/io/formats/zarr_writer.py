"""Write labels as multiscale OME-Zarr: on their own, or into the `labels` of their image."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import dask.array
import numpy as np
import zarr

from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading, writing_folder
from napari_egsis.io.formats.endings import is_in_labels_group, is_zarr
from napari_egsis.io.formats.zarr_files import added_file, is_os_metadata, unique_name_beside
from napari_egsis.io.formats.zarr_layout import consolidate_above, ome_of
from napari_egsis.io.formats.zarr_reader import RECORD_KEY, open_zarr
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source

_TYPES = {"T": "time", "C": "channel"}
_CHUNK, _COARSEST = 1024, 256


def write_zarr(path: Path, labels: Source) -> None:
    """Write labels as OME-Zarr 0.5 or, within an image, in that image's version."""
    labels = labels.ordered("TCZYX")
    _check_replaceable(path)
    zarr_format: Literal[2, 3] = 3
    shapes = _halved(labels.shape)
    if joins := is_in_labels_group(path):
        with reading(path.parents[1], "an image"):
            zarr_format = zarr.open_group(path.parents[1], mode="r").metadata.zarr_format
            image = open_zarr(path.parents[1], None)
            labels = _with_axes_of(image, labels)
        shapes = [
            tuple(np.where(np.equal(labels.shape, 1), 1, level.shape).tolist())
            for level in image.levels
        ]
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
        _move_aside_if_added_to(path.resolve())
    if joins:
        _add_to_labels_group(path, zarr_format)


def _add_to_labels_group(path: Path, zarr_format: Literal[2, 3]) -> None:
    group = zarr.open_group(path.parent, mode="a", zarr_format=zarr_format)
    listed = ome_of(group).get("labels", [])
    _describe(group, {"labels": list(dict.fromkeys([*listed, path.name]))})
    consolidate_above(path)


def _check_replaceable(path: Path) -> None:
    if not path.exists() or (path.is_dir() and all(is_os_metadata(p.name) for p in path.iterdir())):
        return
    if is_zarr(path):
        with reading(path, "labels"):
            if RECORD_KEY in zarr.open_group(path, mode="r").attrs:
                return
    raise InputError("It exists, and napari-egsis did not write it. Choose another name.")


def _move_aside_if_added_to(path: Path) -> None:
    """Rename earlier labels to which the user has added files, so that those are not deleted."""
    if added := added_file(path):
        aside = path.rename(unique_name_beside(path))
        logging.getLogger("napari_egsis").warning(
            "The earlier %s holds %s, and is now %s.", path.name, added, aside.name
        )


def _halved(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    shapes = [shape]
    while len(shapes) == 1 or max(shapes[-1][-2:]) > _COARSEST:
        shapes.append((*shape[:-2], *(-(-n // 2) for n in shapes[-1][-2:])))
    return shapes


def _with_axes_of(image: Source, labels: Source) -> Source:
    """Give the labels each axis of their image, at its length or at length one."""
    space, own = (one.without_channels().squeezed("").ordered("TZYX") for one in (image, labels))
    check_same_shape("the labels", own.shape, "this image", space.shape)
    if labels.length("C") not in (1, image.length("C")):
        raise InputError("The labels have channels that it lacks. Save them on their own.")
    names = "C" * (labels.length("C") > 1) + space.names
    level = dask.array.asarray(labels.squeezed("").ordered("CTZYX").levels[0], name=False)
    level = level.transpose([names.index(name) for name in image.names if name in names])
    level = level[tuple(slice(None) if name in names else None for name in image.names)]
    sized = labels.geometry if own.names == space.names else image.geometry
    axes = (sized[a.name] if a.name in names else a for a in image.geometry.axes)
    return replace(labels, levels=(level,), geometry=labels.geometry.with_axes(axes))


def _resampled(level: Any, shape: tuple[int, ...]) -> Any:
    """Resize by nearest neighbor, since ids cannot be averaged."""
    for axis, (old, new) in enumerate(zip(level.shape, shape, strict=True)):
        if old != new:
            level = dask.array.take(level, ((np.arange(new) + 0.5) * old // new).astype(int), axis)
    return level


def _store(group: Any, name: str, level: Any, axes: str) -> Any:
    plane = [i for i, n in enumerate(level.shape) if n > 1][-2:]
    chunks = tuple(min(n, _CHUNK) if i in plane else 1 for i, n in enumerate(level.shape))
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
