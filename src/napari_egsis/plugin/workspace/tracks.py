"""Keep the tracks of the present time-lapse up to date, and show them in a Tracks layer."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Tracks
from psygnal import Signal

from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.layers.internals import take_tracks
from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.layers.placement import add_quietly, aligned
from napari_egsis.plugin.layers.transforms import place
from napari_egsis.plugin.layers.views.contents import trailing
from napari_egsis.plugin.workspace.coloring import Coloring
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.paths import Paths

_AXES = (3, 4)
"""A Tracks layer has so many axes, of which time is the first."""
_TAIL = 10
"""A path fades over so many frames, which keeps crowded ones apart."""


def has_tracks(annotation: Annotation) -> bool:
    return bool(annotation.objects) and time_axis(annotation) is not None


class ShownTracks:
    changed = Signal()

    def __init__(self, workspace: Workspace, coloring: Coloring, scheduler: Scheduler) -> None:
        self._workspace, self._coloring, self.runner = workspace, coloring, Runner(scheduler)
        self.paths: Paths | None = None
        """The present tracks. For a moment after a change, they are still those before it."""
        self.layer: Any = None
        self._ids = np.zeros(0, int)
        """The id of each point of the layer."""
        self._asked: tuple[Any, ...] = ()
        self._deleted = False
        """Whether the user has deleted the layer. It then stays away from the present image."""
        self.runner.failed.connect(partial(workspace.problems.fail, "tracks"))
        workspace.changed.connect(self._follow)
        workspace.viewer.layers.events.removed.connect(self._removed)
        coloring.changed.connect(self._color)

    @property
    def wanted(self) -> bool:
        return self._workspace.project.controls.tracks and not self._deleted

    @property
    def fits(self) -> bool:
        """Whether napari's Tracks layer can have the axes of the present tracks."""
        return not self.paths or _fits(self.paths)

    def want(self, wanted: bool) -> None:
        project = self._workspace.project
        project.controls, self._deleted = replace(project.controls, tracks=wanted), False
        self._follow()
        self.changed.emit()

    def _follow(self) -> None:
        present, axes, before = self._workspace.present, self._workspace.axes, self._asked
        self._asked, placed = (), dict[str, Any]()
        if present and axes and has_tracks(present):
            objects, placed = present.objects, aligned(axes.viewer, axes.layer, present.grid)
            # napari goes on slicing a Tracks layer in its first units, so others need a new layer.
            where = present.id, present.grid, placed["units"]
            self._deleted &= (where,) == before[:1]
            self._asked = where, objects.labels, objects.predecessors, self.wanted, placed
        if self._asked[:1] != before[:1]:
            self.runner.cancel()
            self._take((None, None))
        if not self.wanted:
            self._remove()
        if present and self._asked and self._asked != before:
            self.runner.submit(partial(_traced, present, placed, self.wanted), self._take)
        if self.layer:
            place(self.layer, trailing(placed, self.layer.ndim))

    def _take(self, traced: tuple[Paths | None, Any]) -> None:
        (self.paths, new), workspace = traced, self._workspace
        workspace.problems.fail("tracks", "")
        if not (new and self.paths and workspace.layers):
            self._remove()
        elif self.layer:
            self._ids = self.paths.ids
            take_tracks(self.layer, new, self._coloring.of(self._ids))
        else:
            layers, self._ids = workspace.viewer.layers, self.paths.ids
            objects = workspace.layers.get("kept")
            above = layers[layers.index(objects) + 1 :] if objects in layers else []
            add_quietly(workspace.viewer, new, below=next(iter(above), None))
            self.layer = new
            self._color()
        self.changed.emit()

    def _color(self) -> None:
        if self.layer:
            self.layer.track_colors = self._coloring.of(self._ids)

    def _remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer and layer in self._workspace.viewer.layers:
            self._workspace.viewer.layers.remove(layer)

    def _removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer, self._deleted = None, True
            self.changed.emit()


def _fits(paths: Paths) -> bool:
    return paths.centres.shape[1] - paths.axis in _AXES


def _traced(
    annotation: Annotation, placed: dict[str, Any], as_layer: bool, progress: Progress
) -> tuple[Paths | None, Any]:
    """The tracks, and a layer of them. napari would stall the window to index a large one."""
    paths = Paths.of(annotation, progress)
    if not (len(paths.ids) and as_layer and _fits(paths)):
        return paths if len(paths.ids) else None, None
    ids, graph = paths.ids, dict(paths.mothers)
    if ids[-1] > 2**24:  # napari takes memory by the largest id, so those are numbered anew.
        ranks = {n: rank for rank, n in enumerate(np.unique(ids).tolist(), 1)}
        ids = np.unique(ids, return_inverse=True)[1] + 1
        graph = {ranks[n]: ranks[mother] for n, mother in graph.items()}
    return paths, Tracks(
        np.column_stack([ids, paths.centres[:, paths.axis :]]),
        graph=graph,
        name=f"{annotation.image.name} tracks",
        metadata=noted("overlay"),
        tail_length=_TAIL,
        blending="translucent_no_depth",
        **trailing(placed, paths.centres.shape[1] - paths.axis),
    )
