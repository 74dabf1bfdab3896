"""The layers of the annotation on screen, kept in step with it in both directions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.internals import redirect_history
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.layers.placement import add_quietly, aligned, calibration_note
from napari_egsis.plugin.layers.transforms import place
from napari_egsis.plugin.layers.views import contents
from napari_egsis.plugin.layers.views.reuse import show_in
from napari_egsis.plugin.layers.views.watch import Call, Watch
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.objects import repainted
from napari_egsis.project.view import Look

_WIDEST_DAB = 10
"""The largest brush, in pixels, that the painting for a classifier starts with."""
DRAWING = "a change of the box"
"""The name of the undo step for a box or a lasso."""
_STEPS = {
    "seeds": "a stroke",
    "points": "a change of the points",
    "shapes": DRAWING,
    "result": "an edit of the result",
    "kept": "an edit of the objects",
}


@dataclass(frozen=True)
class Calls:
    noticed: Call
    undo: Call
    redo: Call
    refused: Callable[[str], None]
    caveats: Callable[[Annotation, bool], str]
    """Says why an annotation's objects, or else its classes, may be incomplete or outdated."""


class _Caveats(partial[str]):
    """A note that the writers call. A duplicate of the layer is the user's own, and has none."""

    def __deepcopy__(self, _memo: Any) -> None:
        return None


