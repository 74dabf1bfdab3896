"""Summaries of a table of objects: a row per image, per well, and per class in each."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike
from napari_egsis.io.folders.wells import well_position
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.source.units import LENGTHS, convert
from napari_egsis.io.tables import write_csv
from napari_egsis.measuring.columns import PIXEL, Columns
from napari_egsis.measuring.pooling import Pool
from napari_egsis.measuring.regions import SHARE
from napari_egsis.measuring.units import length_of

OK, FAILED, PARTLY_FAILED, NOT_SEGMENTED = "ok", "failed", "partly failed", "not segmented"
"""The values of the column `status`."""
UNCLASSIFIED = "unclassified"
_NAMED = 24
"""A note names at most so many images. Unmatched wells are all named."""


@dataclass(frozen=True)
class ImageInfo:
    """What the table of objects cannot say about an image, since it may have no row there."""

    name: str
    well: str = ""
    site: int | None = None
    problem: str = ""
    """Why the image has no result. Empty if it has one."""
    size: float | None = None
    """The searched area or volume of one frame, with all its planes, in the table's unit."""
    frames: int = 1
    warning: str = ""


@dataclass(frozen=True, eq=False)
class Summaries:
    """The tables of one object set. In a time-lapse, each has its rows once per `frame`."""

    objects: pd.DataFrame
    images: pd.DataFrame
    wells: pd.DataFrame
    """Empty if no image has a well."""
    classes: pd.DataFrame
    """A row per class and well, or per class and image for an image without a well."""
    notes: list[str]
    unit: str = PIXEL
    map_columns: tuple[str, ...] = ()
    """The columns that come from the plate map. A name that was taken ends in `_map`."""

    def write(self, folder: PathLike) -> list[Path]:
        """Write images.csv, classes.csv and, if there are wells, wells.csv. Return their paths."""
        names = ["images", *["wells"] * (len(self.wells) > 0), "classes"]
        paths = [Path(folder, f"{name}.csv") for name in names]
        for name, path in zip(names, paths, strict=True):
            write_csv(path, getattr(self, name))
        return paths


def summarise(
    objects: pd.DataFrame,
    images: Sequence[ImageInfo],
    classes: Sequence[str],
    unit: str,
    plate_map: PlateMap | None = None,
    *,
    tick: Callable[[], None] = lambda: None,
) -> Summaries:
    """Pool the objects of each image, of each well, and of each class in those.

    `objects` is not changed or copied. `classes` get a count even where they are absent. `tick` is
    called often, and may raise to cancel. A table with `share` is one of regions, and gets areas.

    Examples
    --------
    >>> objects = pd.DataFrame({"image": "a", "class": ["live", "live", "dead"]})
    >>> images = [ImageInfo("a", "B02"), ImageInfo("b", "B03"), ImageInfo("c", "B04", problem="?")]
    >>> wells = summarise(objects, images, ["live", "dead"], "pixel").wells
    >>> wells[["well", "status", "count", "count_dead"]]
      well  status  count  count_dead
    0  B02      ok      3           1
    1  B03      ok      0           0
    2  B04  failed   <NA>        <NA>
    """
    objects, owners = _with_owners(objects, images)
    fields, rows = _fields(objects, images, owners)
    kinds, names = _kinds(objects, classes)
    notes, sizes = _notes(images, plate_map), fields.pop("size").to_numpy(float, na_value=np.nan)
    density = _density(objects, unit, notes) if np.isfinite(sizes).any() else None
    pool = Pool(
        objects, rows, kinds, names, (fields["status"] == OK).to_numpy(), sizes, density, tick
    )

    per_image = _joined(fields, pool.columns(np.arange(len(fields))), unit)
    places, groups = _places(fields)
    per_well = pd.DataFrame(columns=["well"])
    if "well" in fields:
        per_well = _joined(places, pool.columns(groups), unit)
        per_well = per_well[per_well["well"] != ""].drop(columns="image", errors="ignore")
    repeated = places.loc[places.index.repeat(len(names))].reset_index(drop=True)
    repeated.insert(repeated.columns.get_loc("status"), "class", names * len(places))
    per_class = _joined(repeated, pool.columns(groups, by_class=True), unit)

    if "well" in fields and "well" not in objects:
        wells = pd.Categorical([image.well for image in images])
        objects.insert(int("image" in objects), "well", wells.take(owners))
    tables = (objects, per_image, per_well, per_class)
    added = _add_map(tables, plate_map) if plate_map and "well" in fields else ()
    return Summaries(*tables, notes, unit, added)


