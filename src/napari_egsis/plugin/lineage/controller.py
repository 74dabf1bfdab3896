"""The Lineage dock's logic: a tree of the present tracks, tied to the image and the table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import dividing
from napari_egsis.core.words import counted
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers import canvas
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.lineage.tree import Tree
from napari_egsis.plugin.workspace.selection import Selected
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.workflows.paths import Paths

_NOTHING = "There are no tracks yet. Find, keep or import objects in a time-lapse."
_NO_LAYER = " napari's Tracks layer cannot have both channels and slices."


class LineageController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session = session_of(viewer, scheduler)
        self.workspace = session.workspace
        super().__init__(self.workspace.viewer, scheduler)
        self.tree: Tree | None = None
        self.colors: Array = np.zeros((0, 4))
        """The color of each of the tree's tracks."""
        self.selected: int | None = None
        """The index of the selected detection among the tree's paths."""
        self.frame = 0
        """The frame of the labels that is on screen."""
        self._in_sight, self._due = True, self._debounced(self._follow)
        self._made_from: tuple[Any, ...] = ()
        self._ringed: tuple[Any, ...] = ()
        self._known: Selected | None = None
        self._ring = canvas.Marker(self.viewer, "selected in the tree", ("yellow",))
        self._due.watch([self.viewer.dims.events.point])
        self._links: list[tuple[Any, Any]] = [
            (part.changed, self._due.trigger)
            for part in (self.workspace, session.tracks, session.coloring, session.selection)
        ]
        self._links.append((session.selection.ring_changed, self._due.trigger))
        self._links.append((session.applying.changed, self._tell_news))
        for signal, slot in self._links:
            signal.connect(slot)
        self.viewer.mouse_drag_callbacks.append(self._pressed)
        self._follow()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.busy

    def set_in_sight(self, in_sight: bool) -> None:
        """A visible dock keeps clicks from painting, but leaves a review tool in the hand."""
        self._in_sight, active = in_sight, self.viewer.layers.selection.active
        if in_sight and self._links and active is not None and role(active) != "overlay":
            active.mode = "pan_zoom"
        self._due.trigger()

    def go_to(self, detection: int) -> None:
        """Show a detection of the tree's paths in the image, and select it."""
        if not (self.tree and self.tree.paths is self.session.tracks.paths and self._layer):
            return
        paths, grid = self.tree.paths, self.workspace.choices.grid
        staying = grid.channel_axis - len(grid.window) if grid.channel_axis else None
        canvas.go_to(self.viewer, self._layer, paths.boxes[detection].tolist(), staying)
        self._select(paths, detection)

    def describe(self, detection: int) -> str:
        """Name a detection's track, with its frames and its relatives."""
        tree = self.tree
        assert tree
        track = tree.index(number := int(tree.paths.ids[detection]))
        first, last = (ends[track] + self._start(tree.paths) for ends in (tree.firsts, tree.lasts))
        parts = [f"frame {first}" if first == last else f"frames {first} to {last}"]
        if mother := tree.paths.mothers.get(number):
            born = mother in dividing(tree.paths.mothers)
            parts.append(f"daughter of {mother}" if born else f"continues {mother}")
        if daughters := tree.ids[tree.mothers == track].tolist():
            verb = "divides into" if daughters[1:] else "goes on as"
            parts.append(f"{verb} {' and '.join(map(str, daughters))}")
        return f"Track {number}: {', '.join(parts)}."

    def cancel(self) -> None:
        self.session.applying.cancel()

    def close(self) -> None:
        self.halt()
        self._ring.clear()

    def halt(self) -> None:
        super().halt()
        while self._links:
            signal, slot = self._links.pop()
            signal.disconnect(slot)
        if self._pressed in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._pressed)

    @property
    def _layer(self) -> Any:
        layer = self.workspace.layers and self.workspace.layers.get("kept")
        return layer if layer in self.viewer.layers else None

    def _start(self, paths: Paths) -> int:
        return self.workspace.choices.grid.corner[paths.axis]

    def _select(self, paths: Paths, detection: int | None) -> None:
        selected = None
        if detection is not None:
            frame = int(paths.frames[detection]) + self._start(paths)
            selected = Selected(self.workspace.choices.id, int(paths.ids[detection]), frame)
        self.session.selection.select(selected)

    def _follow(self) -> None:
        present, axes = self.workspace.present, self.workspace.axes
        paths = self.session.tracks.paths
        if not (self._in_sight and present and axes and paths and self._layer):
            self.tree, self.selected, self._made_from = None, None, ()
        else:
            time = present.grid.axes[paths.axis]
            axis, (start, stop) = (
                LazyImage.of(present).geometry.axes[time],
                present.grid.window[time],
            )
            if (paths, axis) != self._made_from:
                self._keep_selected(paths)
                self._made_from = paths, axis
                self.tree = Tree.of(paths, start, list(map(axis.seconds, range(start, stop))))
            assert self.tree
            self.colors = self.session.coloring.of(self.tree.ids)
            self.frame = axes.sliders(present.grid)[time] - start
            self._known = own = self.session.selection.on(present.id)
            self.selected = paths.nearest(own.id, own.frame - start) if own else None
        self._draw_ring()
        self._tell()
        self.changed.emit()

    def _keep_selected(self, paths: Paths) -> None:
        """The selected cell stays selected when an edit gives its track another id."""
        same = self._known == self.session.selection.on(self.workspace.choices.id)
        if same and self._known and self.tree and self.selected is not None:
            found = (paths.centres == self.tree.paths.centres[self.selected]).all(axis=1)
            if found.any():
                self._select(paths, int(found.argmax()))

    def _draw_ring(self) -> None:
        before, self._ringed, ring = self._ringed, (), None
        if self.tree and self.selected is not None and not self.session.selection.ringed:
            self._ringed = self.tree, self.selected
        if self._ringed == before:
            return
        if self._ringed:
            paths, grid = self._ringed[0].paths, self.workspace.choices.grid
            plane = [grid.axes.index(a) for a in self.workspace.needed()[1].plane(grid)]
            box = paths.boxes[self.selected].tolist()
            ring = canvas.ring_of(self._layer.data, paths.ids[self.selected].item(), box, plane)
        if ring:
            self._ring.show(self._layer, [ring[0]], ring[1])
        else:
            self._ring.clear()

    def _tell(self) -> None:
        if not (tree := self.tree):
            self.say(_NOTHING)
            return
        divisions = len(dividing(tree.paths.mothers))
        chosen = "Click on a track." if self.selected is None else self.describe(self.selected)
        total = f"{counted(len(tree.ids), 'track')}, {counted(divisions, 'division')}."
        self.say(f"{total} {chosen}" + _NO_LAYER * (not self.session.tracks.fits))

    def _tell_news(self) -> None:
        if news := self.session.applying.news:
            self.say(news)

    def _pressed(self, _viewer: Any, event: Any) -> Iterator[None]:
        """A hidden dock also notes the click, so that it opens on the last object."""
        if (yield from canvas.is_click(event)) and (paths := self.session.tracks.paths):
            if not (layer := self._layer):
                return
            number, index = canvas.clicked(self.viewer, layer, layer.data, event)
            frame = index.get(paths.axis - layer.ndim, self.frame)
            self._select(paths, paths.nearest(number, frame))
