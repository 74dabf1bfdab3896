"""Summaries of a table of objects: a row per image, per well, and per class in each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.source.units import LENGTHS, convert
from napari_egsis.io.tables import write_csv
from napari_egsis.measuring.columns import PIXEL, Columns
from napari_egsis.measuring.fields import OK, ImageInfo, fields_of, places_of, with_owners
from napari_egsis.measuring.pooling import Pool
from napari_egsis.measuring.regions import SHARE
from napari_egsis.measuring.units import length_of

__all__ = ["SUMMARY_FILES", "ImageInfo", "Summaries", "summarise"]
SUMMARY_FILES = {name: f"{name}.csv" for name in ("images", "wells", "classes")}
UNCLASSIFIED = "unclassified"
_NAMED = 24
"""A note names at most so many images. Unmatched wells are all named."""
_ON_THE_MAP = "The plate map"
"""Every note on the plate map starts so."""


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
    tracks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row per track of the time-lapses. It is empty if there are none."""

    def with_plate_map(self, plate_map: PlateMap | None) -> "Summaries":
        """The same numbers with another plate map, or with none."""
        names = ["objects", "images", "wells", "classes", *["tracks"] * ("well" in self.tracks)]
        tables = [_inserted(getattr(self, name), 0, {}, self.map_columns) for name in names]
        notes, added = [note for note in self.notes if not note.startswith(_ON_THE_MAP)], {}
        if plate_map:
            notes = _unmatched(list(self.wells["well"].unique()), plate_map) + notes
        if plate_map and "well" in self.images:
            added = _map_columns(plate_map, tables)
            tables = [_with_map(table, added, lean=table is tables[0]) for table in tables]
        named = dict(zip(names, tables, strict=True))
        return replace(self, **named, notes=notes, map_columns=tuple(added))

    def files(self, folder: PathLike, *, tracks: bool = False) -> dict[str, Path]:
        """Where `write` puts each table, by the table's name."""
        names = (name for name in SUMMARY_FILES if name != "wells" or len(self.wells))
        found = {name: Path(folder, SUMMARY_FILES[name]) for name in names}
        return found | (
            {"tracks": Path(folder, "tracks.csv")} if tracks and len(self.tracks) else {}
        )

    def write(self, folder: PathLike, *, tracks: bool = False) -> list[Path]:
        """Write images.csv, classes.csv and, if there are wells, wells.csv. Return their paths.

        With `tracks`, time-lapses also get tracks.csv.
        """
        for name, path in (files := self.files(folder, tracks=tracks)).items():
            write_csv(path, getattr(self, name))
        return list(files.values())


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
    objects, owners = with_owners(objects, images)
    fields, rows = fields_of(objects, images, owners)
    kinds, names = _kinds(objects, classes)
    notes, sizes = _notes(images), fields.pop("size").to_numpy(float, na_value=np.nan)
    density = _density(objects, unit, notes) if np.isfinite(sizes).any() else None
    pool = Pool(
        objects, rows, kinds, names, (fields["status"] == OK).to_numpy(), sizes, density, tick
    )

    per_image = _joined(fields, pool.columns(np.arange(len(fields))), unit)
    places, groups = places_of(fields)
    per_well = pd.DataFrame(columns=["well"])
    if "well" in fields:
        per_well = _joined(places, pool.columns(groups), unit)
        per_well = per_well[per_well["well"] != ""].drop(columns="image", errors="ignore")
    repeated = places.loc[places.index.repeat(len(names))].reset_index(drop=True)
    repeated.insert(repeated.columns.get_loc("status"), "class", names * len(places))
    per_class = _joined(repeated, pool.columns(groups, by_class=True), unit)

    if "well" in fields and "well" not in objects:
        wells = pd.Categorical([image.well for image in images])
        objects = _inserted(objects, int("image" in objects), {"well": wells.take(owners)})
    found = Summaries(objects, per_image, per_well, per_class, notes, unit)
    return found.with_plate_map(plate_map) if plate_map else found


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


def _joined(keys: pd.DataFrame, numbers: Columns, unit: str) -> pd.DataFrame:
    """The keys and the numbers, with the long texts last."""
    counts = [name for name in numbers if name.split("_")[0] == "count"]
    found = pd.DataFrame(numbers).astype(dict.fromkeys(counts, "Int64"))
    texts = [name for name in ("problem", "warning") if name in keys]
    last = keys[texts].assign(unit=unit)[["unit", *texts]]
    return pd.concat([keys.drop(columns=texts), found, last], axis=1)


def _map_columns(plate_map: PlateMap, tables: Sequence[pd.DataFrame]) -> dict[str, pd.Series]:
    """The map's columns by well, under names that no table has."""
    given, columns = plate_map.table(), {}
    taken = {name.casefold() for table in tables for name in table} | {"image", "frame", SHARE}
    for place, name in enumerate(plate_map.columns, 1):
        while name.casefold() in taken:
            name += "_map"
        taken.add(name.casefold())
        columns[name] = given.iloc[:, place].set_axis(given.iloc[:, 0])
    return columns


def _with_map(table: pd.DataFrame, columns: dict[str, pd.Series], *, lean: bool) -> pd.DataFrame:
    """Add the map's columns after the well and the site. If `lean`, a text takes a byte a row."""
    codes, wells = pd.factorize(table["well"], use_na_sentinel=False)
    added = {}
    for name, column in columns.items():
        own = column.astype("category") if lean and column.dtype.kind == "O" else column
        added[name] = own.reindex(list(wells)).array.take(codes)
    return _inserted(table, table.columns.get_loc("site" if "site" in table else "well") + 1, added)


def _inserted(
    table: pd.DataFrame, place: int, added: dict[str, Any], without: Sequence[str] = ()
) -> pd.DataFrame:
    """A table with other columns, which shares the memory of those that stay."""
    columns = [(name, column) for name, column in table.items() if name not in without]
    return pd.DataFrame(dict([*columns[:place], *added.items(), *columns[place:]]), copy=False)


def _notes(images: Sequence[ImageInfo]) -> list[str]:
    places = Counter((image.well, image.site) for image in images if image.well)
    named = {
        "These images failed, and are not counted": [i.name for i in images if i.problem],
        "The results of these images may be wrong": [i.name for i in images if i.warning],
        "These images have no well": [i.name for i in images if places and not i.well],
        "These wells pool images that no site tells apart, perhaps of different plates": list(
            dict.fromkeys(well for (well, _), count in places.items() if count > 1)
        ),
    }
    return [
        f"{text}: {', '.join(names[:_NAMED])}"
        + (f" and {len(names) - _NAMED:,} more." if names[_NAMED:] else ".")
        for text, names in named.items()
        if names
    ]


def _unmatched(wells: list[str], plate_map: PlateMap) -> list[str]:
    if not wells:
        return [f"{_ON_THE_MAP} is not used, since the name of no image gives a well."]
    mapped = dict(plate_map.wells)
    named = {
        "lacks these wells": [well for well in wells if well not in mapped],
        "has these wells, of which the summary has no image": [w for w in mapped if w not in wells],
    }
    notes = [f"{_ON_THE_MAP} {text}: {', '.join(own)}." for text, own in named.items() if own]
    return notes + plate_map.doubts()
