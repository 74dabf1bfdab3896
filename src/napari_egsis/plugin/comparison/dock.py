"""The Blind comparison dock."""

from pathlib import Path

import napari

from napari_egsis.errors import InputError
from napari_egsis.evaluation.comparison import Side
from napari_egsis.plugin.comparison.controller import ComparisonController
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import button, group, path_edit, row

_SIDES: dict[Side, str] = {"left": "Left is better", "tie": "Tie", "right": "Right is better"}


class ComparisonDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = ComparisonController(napari_viewer, self.scheduler)
        self.paths = [
            path_edit(
                "data set", "The folder with the images and, for the metrics, the truth.", "d"
            ),
            path_edit("first", "A folder of results, as 'napari-egsis batch' writes it.", "d"),
            path_edit("second", "Another folder of results.", "d"),
            path_edit(
                "ratings", "The JSON file for your choices. An existing one is continued.", "w"
            ),
        ]
        self.start = button("Start", "Draw the first case.", self.guarded(self._start))
        self.summary = button(
            "Summary",
            "Show the result so far, which may sway your later choices.",
            controller.summarise,
        )
        self.sides = {
            side: button(text, "Saved at once.", self.guarded(controller.choose, side))
            for side, text in _SIDES.items()
        }
        self.build(
            controller,
            group(*self.paths, labels=True),
            row(self.start, self.summary),
            row(*self.sides.values()),
            self.status,
        )

    def refresh(self) -> None:
        self.summary.enabled = self.controller.comparison is not None
        for side in self.sides.values():
            side.enabled = self.controller.trial is not None

    def _start(self) -> None:
        for edit in self.paths:
            if not edit.line_edit.value.strip():
                raise InputError(f"Fill in '{edit.label}' first.")
        self.controller.start(*(Path(str(edit.value)) for edit in self.paths))
