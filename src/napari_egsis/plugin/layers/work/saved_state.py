"""What a work held when it was opened from a file.

Its result stays as it was saved until one of its inputs changes, since another release may compute
other pixels from the same seeds.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_egsis.io.settings_file import settings_from
from napari_egsis.io.work import SavedLayer
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.notes import notes
from napari_egsis.plugin.layers.work.edits import edit_tracker_of
from napari_egsis.plugin.layers.work.kept_objects import kept_of
from napari_egsis.plugin.layers.work.prompts import CLASS, point_classes
from napari_egsis.plugin.layers.work.result_layer import result_of
from napari_egsis.plugin.layers.work.selection import Selection
from napari_egsis.settings import Settings

_KEY = "egsis saved state"


class SavedState:
    """It lives in the result's metadata, because the work may be edited before a dock opens."""

    def __init__(self, layers: Sequence[SavedLayer]) -> None:
        self._options = {layer.options["role"]: layer.options for layer in layers}
        self._images = [weakref.ref(x.arrays["data"]) for x in layers if x.kind == "image"]
        self._labels = {
            x.options["role"]: x.arrays["data"].copy() for x in layers if x.kind == "labels"
        }

    def as_metadata(self) -> dict[str, Any]:
        return {_KEY: self}

    def matches(self, selection: Selection, settings: Settings, area: Grid) -> bool:
        return (
            self._same_image(selection)
            and self._same_options(selection, settings)
            and self._same_prompts(selection)
            and self._same_labels(selection, area)
        )

    def _same_image(self, selection: Selection) -> bool:
        arrays = [layer.data for layer in (selection.image, *selection.channels)]
        return (
            len(arrays) == len(self._images)
            and all(array is saved() for array, saved in zip(arrays, self._images, strict=True))
            and _close(selection.image.scale, self._options["image"]["scale"])
        )

    def _same_options(self, selection: Selection, settings: Settings) -> bool:
        saved = self._options["seeds"]["notes"]
        return (
            settings == settings_from(saved["settings"])
            and selection.stack == saved.get("stack")
            and selection.channel_axis == saved.get("channel_axis")
            and notes(selection.seeds).get("box", False) == saved.get("box", False)
        )

    def _same_prompts(self, selection: Selection) -> bool:
        points, shapes = selection.points, selection.shapes
        present = {
            ("points", "data"): points.data if points else [],
            ("points", "size"): points.size if points else [],
            ("points", CLASS): point_classes(points) if points else [],
            ("shapes", "data"): shapes.data if shapes else [],
        }
        for (role, name), values in present.items():
            saved = self._options.get(role, {}).get(name, [])
            if len(values) != len(saved) or not all(map(_close, values, saved)):
                return False
        return True

    def _same_labels(self, selection: Selection, area: Grid) -> bool:
        """An area that was saved without a result has none to preserve."""
        grid, saved = selection.grid(), self._labels
        index, kept = grid.index(area), kept_of(selection, grid)
        tracker = edit_tracker_of(result_of(selection, grid))
        assert tracker
        on_grid = saved["seeds"].shape == grid.shape  # Or else they have the image's channels.
        strokes = index if on_grid else ...
        return (
            bool(saved["result"][index].any())
            and np.array_equal(tracker.computed[index], saved["result"][index])
            and np.array_equal(selection.seeds.data[strokes], saved["seeds"][strokes])
            and (kept is None) == ("kept" not in saved)
            and (kept is None or np.array_equal(kept.data[index], saved["kept"][index]))
        )


def is_as_saved(selection: Selection, settings: Settings, area: Grid) -> bool:
    """Whether the result in `area` is the one from a file, and its inputs are too."""
    result = result_of(selection, selection.grid())
    state = result and result.metadata.get(_KEY)
    return isinstance(state, SavedState) and state.matches(selection, settings, area)


def _close(values: Any, saved: Any) -> bool:
    return np.shape(values) == np.shape(saved) and np.allclose(values, saved, rtol=1e-6, atol=0)
