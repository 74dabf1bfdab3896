"""What every kind of task has: one result in a file, which can be measured and reported."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from napari_egsis.batch.resuming import is_other_kind
from napari_egsis.io.source.image import Source


@dataclass(frozen=True)
class Output(ABC):
    name: str
    output: Path
    objects: bool
    """Whether the result has an id for each object, and not for each class."""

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
