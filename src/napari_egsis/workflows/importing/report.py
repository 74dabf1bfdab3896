"""Tell the user what an import did, and what it left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from napari_egsis.core.arrays import Array
from napari_egsis.core.words import counted
from napari_egsis.io.outlines.reading.drawing import Note
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.importing import HOPPING
from napari_egsis.project.edits.linking import ids_hop
from napari_egsis.project.marks import count_objects
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.exports.names import named


class ImportReport:
    def __init__(self, *, several: bool) -> None:
        """If there are `several` images, each remark names its own."""
        self._several, self._hopping = several, False
        self._counts: dict[str, int] = {}
        self._replaced: list[str] = []
        self._notes: dict[Note, Counter[str]] = defaultdict(Counter)

    def note(self, name: str, notes: Counter[Note]) -> None:
        for note, count in (+notes).items():
            self._notes[note][name] += count

    def add(self, name: str, before: Annotation, after: Annotation, labels: Array) -> None:
        self._counts[name] = count_objects(after)[0]
        self._replaced += [name] * bool(before.objects.labels.cropped())
        self._hopping |= time_axis(after) is not None and ids_hop(after, labels)

    def remarks(self) -> list[str]:
        return [
            note.format(f"{own.total():,}" + f" on {named(list(own))}" * self._several)
            for note in Note
            if (own := self._notes.get(note))
        ]

    def text(self, unmatched: Sequence[str]) -> str:
        count, names = sum(self._counts.values()), list(self._counts)
        onto = f"{len(names):,} images" if len(names) > 1 else named(names)
        said = [f"Imported {counted(count, 'object')} onto {onto}."]
        said += [HOPPING] * self._hopping
        if self._replaced:
            said.append(f"The earlier objects of {named(self._replaced)} were replaced.")
        if empty := [name for name, own in self._counts.items() if not own]:
            said.append(f"Images without objects were marked as done: {named(empty)}.")
        if unmatched:
            said.append(f"No image fits {named(unmatched)}, so those outlines were left out.")
        return " ".join(said + self.remarks())
