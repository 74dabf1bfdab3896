"""Show the result and the kept objects filled, as outlines, or not at all."""

from dataclasses import replace
from typing import Any

from napari_egsis.plugin.layers.layer_data import RESULT_OPACITY
from napari_egsis.plugin.layers.views.contents import shows_objects
from napari_egsis.plugin.workspace.workspace import Workspace

_PIXELS_PER_WIDTH, _WIDEST = 200, 3
"""napari takes time by the square of an outline's width."""


class Display:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._styled: list[Any] = []

    @property
    def outline(self) -> bool:
        return self._workspace.project.controls.outline

    @property
    def hidden(self) -> bool:
        return any(not layer.visible for layer in self._layers())

    def toggle_outline(self) -> None:
        project = self._workspace.project
        project.controls, self._styled = replace(project.controls, outline=not self.outline), []
        self.follow()

    def toggle_hidden(self) -> None:
        visible = self.hidden
        for layer in self._layers():
            layer.visible = visible

    def follow(self) -> None:
        """Each layer is styled once, so that napari's own controls still work on it."""
        before, self._styled = self._styled, self._layers()
        for layer in (layer for layer in self._styled if layer not in before):
            if self.outline:
                width = max(round(max(layer.data.shape[-2:]) / _PIXELS_PER_WIDTH), 1)
                layer.contour, layer.opacity = min(width, _WIDEST), 1.0
            elif layer.contour or layer.opacity == 1:
                layer.contour, layer.opacity = 0, RESULT_OPACITY

    def _layers(self) -> list[Any]:
        if not (layers := self._workspace.layers):
            return []
        roles = ("kept",) if shows_objects(layers.shown) else ("kept", "result")
        return list(filter(None, map(layers.get, roles)))
