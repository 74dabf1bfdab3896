"""What an export has written, in words for the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_egsis.batch.jobs import Row, cases_by_line
from napari_egsis.core.words import counted
from napari_egsis.workflows.exports.names import named


@dataclass
class Exported:
    path: Path
    """The file, or the folder that has a file for each image."""
    count: int = 0
    noun: str = "object"
    """What `count` counts."""
    images: int | None = None
    """The number of images that were exported, if the export is of a project."""
    filtered_out: int = 0
    notes: list[str] = field(default_factory=list)
    """What helps the user to read the files."""
    warnings: list[str] = field(default_factory=list)
    """What was left out, and what may be wrong."""
    rows: Sequence[Row] = ()
    """How it went for each image of a project."""

    @property
    def summary(self) -> str:
        said = f"Exported {counted(self.count, self.noun)}"
        said += "" if self.images is None else f" of {counted(self.images, 'image')}"
        others = f" The filters left out {self.filtered_out:,}." * bool(self.filtered_out)
        return f"{said} to {self.path.name}.{others}"

    def note(self, text: str | None) -> None:
        if text and text not in self.notes:
            self.notes.append(text)


def notes_on(rows: Sequence[Row]) -> list[str]:
    """Each assumption and warning of a run once, with the images that it is about."""
    lines = (
        one for entry in ("assumptions", "warning") for one in cases_by_line(rows, entry).items()
    )
    return [f"{named(names)}: {line}" for line, names in lines]


def failures_in(rows: Sequence[Row]) -> list[str]:
    return [f"{row['case']}: {row['problem']}" for row in rows if "problem" in row]
