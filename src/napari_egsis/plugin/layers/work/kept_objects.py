"""Move finished objects into an instances layer, and back."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Labels
from skimage.measure import label

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.classes import classes_of, kept_colormap
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.layer_data import RESULT_OPACITY
from napari_egsis.plugin.layers.notes import companions, note, noted, notes
from napari_egsis.plugin.layers.placement import add_quietly
from napari_egsis.plugin.layers.work.alignment import align
from napari_egsis.plugin.layers.work.edits import edit_tracker_of
from napari_egsis.plugin.layers.work.prompts import CLASS, point_classes
from napari_egsis.plugin.layers.work.result_layer import make_room, result_of
from napari_egsis.plugin.layers.work.selection import Selection

_UNDO_STEPS = 20
_Sparse = tuple[Array, Array]
"""Flat indices, and the values there."""


@dataclass(frozen=True)
class _Taken:
    work: str
    ids: range
    strokes: _Sparse
    box: bool
    edits: _Sparse
    points: tuple[Array, ...] | None
    shapes: tuple[list[Array], list[str]] | None


def kept_of(selection: Selection, grid: Grid) -> Any:
    layers = companions(selection.viewer.layers, selection.seeds, "kept")
    return next((layer for layer in layers if tuple(layer.data.shape) == grid.shape), None)


class KeptObjects:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._taken: deque[_Taken] = deque(maxlen=_UNDO_STEPS)

    def keep(self, separately: bool) -> range:
        """Make an object of each class or, `separately`, of each piece. Return their ids."""
        selection, grid = self._selection, self._selection.grid()
        result, kept = result_of(selection, grid), kept_of(selection, grid)
        tracker = edit_tracker_of(result)
        free = result and (result.data > BACKGROUND) & (True if kept is None else kept.data == 0)
        if tracker is None or not free.any():
            raise InputError("There is no object to keep yet. Mark one, and wait for its outline.")
        if not isinstance(selection.seeds.data, np.ndarray):
            raise InputError(
                f"The strokes in '{selection.seeds.name}' cannot be cleared. Press 'New seeds'."
            )
        kept = kept or self._new_kept(grid, result)
        classes = result.data[free]
        pieces = label(result.data * free, connectivity=1)[free] if separately else classes
        _, firsts, numbers = np.unique(pieces, return_index=True, return_inverse=True)
        start = int(kept.data.max()) + 1
        ids = range(start, start + len(firsts))
        make_room(kept, ids[-1])
        _set(kept, (np.flatnonzero(free), numbers + start))
        named = {c["id"]: c["name"] for c in classes_of(selection.seeds, classes[firsts].tolist())}
        names = {str(i): named[c] for i, c in zip(ids, classes[firsts].tolist(), strict=True)}
        note(kept, names=notes(kept)["names"] | names)
        self._taken.append(self._take(ids, _sparse(result.data, tracker.edited(result.data))))
        tracker.clear(result.data)
        result.refresh()
        return ids

    def undo(self) -> range:
        """Strokes come back beside any newer ones, and the result's edits with them."""
        selection, grid = self._selection, self._selection.grid()
        taken = next(
            (t for t in reversed(self._taken) if t.work == notes(selection.seeds).get("work")), None
        )
        kept, result = kept_of(selection, grid), result_of(selection, grid)
        if taken is None or kept is None:
            raise InputError(
                "There is no kept object to take back. To remove an older one, fill it with 0."
            )
        self._taken = deque((t for t in self._taken if t is not taken), _UNDO_STEPS)
        _set(kept, (np.flatnonzero(np.isin(kept.data, taken.ids)), np.array(0)))
        _set(selection.seeds, taken.strokes)
        note(selection.seeds, box=taken.box)
        if result:
            _set(result, taken.edits)
        if taken.points and (points := selection.points):
            pairs = zip(_points(points), taken.points, strict=True)
            points.data, points.size, points.face_color, classes = map(np.concatenate, pairs)
            points.features = points.features.assign(**{CLASS: classes})
        if taken.shapes and selection.shapes:
            selection.shapes.add(taken.shapes[0], shape_type=taken.shapes[1])
        return taken.ids

    def _new_kept(self, grid: Grid, result: Any) -> Any:
        selection = self._selection
        layer = Labels(
            np.zeros(grid.shape, np.uint16),
            name=f"{selection.image.name} objects",
            opacity=RESULT_OPACITY,
            colormap=kept_colormap(),
            metadata=noted(
                "kept", work=notes(selection.seeds)["work"], names={}, stack=selection.stack
            ),
        )
        align(selection, layer, grid)
        add_quietly(selection.viewer, layer, below=result)
        return layer

    def _take(self, ids: range, edits: _Sparse) -> _Taken:
        """Clear every prompt, and return what it takes to bring them back."""
        seeds, prompts = self._selection.seeds, (self._selection.points, self._selection.shapes)
        points, shapes = (layer if layer and len(layer.data) else None for layer in prompts)
        taken = _Taken(
            work=notes(seeds)["work"],
            ids=ids,
            strokes=_sparse(seeds.data, seeds.data),
            box=notes(seeds).get("box", False),
            edits=edits,
            points=points and _points(points),
            shapes=shapes and (shapes.data, shapes.shape_type),
        )
        _set(seeds, (taken.strokes[0], np.array(0)))
        note(seeds, box=False)
        for layer in filter(None, (points, shapes)):
            layer.selected_data = set(range(len(layer.data)))
            layer.remove_selected()
        return taken


def _points(layer: Any) -> tuple[Array, ...]:
    classes = np.array(point_classes(layer), int)
    return layer.data.copy(), layer.size.copy(), layer.face_color.copy(), classes


def _sparse(data: Array, where: Array) -> _Sparse:
    return (indices := np.flatnonzero(where)), data.take(indices)


def _set(layer: Any, change: _Sparse) -> None:
    """As one step of the layer's own undo, which works only on a visible layer."""
    indices, values = change
    if len(indices):
        layer.visible = True
        layer.data_setitem(
            np.unravel_index(indices, layer.data.shape),
            np.broadcast_to(values, indices.shape).astype(layer.data.dtype),
        )
