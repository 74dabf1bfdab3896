"""The table of an image's objects, for arrays, the dock and the command alike."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.frames import Frame, Place, frame_places
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.measuring import columns
from napari_egsis.measuring.details import Details
from napari_egsis.measuring.regions import region_columns
from napari_egsis.measuring.tiles import TileCallback, intensity_sums, shape_sums
from napari_egsis.measuring.units import LITRES, VOLUME_UNIT, in_unit

if TYPE_CHECKING:
    import pandas as pd


def object_table(
    objects: Any,
    image: Source,
    *,
    name: str | None = None,
    class_names: "Mapping[int, str] | pd.Series | None" = None,
    ndim: int = 3,
    unit: str | None = None,
    intensities: bool = True,
    regions: bool = False,
    basic: bool = False,
    tick: TileCallback = lambda: None,
) -> "pd.DataFrame":
    """A row per object, by frame, plane and id. Either array may be lazy and of any size.

    `objects` has the image's axes T, Z, Y and X in that order, with or without those of length
    one. With an `ndim` of 2, the planes of a stack are independent. `class_names` are by object
    id. Lengths are converted to `unit` if the image has one, and "pixel" ignores its
    calibration. Without `intensities`, the image gives only its geometry. With `regions`, the ids
    are pixel classes, and each one in `class_names` has a row with its `share` of each frame.
    A `basic` table is quicker, and has only the columns that come from sums over pixels.
    """
    import pandas as pd  # Slow to load.

    image = replace(image, geometry=in_unit(image.geometry, unit))
    space = image.without_channels().arranged()
    objects = _arranged(objects, space.shape)
    if intensities and image.levels[0].dtype.kind not in "buif":
        raise InputError(f"The image must hold real numbers, not {image.levels[0].dtype}.")
    frames, classes = [], list(dict({} if class_names is None or not regions else class_names))
    for place in frame_places(image, ndim):
        found = _frame_columns(
            objects[place],
            image,
            place,
            tick,
            classes if regions else None,
            intensities=intensities,
            basic=basic,
        )
        frames.append(region_columns(found, classes, objects[place].size) if regions else found)
    joined = {key: np.concatenate([one.pop(key) for one in frames]) for key in list(frames[0])}
    if joined["id"].max(initial=0) < 2**63:
        joined["id"] = joined["id"].astype(np.int64)
    table = pd.DataFrame(joined, copy=False)
    after_id = list(joined).index("id") + 1
    if unit in LITRES and image.geometry.unit and "volume" in table:
        table.insert(after_id, VOLUME_UNIT, unit)
    table.insert(after_id, "unit", columns.unit_name(space.geometry))
    if class_names is not None:
        known = class_names if isinstance(class_names, pd.Series) else dict(class_names)
        table.insert(after_id, "class", table["id"].map(known).astype(object).fillna(""))
    if name is not None:
        table.insert(0, "image", name)
    return table


def _arranged(objects: Any, shape: tuple[int, ...]) -> Any:
    objects = objects if isinstance(objects, np.ndarray) else lazy(objects)
    if [n for n in objects.shape if n != 1] != [n for n in shape if n != 1]:
        check_same_shape("the objects", objects.shape, "the image", shape)
    long = objects[*(0 if n == 1 else slice(None) for n in objects.shape), ...]
    return long[tuple(None if n == 1 else slice(None) for n in shape)]


def _frame_columns(
    objects: Any,
    image: Source,
    place: Place,
    tick: TileCallback,
    classes: Collection[int] | None,
    *,
    intensities: bool,
    basic: bool,
) -> columns.Columns:
    space, shape = image.without_channels().arranged(), objects.shape
    spacing = tuple(space.geometry[name].step or 1.0 for name in SPACE[-len(shape) :])
    objects = objects[None] if len(shape) == 2 else objects
    sums, found = shape_sums(objects, spacing, tick), {}
    indices, time = dict(zip(space.names, place, strict=False)), space.geometry["T"]
    if "T" in indices:
        found["frame"] = np.full(len(sums.ids), indices["T"])
        if (seconds := time.seconds(indices["T"])) is not None:
            found["time_seconds"] = np.full(len(sums.ids), seconds)
    if "Z" in indices:
        found["plane"] = np.full(len(sums.ids), indices["Z"])
    found["id"] = sums.ids
    found |= columns.centroid_columns(sums, image.geometry, indices.get("Z", 0))
    found |= columns.shape_columns(sums, spacing)
    details = Details(objects, sums, spacing, tick, classes)
    found |= {} if basic else details.shape_columns()
    found["touches_border"] = columns.touches_border(sums, shape)
    if intensities:
        frame = Frame.of(image, len(shape), place)
        for number, suffix in enumerate(columns.channel_suffixes(image)):
            values = intensity_sums(objects, frame.pixels[number], frame.name, tick)
            found |= columns.intensity_columns(values, sums.ids, suffix)
            if not basic:
                found |= details.intensity_columns(frame.pixels[number], frame.name, values, suffix)
    return found | columns.pixel_columns(sums)