def _with_owners(objects: pd.DataFrame, images: Sequence[ImageInfo]) -> tuple[pd.DataFrame, Array]:
    """The objects of the images that did not fail, and the number of each one's image."""
    names = pd.Index([image.name for image in images], dtype=object)
    if names.has_duplicates:
        raise InputError(f"Two images are named {names[names.duplicated()][0]}. Rename one.")
    if "image" not in objects and len(objects) and len(images) != 1:
        raise InputError("The objects of several images need the column image. Add it.")
    owners = np.zeros(len(objects), np.intp)
    if "image" in objects and ((owners := names.get_indexer(objects["image"])) < 0).any():
        stray = objects["image"].iloc[owners.argmin()]
        raise InputError(f"The table has objects of {stray}, which is not among the images.")
    kept = np.array([not image.problem for image in images], bool)[owners]
    objects = objects.copy(deep=False) if kept.all() else objects[kept].copy(deep=False)
    objects.index = pd.RangeIndex(len(objects))
    return objects, owners[kept]


def _fields(
    objects: pd.DataFrame, images: Sequence[ImageInfo], owners: Array
) -> tuple[pd.DataFrame, Array]:
    """A row for each frame of each image, and the row that each object belongs to."""
    frames = objects["frame"].to_numpy(np.intp, na_value=0) if "frame" in objects else 0 * owners
    lengths = np.array([max(image.frames, 1) for image in images], np.intp)
    np.maximum.at(lengths, owners, frames + 1)
    starts = np.cumsum(lengths) - lengths
    rows = starts[owners] + frames
    names = ["image", "well", "site", "status", "problem", "warning", "size"]
    fields = pd.DataFrame(
        [
            (i.name, i.well, i.site, FAILED if i.problem else OK, i.problem, i.warning, i.size)
            for i in images
        ],
        columns=names,
    ).astype({"site": "Int64", "size": float})
    fields = fields.loc[fields.index.repeat(lengths)].reset_index(drop=True)
    if "time_seconds" in objects:
        times = np.full(len(fields), np.nan)
        times[rows] = objects["time_seconds"]
        fields.insert(3, "time_seconds", times)
    if "frame" in objects or lengths.max(initial=1) > 1:
        fields.insert(3, "frame", np.arange(len(fields)) - starts.repeat(lengths))
    if SHARE in objects:  # A segmented frame has a row for each class, even an absent one.
        missing = np.bincount(rows, minlength=len(fields)) == 0
        fields.loc[missing & (fields["status"] == OK), "status"] = NOT_SEGMENTED
    unused = ["well"] * (not any(i.well for i in images)) + ["site"] * int(
        fields["site"].isna().all()
    )
    return fields.drop(columns=unused), rows


def _kinds(objects: pd.DataFrame, classes: Sequence[str]) -> tuple[Array, list[str]]:
    """Each object's place among the listed classes, and any others that the table has."""
    codes, found = np.zeros(len(objects), np.intp), [*classes] if len(classes) == 1 else [""]
    if "class" in objects:
        codes, found = pd.factorize(objects["class"], use_na_sentinel=False)
    own = [UNCLASSIFIED if pd.isna(one) or one == "" else str(one) for one in found]
    names = list(dict.fromkeys([*classes, *(own if len(objects) else [])]))
    return np.array([[*names, one].index(one) for one in own], np.intp)[codes], names


def _density(objects: pd.DataFrame, unit: str, notes: list[str]) -> tuple[str, float] | None:
    power, length = 3 if "volume" in objects else 2, length_of(unit or PIXEL)
    if "volume" in objects and "area" in objects:
        notes.append("There are no densities, since some images are planes and some volumes.")
    elif length in LENGTHS:
        return f"per_mm{power}", convert(1, "millimeter", length) ** power
    elif length == PIXEL:
        return "per_megapixel" if power == 2 else "per_megavoxel", 1e6
    elif SHARE not in objects:
        notes.append("There are no densities, since the pixel size has no unit.")
    return None


