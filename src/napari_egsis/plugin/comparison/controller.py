"""The Blind comparison dock's logic: show two masks side by side, and record the choice."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import DirectLabelColormap
from scipy.ndimage import morphological_gradient

from napari_egsis.errors import InputError
from napari_egsis.evaluation.comparison import Comparison, Side, Trial
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.colormaps import colormap
from napari_egsis.plugin.layers.notes import noted, role

_DIM_BACKGROUND: dict[Any, Any] = {1: "#000000a0", None: "transparent"}


class ComparisonController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.comparison: Comparison | None = None
        self.trial: Trial | None = None
        self._hidden: list[Any] = []
        self.say(
            "Here you judge two methods by eye, without knowing which is which. Choose a data set, "
            "two folders of its results, and a file for your choices. Then press Start."
        )

    def start(self, dataset: Path, first: Path, second: Path, ratings: Path) -> None:
        self.comparison = Comparison(dataset, first, second, ratings)
        self._next(self.comparison)

    def choose(self, side: Side) -> None:
        if self.comparison and self.trial:
            self.comparison.choose(self.trial, side)
            self._next(self.comparison)

    def summarise(self) -> None:
        if self.comparison:
            self.say(self.comparison.summary())

    def close(self) -> None:
        super().close()
        self._clear()

    def _next(self, comparison: Comparison) -> None:
        self._clear()
        self.trial, skipped = None, []
        while comparison.remaining and not self.trial:
            try:
                self.trial = comparison.draw()
            except InputError as error:
                skipped.append(f"A case was skipped. {error}")
        if self.trial:
            self._show(self.trial)
        question = f"Which mask is better? Cases left to rate: {comparison.remaining + 1}."
        self.say("\n".join([question if self.trial else comparison.summary(), *skipped[:3]]))
        self.changed.emit()

    def _show(self, trial: Trial) -> None:
        self._hidden = [layer for layer in self.viewer.layers if layer.visible]
        for layer in self._hidden:
            layer.visible = False
        for place, (side, mask) in enumerate(zip(("left", "right"), trial.masks, strict=True)):
            shared: dict[str, Any] = {
                "translate": [0, round(place * 1.03 * mask.shape[-1])],
                "metadata": noted("comparison"),
            }
            image = trial.image.arranged()
            look = {"name": f"{side} image", "rgb": image.rgb}
            self.viewer.layers.append(Layer.create(image.read(), look | shared, "image"))
            width = [1] * (mask.ndim - 2) + [3 + 2 * (max(mask.shape) // 400)] * 2
            outline = mask * (morphological_gradient(mask, width) > 0)
            for name, labels, colors in (
                ("mask", mask, DirectLabelColormap(color_dict=_DIM_BACKGROUND)),
                ("outline", outline, colormap([], background=False)),
            ):
                look = {"name": f"{side} {name}", "opacity": 1.0, "colormap": colors}
                ids = labels.astype(np.uint16) + 1
                self.viewer.layers.append(Layer.create(ids, look | shared, "labels"))
        self.viewer.reset_view()

    def _clear(self) -> None:
        for layer in [layer for layer in self.viewer.layers if role(layer) == "comparison"]:
            self.viewer.layers.remove(layer)
        for layer in self._hidden:
            layer.visible = True
        self._hidden = []
