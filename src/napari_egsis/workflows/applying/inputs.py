"""The result of another set, as a task on a worker reads it."""

from dataclasses import dataclass
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of, file_checksum
from napari_egsis.io.formats.endings import open_source
from napari_egsis.workflows.applying.classes import KEY, names_in
from napari_egsis.workflows.set_labels import SetLabels


@dataclass(frozen=True)
class InputFile:
    path: Path | None
    lacking: str
    """What to say if the other set has no result on this image."""
    region_ids: tuple[int, ...] | None = None
    """The classes that count, if the result is of pixel classes."""
    class_name: str = ""
    """The class of the objects that count, if not all do."""

    @property
    def checksum(self) -> str:
        return checksum_of(file_checksum(self._file), self.region_ids, self.class_name)

    def open(self) -> SetLabels:
        result = open_source(self._file, None, "a result")
        labels = SetLabels.whole(result.without_channels().arranged().levels[0])
        if self.region_ids is not None:
            return labels.only(self.region_ids)
        if not self.class_name:
            return labels
        return labels.only(list(names_in({"": result.record[KEY].get(self.class_name, [])})))

    @property
    def _file(self) -> Path:
        if not (self.path and self.path.exists()):
            raise InputError(self.lacking)
        return self.path
