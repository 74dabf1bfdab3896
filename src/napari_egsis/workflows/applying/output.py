"""What every kind of task has: one result in a file, which can be measured and reported."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_egsis.batch.resuming import is_other_kind
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import Source
from napari_egsis.workflows.applying.classes import KEY, classes_of, names_in
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.repeats import Key


@dataclass(frozen=True)
class Output(ABC):
    name: str
    output: Path
    objects: bool
    """Whether the result has an id for each object, and not for each class."""
    repeats: Collection[Key] = field(default=(), kw_only=True)
    """The objects that another region of the image gives to tables and exports."""

    @property
    @abstractmethod
    def paths(self) -> list[Path]:
        """The image's files, if it has any."""

    @property
    @abstractmethod
    def classes(self) -> dict[int, str]:
        """The name of each class by id, with the background first."""

    @property
    @abstractmethod
    def origin(self) -> dict[str, Any]:
        """Record entries that say which image the result is of, and if strokes corrected it."""

    @property
    @abstractmethod
    def proofread(self) -> str:
        """A checksum of the user's changes to the objects, which is empty without any."""

    @abstractmethod
    def open(self) -> Source:
        """The image."""

    @abstractmethod
    def measure(self, result: Source, image: Source, unit: str | None) -> pd.DataFrame:
        """The table of the objects in `result`, whose classes the caller fills in."""

    @abstractmethod
    def content(self, image: Source) -> tuple[str, bool]:
        """A checksum that a copy of the image's files shares, and whether those are links."""

    @abstractmethod
    def exported(self, *, changed: bool) -> Measurement:
        """The result with its image. `changed` says that the user has edited the result's file."""

    @property
    def has_rows(self) -> bool:
        """Whether the result is of objects or regions, so that tables and exports cover it."""
        return True

    def borrowed(self) -> Self:
        """The same task, which lets go of any pixels that it reads when it is dropped."""
        return self

    def result(self) -> Source:
        return open_source(self.output, None, "a result")

    def with_result(self, measurement: Measurement, *, changed: bool) -> Measurement:
        """The measurement with the labels and the classes that the result's file holds now."""
        result, grid = self.result(), measurement.grid
        image = replace(measurement.image, channels=()).source(grid)
        labels = image.labelled(result.without_channels().arranged().levels[0]).levels[0]

        def class_names() -> dict[int, str]:
            if not changed:
                return names_in(result.record[KEY])
            ids = np.setdiff1d(np.asarray(np.unique(labels)), np.zeros(1, labels.dtype))
            names = classes_of(ids, result.record, self.object_classes)
            return dict(zip(ids.tolist(), names, strict=True))

        return replace(
            measurement,
            labels=lambda: labels.reshape(grid.shape),
            class_names=class_names if self.objects else measurement.class_names,
            annotation=None,
        )

    @property
    def object_classes(self) -> list[str]:
        return list(self.classes.values())[1:]

    def is_other(self, earlier: dict[str, Any]) -> bool:
        """Whether a result is of another image or kind, or has corrections that this one lacks."""
        own = self.origin
        lost = bool(earlier.get("corrected")) and not own["corrected"]
        lost |= bool(earlier.get("proofread")) and not self.proofread
        other = is_other_kind(earlier, objects=self.objects)
        return lost or other or earlier.get("origin") != own["origin"]
