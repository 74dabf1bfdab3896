"""The part of an object set that only a time-lapse has: its links, divisions and tracks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import silent
from napari_egsis.project.annotation import Annotation
from napari_egsis.workflows.exports.selection import Selection
from napari_egsis.workflows.proofreading.gestures import Correction
from napari_egsis.workflows.proofreading.lineage import detection_at, frame_axis
from napari_egsis.workflows.proofreading.links import uncertain_links

if TYPE_CHECKING:
    import pandas as pd


class Tracking(ABC):
    """A point has the axes of `labels`, so it names an object in one frame."""

    def connect(self, first: Sequence[int], second: Sequence[int]) -> None:
        """Make the objects at two points in different frames one track, as Link does.

        This replaces the links that they had, unless one track just fills a gap in the other.
        Like the other corrections of links, it lasts through later runs and through `link`.
        """
        self._correct("link", self._pixels([first, second]))

    def disconnect(self, point: Sequence[int]) -> None:
        """Break the link from the object at a point to the frame before, as Break does."""
        self._correct("break", self._pixels([point]))

    def mark_division(
        self, mother: Sequence[int], first: Sequence[int], second: Sequence[int]
    ) -> None:
        """End a track at the point `mother`, and begin a daughter's at each of two later points."""
        self._correct("divide", self._pixels([mother, first, second]))

    def unmark_division(self, point: Sequence[int]) -> None:
        """Continue the mother's track with the daughter at a point, as Undivide does.

        If the point lies on the mother, the nearer daughter continues her.
        """
        self._correct("undivide", self._pixels([point]))

    def uncertain_links(self) -> "pd.DataFrame":
        """The places where the links may be wrong, in the order of 'Next uncertain link'.

        Each row has an object's `id` and `frame`, a `point` on it, points on the `others` that it
        is or could be linked with, and the `reason`.
        """
        import pandas as pd  # Slow to load.

        frame_axis(own := self._current())
        rows = [
            (*detection_at(own, link.pixel), link.pixel, link.others, link.reason)
            for link in uncertain_links(own, silent)
        ]
        return pd.DataFrame(rows, columns=["id", "frame", "point", "others", "reason"])

    def tracks(self, *, unit: str | None = None) -> "pd.DataFrame":
        """The table with a row for each track: its frames, mother, movement and cell-cycle time.

        `unit` is that of `table`.
        """
        return self._selection(unit).tracks.reset_index(drop=True)

    @abstractmethod
    def _current(self) -> Annotation: ...

    @abstractmethod
    def _selection(self, unit: str | None) -> Selection: ...

    @abstractmethod
    def _pixels(self, points: Sequence[Sequence[float]]) -> Array: ...

    @abstractmethod
    def _correct(self, tool: Correction, pixels: Array) -> None: ...
