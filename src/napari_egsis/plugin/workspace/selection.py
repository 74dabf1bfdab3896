"""The detection that is selected in the image, the table and the lineage tree."""

from typing import NamedTuple

from psygnal import Signal


class Selected(NamedTuple):
    work: str
    """The id of the annotation."""
    id: int
    frame: int
    """It counts from the image's first frame, as in the table."""


class Selection:
    changed = Signal()
    ring_changed = Signal()

    def __init__(self) -> None:
        self._selected: Selected | None = None
        self.ringed = False
        """Whether the Objects dock draws a ring around its object, so that no other dock must."""

    def on(self, work: str) -> Selected | None:
        """The selected detection, if it belongs to the annotation with this id."""
        return self._selected if self._selected and self._selected.work == work else None

    def select(self, selected: Selected | None) -> None:
        if selected != self._selected:
            self._selected = selected
            self.changed.emit()

    def set_ringed(self, ringed: bool) -> None:
        if ringed != self.ringed:
            self.ringed = ringed
            self.ring_changed.emit()
