"""Show the result and the kept objects filled, as outlines, or not at all."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from napari.layers import Labels

from napari_egsis.plugin.layers.colormaps import kept_colormap
from napari_egsis.plugin.layers.layer_data import RESULT_OPACITY
from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.layers.placement import add_quietly, aligned
from napari_egsis.plugin.workspace.coloring import Coloring
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.workflows.exports.contents import has_regions
from napari_egsis.workflows.set_labels import SetLabels

_PIXELS_PER_WIDTH, _WIDEST = 200, 3
"""napari takes time by the square of an outline's width."""


class Display:
    def __init__(self, workspace: Workspace, coloring: Coloring) -> None:
        self._workspace, self._coloring = workspace, coloring
        self._styled: list[Any] = []
        self._other_sets: dict[Hashable, Any] = {}

    @property
    def outline(self) -> bool:
        return self._workspace.project.controls.outline

    @property
    def hidden(self) -> bool:
        return any(not layer.visible for layer in self._layers())

    @property
    def by_class(self) -> bool:
        """Whether each object has the color of its class, and not one of its own."""
        return self._coloring.by == "class"

    def toggle_colors(self) -> None:
        project = self._workspace.project
        project.controls = replace(project.controls, by_class=not self.by_class)
        self._workspace.changed.emit()

    def toggle_outline(self) -> None:
        project = self._workspace.project
        project.controls, self._styled = replace(project.controls, outline=not self.outline), []
        self.follow()

    def toggle_hidden(self) -> None:
        visible = self.hidden
        for layer in self._layers():
            layer.visible = visible

    def follow(self) -> None:
        """Style new layers. Each is styled once, so that napari's own controls still work."""
        self._show_other_sets()
        self._coloring.follow()
        before, self._styled = self._styled, self._layers()
        for layer in (layer for layer in self._styled if layer not in before):
            if self.outline:
                width = max(round(max(layer.data.shape[-2:]) / _PIXELS_PER_WIDTH), 1)
                layer.contour, layer.opacity = min(width, _WIDEST), 1.0
            elif layer.contour or layer.opacity == 1:
                layer.contour, layer.opacity = 0, RESULT_OPACITY

    def close(self) -> None:
        self._remove(list(self._other_sets))

    def _show_other_sets(self) -> None:
        """Outline the objects that the image has in its other sets."""
        workspace, present = self._workspace, self._workspace.present
        others = workspace.project.annotations if workspace.project.definitions.sets[1:] else []
        wanted = {
            (
                one.set_name,
                one.grid,
                present.grid,
                one.objects.labels,
                has_regions(one) and one.searching.result.labels,
            ): one
            for one in others
            if present
            and one.image is present.image
            and one.set_name != present.set_name
            and (one.objects or has_regions(one))
            and one.grid.channel_axis == present.grid.channel_axis
        }
        self._remove([key for key in self._other_sets if key not in wanted])
        for key, other in (one for one in wanted.items() if one[0] not in self._other_sets):
            annotation, axes, layers = workspace.needed()
            options = {
                "name": f"{annotation.image.name}: the set '{other.set_name}'",
                "metadata": noted("overlay"),
            }
            options |= aligned(workspace.viewer, axes.layer, annotation.grid)
            labels = SetLabels.of(other, workspace.project.snapshot())
            shown = labels.under(LazyImage.of(annotation), annotation.grid)
            layer = self._other_sets[key] = Labels(shown, **options)
            layer.colormap, layer.contour = kept_colormap(), 1
            add_quietly(
                workspace.viewer,
                layer,
                below=min(layers.all(), key=workspace.viewer.layers.index, default=None),
            )
            layer.editable = False

    def _remove(self, keys: list[Hashable]) -> None:
        for layer in map(self._other_sets.pop, keys):
            if layer in self._workspace.viewer.layers:
                self._workspace.viewer.layers.remove(layer)

    def _layers(self) -> list[Any]:
        if not (layers := self._workspace.layers):
            return []
        roles = ("kept",) if layers.shown.result.has_objects else ("kept", "result")
        return list(filter(None, map(layers.get, roles)))