def _places(fields: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """A row per frame of each well, or of each image without one, and each field's row."""
    wells = fields.get("well", pd.Series("", fields.index, object))
    keys = pd.DataFrame({"well": wells, "image": fields["image"].where(wells == "", "")})
    order = sorted(set(wells) - {""}, key=lambda well: (well_position(well), well))
    ranks = pd.Index(order, dtype=object).get_indexer(wells)
    ranks = np.where(ranks < 0, len(order) + pd.factorize(fields["image"])[0], ranks)
    frames = np.asarray(fields.get("frame", 0))
    _, first, groups = np.unique(
        ranks * (frames.max(initial=0) + 1) + frames, return_index=True, return_inverse=True
    )
    places = keys.iloc[first].reset_index(drop=True)
    if "frame" in fields:
        places["frame"] = frames[first]
    if "time_seconds" in fields:
        places["time_seconds"] = fields["time_seconds"].groupby(groups).mean()
    if "well" not in fields:
        own = fields.loc[first, ["status", "problem"]].reset_index(drop=True)
        return places.drop(columns="well").join(own), groups
    # The length of a failed time-lapse is unknown, so it counts in every frame of its well.
    failed = (fields["status"] == FAILED).to_numpy()
    lost = np.bincount(ranks, failed & (frames == 0))[ranks[first]].astype(int)
    good = np.bincount(groups, fields["status"] == OK).astype(int)
    states = [(lost > 0) & (good > 0), lost > 0, good > 0]
    places["status"] = np.select(states, [PARTLY_FAILED, FAILED, OK], NOT_SEGMENTED)
    places["images"], places["failed_images"] = good + lost, lost
    for name in ("problem", "warning"):
        texts = fields[name].groupby(ranks).agg(lambda own: " ".join(filter(None, own.unique())))
        places[name] = texts[ranks[first]].to_numpy()
    return places.drop(columns=["image"] * int((wells != "").all())), groups


def _joined(keys: pd.DataFrame, numbers: Columns, unit: str) -> pd.DataFrame:
    """The keys and the numbers, with the long texts last."""
    counts = [name for name in numbers if name.split("_")[0] == "count"]
    found = pd.DataFrame(numbers).astype(dict.fromkeys(counts, "Int64"))
    texts = [name for name in ("problem", "warning") if name in keys]
    last = keys[texts].assign(unit=unit)[["unit", *texts]]
    return pd.concat([keys.drop(columns=texts), found, last], axis=1)


def _add_map(tables: Sequence[pd.DataFrame], plate_map: PlateMap) -> tuple[str, ...]:
    """Insert the map's columns after the well and the site, under names that no table has."""
    given, names = plate_map.table(), []
    taken = {name.casefold() for table in tables for name in table} | {"frame", SHARE}
    for name in plate_map.columns:
        while name.casefold() in taken:
            name += "_map"
        taken.add(name.casefold())
        names.append(name)
    for table in tables:
        rows = pd.Index(given.iloc[:, 0]).get_indexer(table["well"])
        start = table.columns.get_loc("site" if "site" in table else "well")
        for place, name in enumerate(names, 1):
            column = given.iloc[:, place]
            if table is tables[0] and column.dtype.kind == "O":
                column = column.astype("category")  # It takes one byte for each object.
            table.insert(start + place, name, column.reindex(rows).array)
    return tuple(names)


def _notes(images: Sequence[ImageInfo], plate_map: PlateMap | None) -> list[str]:
    wells = dict.fromkeys(image.well for image in images if image.well)
    places = Counter((image.well, image.site) for image in images if image.well)
    mapped = dict(plate_map.wells if plate_map else ())
    named: dict[str, Iterable[str]] = {
        "These images failed, and are not counted": (i.name for i in images if i.problem),
        "The results of these images may be wrong": (i.name for i in images if i.warning),
        "These images have no well": (i.name for i in images if wells and not i.well),
        "These wells pool images that no site tells apart, perhaps of different plates": (
            dict.fromkeys(well for (well, _), count in places.items() if count > 1)
        ),
        "The plate map lacks these wells": (w for w in wells if mapped and w not in mapped),
        "These wells of the plate map have no image": (
            w for w in mapped if wells and w not in wells
        ),
    }
    notes = []
    for text, found in named.items():
        if names := list(found):
            cut = len(names) if "plate map" in text else _NAMED
            more = f" and {len(names) - cut:,} more" * (len(names) > cut)
            notes.append(f"{text}: {', '.join(names[:cut])}{more}.")
    if mapped and not wells:
        notes.append("The plate map is not used, since the name of no image gives a well.")
    return notes
