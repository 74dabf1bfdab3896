"""A time-lapse's tracks as a value of their own, outside a project."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from napari_egsis.io.source.geometry import Geometry

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Lineage:
    """The tracks of a time-lapse, and which of them divided into which."""

    labels: Any
    """The id of each pixel's track, with time as the first axis. A large one is a dask array."""
    tracks: "pd.DataFrame"
    """A row for each track: `id`, `first_frame`, `last_frame`, `parent` and its measurements."""
    geometry: Geometry | None = field(default=None, repr=False)
    """The axes of `labels` with their pixel size and the frames' times, for `export` to write."""
