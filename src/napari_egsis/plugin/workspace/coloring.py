"""The colors of the present objects, which their layer, the Tracks layer and the tree share."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap
from psygnal import Signal

from napari_egsis.core.arrays import Array
from napari_egsis.plugin.layers.colormaps import by_class_colormap, family_colormap, kept_colormap
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.marks import class_counts
from napari_egsis.workflows.paths import founders

ColorBy = Literal["track", "family", "class"]


class Coloring:
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._colormap: Any = kept_colormap()
        self._colored: tuple[Any, ...] = ()
        """The objects' layer, and what its colors were last made from."""
        workspace.changed.connect(self.follow)

    @property
    def by(self) -> ColorBy:
        project, choices = self._workspace.project, self._workspace.choices
        if (by_class := project.controls.by_class) is None:
            # An outline has its class's color, and should not change that when it is kept.
            several = choices.step.bounded and len(project.classes) > 2
            by_class = several or len(class_counts(choices)) > 1
        return "class" if by_class else "family" if project.controls.by_family else "track"

    def choose(self, by: ColorBy) -> None:
        project = self._workspace.project
        by_family = project.controls.by_family if by == "class" else by == "family"
        project.controls = replace(project.controls, by_class=by == "class", by_family=by_family)
        self._workspace.changed.emit()

    def of(self, ids: Array) -> Array:
        """The RGBA color of each id, from 0 to 1."""
        if isinstance(self._colormap, CyclicLabelColormap):
            cycle = self._colormap.colors[1:]
            return np.asarray(cycle[(ids - 1) % len(cycle)])
        colors, (known, places) = self._colormap.color_dict, np.unique(ids, return_inverse=True)
        return np.reshape([colors.get(n, colors[None]) for n in known.tolist()], (-1, 4))[places]

    def follow(self) -> None:
        workspace, by = self._workspace, self.by
        layer, objects = (
            workspace.layers and workspace.layers.get("kept"),
            workspace.choices.objects,
        )
        now: tuple[Any, ...] = ()
        if layer and by == "class":
            now = layer, objects.shown_classes, workspace.project.classes
        elif layer and by == "family" and objects.predecessors:
            now = layer, objects.predecessors, objects.labels.ids
        before, self._colored = self._colored, now
        if now == before:
            return
        if not now:
            self._colormap = kept_colormap()
        elif by == "class":
            self._colormap = by_class_colormap(*now[1:])
        else:
            self._colormap = family_colormap(founders(objects))
        if layer:
            layer.colormap = self._colormap
        self.changed.emit()