class AnnotationLayers:
    def __init__(
        self,
        axes: ImageAxes,
        annotation: Annotation,
        classes: contents.Classes,
        looks: Mapping[str, Look],
        found: Mapping[str, Any],
        calls: Calls,
        spare: Mapping[str, Any],
    ) -> None:
        """`found` has the layers that a reader made for the annotation, perhaps edited since.

        `spare` has the layers of the last image, which are filled anew.
        """
        self._axes, self._viewer, self._calls = axes, axes.viewer, calls
        self.shown, self.classes, self._looks = annotation, classes, dict(looks)
        self._watches: dict[str, Watch] = {}
        self._arrays: dict[str, Any] = {}
        """Our own arrays. Only these are written in place, if no other layer shows them."""
        self._brushed: set[tuple[int, ...]] = set()
        """The pixels that the brush touched since the last undo step, changed or not."""
        for role, layer in found.items():
            self._watch(role, layer).changed = True
            if role in looks:
                layer.name = looks[role].name
            if role == "seeds":
                layer.colormap = contents.class_colors(self.classes, role)
        for role, layer in spare.items():
            self._refill(role, layer)
        for role in contents.shown_roles(annotation, looks):
            if role not in self._watches:
                self._add(role)
        self.align()
        self._note()

    def get(self, role: str) -> Any:
        return self._watches[role].layer if role in self._watches else None

    def all(self) -> list[Any]:
        return [watch.layer for watch in self._watches.values()]

    def ensure(self, role: str) -> Any:
        return self.get(role) or self._add(role)

    @property
    def looks(self) -> dict[str, Look]:
        aside = "result" if self.shown.result.has_objects else None
        return {
            r: Look(w.layer.name, w.layer.opacity, w.layer.visible or r == aside)
            for r, w in self._watches.items()
        }

    def is_dragged(self, *roles: str) -> bool:
        """Whether a stroke is under way, in those layers or in any."""
        return any(w.dragging for role, w in self._watches.items() if role in roles or not roles)

    def pull(self, annotation: Annotation, *, everything: bool) -> tuple[str, Annotation]:
        """Apply the user's changes in the layers. Return an undo step's name and the result."""
        name, dragging, first = "", self.is_dragged(), annotation
        # The objects come last, since a change of them changes the result under its layer.
        for role, watch in sorted(self._watches.items(), key=lambda entry: entry[0] == "kept"):
            if not (everything or (watch.changed and not dragging)):
                continue
            painted, watch.painted, watch.changed = watch.painted, [], False
            before, annotation = annotation, annotation.edited(painted) if painted else annotation
            try:
                annotation = contents.taken_from(annotation, role, watch.layer, self._object_class)
            except InputError as error:
                self._calls.refused(str(error))
                self._write(role, annotation)
            if len(annotation.points) == len(before.points) + 1:
                annotation = self._clicked(annotation)
            if watch.clicked and len(annotation.shapes) == len(before.shapes) + 1:
                annotation = self._without_speck(annotation)
            name = _STEPS.get(role, "a change of the truth") if annotation != before else name
        self.shown = annotation
        if annotation.result.labels != first.result.labels and "result" in self._watches:
            self._write("result", annotation)
        brushed = set() if dragging and not everything else self._brushed
        self._brushed = self._brushed - brushed
        after = repainted(first, annotation, brushed)
        return name or _STEPS["seeds"] * (after != annotation), after

    def pull_deletions(self, annotation: Annotation) -> tuple[str, Annotation]:
        """Clear the content of deleted layers. Return an undo step's name and the result."""
        gone = [role for role, w in self._watches.items() if w.layer not in self._viewer.layers]
        for role in gone:
            self._remove(role)
            annotation = contents.emptied(annotation, role)
        return f"deleting the {' and the '.join(map(_noun, gone))}", annotation

    def push(self, annotation: Annotation, classes: contents.Classes) -> None:
        before, self.shown = self.shown, annotation
        recolored, self.classes = classes != self.classes, classes
        if annotation is before and not recolored:
            return
        for role in contents.roles(annotation):
            content = contents.content(annotation, role)
            if role not in self._watches:
                if content:
                    self._add(role)
            elif content is None:
                self._remove(role)
            elif content != contents.content(before, role) or (recolored and role == "points"):
                self._write(role, annotation)
            if recolored and role in ("seeds", "result") and role in self._watches:
                self.get(role).colormap = contents.class_colors(self.classes, role)
        self._set_result_aside(before)
        self._note()

    def align(self) -> None:
        """Lay the layers over the image, and note the calibration that they are saved with."""
        grid, image = self.shown.grid, self._axes.layer
        placed = aligned(self._viewer, image, grid)
        calibration = calibration_note(image, grid, placed)
        for role in contents.NOUNS.keys() & self._watches.keys():
            layer = self.get(role)
            with self._watches[role].quiet():
                place(layer, contents.trailing(placed, layer.ndim))
            if isinstance(layer, Labels):
                note(layer, **calibration)
        if seeds := self.get("seeds"):
            note(seeds, **self.shown.image.region_note(grid))

    def close(self) -> None:
        for role in reversed(contents.roles(self.shown)):
            if role in self._watches:
                self._remove(role)

    def hand_over(self) -> dict[str, Any]:
        """Let go of the layers that every image can use, and leave those in the viewer."""
        spare = {}
        for role in contents.NOUNS.keys() & self._watches.keys():
            if (layer := self.get(role)) in self._viewer.layers and layer.ndim == 2:
                self._watches.pop(role).close()
                spare[role] = layer
        return spare

    def _refill(self, role: str, layer: Any) -> None:
        placed = aligned(self._viewer, self._axes.layer, self.shown.grid)
        new = Layer.create(
            *contents.layer_data(self.shown, self.classes, role, placed, self._looks.get(role))
        )
        show_in(layer, new)
        self._watch(role, layer)
        if role in ("points", "shapes") and (len(layer.data) or len(new.data)):
            self._write(role, self.shown)
        elif role == "seeds":
            layer.opacity = new.opacity

    def _set_result_aside(self, before: Annotation) -> None:
        aside = self.shown.result.has_objects
        if aside != before.result.has_objects and (result := self.get("result")):
            result.visible = not aside

    def _add(self, role: str) -> Any:
        placed = aligned(self._viewer, self._axes.layer, self.shown.grid)
        data, options, kind = contents.layer_data(
            self.shown, self.classes, role, placed, self._looks.get(role)
        )
        whole = self.shown.image.whole(0, self.shown.grid.channel_axis)
        if role not in contents.NOUNS and data.shape == whole.shape:
            # A truth follows its image, whose pixel size may have been changed.
            options |= aligned(self._viewer, self._axes.layer, whole)
        # A layer that is made hidden has no slice, and napari raises when a script writes into it.
        layer = Layer.create(
            data, options | {"visible": True} if role == "result" else options, kind
        )
        order = contents.roles(self.shown)
        above = next(filter(None, map(self.get, order[order.index(role) + 1 :])), None)
        add_quietly(self._viewer, layer, below=above)
        self._watch(role, layer)
        self.align()
        if not options.get("visible", True):
            layer.visible = False
        return layer

    def _watch(self, role: str, layer: Any) -> Watch:
        watch = self._watches[role] = Watch(self._viewer, layer, self._calls.noticed)
        if isinstance(layer, Labels):
            self._arrays[role] = layer.data
            redirect_history(layer, self._calls.undo, self._calls.redo)
        if role == "result":
            watch.hold_all_painting()
            layer.selected_label, layer.brush_size = OBJECT, usual_brush(self.shown)
        if role == "seeds":
            watch.on_drag(self._dragged)
        return watch

    def _clicked(self, annotation: Annotation) -> Annotation:
        """A right-click marks background. napari's highlight on a new point would look like it."""
        watch, (*others, last) = self._watches["points"], annotation.points
        if watch.right_clicked:
            annotation = replace(annotation, points=(*others, replace(last, label=BACKGROUND)))
            self._write("points", annotation)
        with watch.quiet():
            watch.right_clicked, watch.layer.selected_data = False, set()
        return annotation

    def _without_speck(self, annotation: Annotation) -> Annotation:
        """napari makes a tiny rectangle of a click with the Box tool, and that is no box."""
        self._watches["shapes"].clicked = False
        if annotation.shapes[-1].kind == "rectangle":
            self._write("shapes", annotation := replace(annotation, shapes=annotation.shapes[:-1]))
        return annotation

    def _dragged(self, position: Any) -> None:
        self._erase_points(position)
        seeds = self.get("seeds")
        if seeds.mode == "paint" and seeds.selected_label > BACKGROUND:
            pixel = np.round(seeds.world_to_data(position)).astype(int)
            if ((pixel >= 0) & (pixel < self.shown.grid.shape)).all():
                self._brushed.add(tuple(pixel.tolist()))

    def _erase_points(self, position: Any) -> None:
        """Remove the points under the eraser."""
        seeds, points = self.get("seeds"), self.get("points")
        if seeds.mode == "erase" and points and len(points.data):
            offsets = 2 * (points.data - points.world_to_data(position))
            shown = np.array(self._viewer.dims.displayed) - self._viewer.dims.ndim
            offsets[:, shown[shown >= -points.ndim]] /= seeds.brush_size + points.size[:, None]
            if hit := set(np.flatnonzero(np.linalg.norm(offsets, axis=1) < 1).tolist()):
                points.selected_data = hit
                points.remove_selected()

    def _remove(self, role: str) -> None:
        self._looks |= self.looks
        watch = self._watches.pop(role)
        watch.close()
        self._arrays.pop(role, None)
        if watch.layer in self._viewer.layers:
            self._viewer.layers.remove(watch.layer)

    def _write(self, role: str, annotation: Annotation) -> None:
        layer = self.get(role)
        if role in ("points", "shapes") and layer.ndim != contents.prompt_axes(annotation, role):
            self._remove(role)
            self._add(role)
            return
        with self._watches[role].quiet():
            if isinstance(layer, Labels):
                self._write_labels(role, contents.labels_of(annotation, role))
                return
            data, options = contents.prompt_data(annotation, self.classes, role)
            defaults, layer.selected_data = layer.feature_defaults, set()
            if role == "shapes":
                layer.data = []
                if data:
                    layer.add(data, shape_type=options["shape_type"])
                layer.features = options["features"]
            else:
                layer.data = data
                for name, value in options.items() if len(data) else ():
                    setattr(layer, name, value)
            layer.feature_defaults = defaults.filter(layer.features.columns)

    def _write_labels(self, role: str, labels: Any) -> None:
        layer = self.get(role)
        own = layer.data is self._arrays[role] and isinstance(layer.data, np.ndarray)
        others = (x.data for x in self._viewer.layers if x is not layer)
        own = own and not any(
            type(a) is np.ndarray and np.may_share_memory(a, layer.data) for a in others
        )
        if own and layer.data.flags.writeable and np.can_cast(labels.dtype, layer.data.dtype):
            layer.data[...] = labels
            layer.refresh(extent=False)
        else:
            room = np.min_scalar_type(max(int(layer.selected_label), 0))
            layer.data = self._arrays[role] = labels.astype(np.result_type(labels, room))

    def _note(self) -> None:
        for role in contents.NOUNS.keys() & self._watches.keys():
            note(self.get(role), **contents.notes_for(self.shown, self.classes, role))
            if role in ("kept", "result"):
                caveats = _Caveats(self._calls.caveats, self.shown, role == "kept")
                note(self.get(role), caveats=caveats)

    @property
    def _object_class(self) -> int:
        """The class of an object that is painted into the objects' layer."""
        seeds = self.get("seeds")
        return max(int(seeds.selected_label) if seeds else OBJECT, OBJECT)


def usual_brush(annotation: Annotation) -> int:
    """A brush size that is easy to see on the whole image. For a classifier, it fits in a cell."""
    size = max(2, round(max(annotation.grid.shape[-2:]) / 100))
    return size if annotation.step.seeded else min(size, _WIDEST_DAB)


def _noun(role: str) -> str:
    return contents.NOUNS.get(role, "truth")
