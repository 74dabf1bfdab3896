"""Where a table's tracks are written, and whether a file there may be replaced."""

from contextlib import suppress
from pathlib import Path


def tracks_beside(table: Path) -> Path:
    """The file for the tracks of a table of detections, such as objects.tracks.csv."""
    return table.with_suffix(".tracks.csv")


def is_table_of_tracks(path: Path) -> bool:
    """Whether a file has the columns that napari-egsis writes, and so is no file of the user's."""
    with suppress(OSError), path.open("rb") as file:
        return b",id,first_frame,last_frame,parent,family,generation," in file.readline(1024)
    return False
