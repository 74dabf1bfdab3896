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
                "data set",
                "Choose the folder with the images. For the metrics, it needs their truth too.",
                "d",
            ),
            path_edit(
                "first results", "Choose a folder of results that 'napari-egsis batch' wrote.", "d"
            ),
            path_edit(
                "second results", "Choose another folder of results for the same images.", "d"
            ),
            path_edit(
                "your choices",
                "Name a JSON file for your choices. If it exists, you go on where you stopped.",
                "w",
            ),
        ]
        self.start = button(
            "Start",
            "Show the first case. The order and the sides are random.",
            self.guarded(self._start),
        )
        self.summary = button(
            "Summary",
            "Show which folder has won so far. Knowing this may influence your later choices.",
            controller.summarise,
        )
        self.sides = {
            side: button(
                text, "Your choice is saved at once.", self.guarded(controller.choose, side)
            )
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
