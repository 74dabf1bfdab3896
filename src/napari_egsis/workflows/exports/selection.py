"""The objects of one image that an export writes, which are those that pass the filters."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.outlines.outline import Extent, Outline, outlines_of
from napari_egsis.measuring.conditions import Filters
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.measuring.tracks import chosen_tracks, has_tracks
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.exports.filters import checked_passing, titled, unit_in
from napari_egsis.workflows.exports.masks import mask_of
from napari_egsis.workflows.exports.measurement import PLACES, Measurement
from napari_egsis.workflows.exports.repeats import Key, is_repeat

_OUTLINES_PER_TICK = 2000


@dataclass(frozen=True)
class TableOptions:
    """The user's choices for the table, which every export follows."""

    filters: Filters = field(default_factory=dict)
    unit: str | None = None
    """A value of `table_unit`, or None for the images' own unit."""
    further: Mapping[str, Sequence[Channels]] = field(default_factory=dict)
    """More channels to measure, by the id of their annotation."""

    def for_set(self, project: Snapshot, name: str) -> "TableOptions":
        """These options with the filters that the project has for a set."""
        return replace(self, filters={**self.filters, **dict(project.definitions.of(name).filters)})

    @property
    def wanted_unit(self) -> str | None:
        """The chosen unit, or else the one that the filters' limits are in."""
        return self.unit or next(filter(None, map(unit_in, self.filters)), None)


@dataclass
class Selection:
    """Nothing is measured unless a filter or the format needs it, so the image may stay unread."""

    measurement: Measurement
    options: TableOptions
    tick: TileCallback
    repeats: frozenset[Key] = frozenset()
    """The objects that another region of the same image gives to the export."""
    lenient: bool = False
    """Whether a filter is set aside if the table lacks its column, as in the Objects dock."""

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._measured[self._passed]

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """The tracks that have a row in `table`, each measured whole and among all its relatives.

        So a `parent` may have no row here, if the filters leave out all of her detections.
        """
        if self.measurement.noun != "detection" or not has_tracks(self._measured):
            raise InputError(
                f"'{self.measurement.name}' has no tracks. Only the objects of a time-lapse do."
            )
        passed = self._passed if self.options.filters or self.repeats else None
        return chosen_tracks(self._measured, passed, self.measurement.strays(self._unit))

    @cached_property
    def labels(self) -> Any:
        """The measurement's labels, with 0 in place of all that is not exported."""
        labels = self.measurement.labels()
        if self._is_filtered:
            return labels * mask_of(self.measurement, self.table, labels)
        if self.measurement.regions:
            return labels * np.isin(labels, list(self.class_names))
        return labels

    @cached_property
    def class_names(self) -> Mapping[int, str]:
        return self.measurement.class_names()

    @cached_property
    def categories(self) -> dict[str, int]:
        """The number of each class by its name, which is its id in COCO and its value in a mask."""
        names = sorted(set(self.class_names.values()) - {""})
        return dict(self.measurement.categories) or {name: n for n, name in enumerate(names, 1)}

    @cached_property
    def count(self) -> int:
        """The number of objects that have pixels, with each counted in each of its frames."""
        if "_measured" in vars(self) or not isinstance(self.labels, np.ndarray):
            return int(np.count_nonzero(self.table["pixels"]))
        parts = self.stack if self.measurement.stack == "volume" else np.concatenate(self.stack)
        return sum(len(pd.unique(part[part > 0])) for part in parts)

    @property
    def filtered_out(self) -> int:
        if not self.options.filters:
            return 0
        return int(np.count_nonzero(~(self._passed | is_repeat(self._measured, self.repeats))))

    @cached_property
    def stack(self) -> Array:
        """The labels in memory, as (frame, slice, y, x)."""
        measurement = self.measurement
        check_size("The image whose objects are exported", math.prod(measurement.grid.shape))
        shape = [stop - start for start, stop in map(measurement.span, "TZYX")]
        return measurement.arranged(np.asarray(self.labels)).reshape(shape)

    @property
    def extent(self) -> Extent:
        measurement = self.measurement
        t, z, y, x = map(measurement.length, "TZYX")
        name = measurement.file.path.name if measurement.file else measurement.name
        orientation = measurement.geometry.orientation
        return Extent(name, (t, z, y, x), measurement.length("C"), orientation, self.categories)

    def outlines(self, *, measured: bool = False) -> Iterator[Outline]:
        """The outlines at full resolution. If `measured`, each has its row's numbers."""
        own, stack = self.measurement, self.stack
        corner = tuple(map(own.start, "TZYX"))
        factors = tuple(own.length(name) / own.length(name, own.grid.level) for name in "TZYX")
        numbers = self._numbers() if measured else None
        for n, outline in enumerate(outlines_of(stack, self.class_names, corner, factors, numbers)):
            if not n % _OUTLINES_PER_TICK:
                self.tick()
            yield outline

    def unfiltered(self) -> "Selection":
        return replace(self, options=replace(self.options, filters={}))

    @property
    def _unit(self) -> str | None:
        return self.options.unit if self.lenient else self.options.wanted_unit

    @cached_property
    def _measured(self) -> pd.DataFrame:
        return self.measurement.measure(self.tick, self._unit)

    @cached_property
    def _passed(self) -> Array:
        table, filters = self._measured, self.options.filters
        if self.lenient:
            titles = titled(table.iloc[:1])
            filters = {name: one for name, one in filters.items() if name in titles}
        passed = checked_passing(table, filters, self.measurement.name)
        return passed & ~is_repeat(table, self.repeats)

    @property
    def _is_filtered(self) -> bool:
        return bool(self.options.filters or self.repeats) and not self._passed.all()

    def _numbers(self) -> Callable[[int, int, int], dict[str, float]]:
        """Look up a row's finite numbers by its frame and slice in the labels, and by its id."""
        table, own = self.table, self.measurement
        shown = titled(table).select_dtypes(["number", "bool"]).drop(columns="id")
        titles, values = list(shown), shown.to_numpy(float)
        apart = [name in table for name in PLACES]
        keys = [
            table[name] - own.start(axis) if name in table else [0] * len(table)
            for name, axis in PLACES.items()
        ]
        rows = {key: row for row, key in enumerate(zip(*keys, table["id"].tolist(), strict=True))}

        def numbers(t: int, z: int, number: int) -> dict[str, float]:
            row = values[rows[t * apart[0], z * apart[1], number]].tolist()
            return {name: x for name, x in zip(titles, row, strict=True) if math.isfinite(x)}

        return numbers
