"""Apply corrections to the result of the long strokes.

A correction only adds pixels to its own class, in one piece around itself. The network sees a fixed
number of cells, so the cost depends on the size of the change and not on that of the image.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.image.masks import border_class, bounds
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.correction.planes import SIDE
from napari_egsis.engine.seeded.correction.view import Dispute, DisputeView
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.upsampling import upsampled

_CONTEXT = 2.2
"""The first view is this many times as wide as the smaller of the classes in dispute."""
_FEW_CELLS = 30
"""A change of fewer cells is looked at again, four times as close."""
_AREA_SAMPLES = 10_000


@dataclass(frozen=True)
class _Change:
    label: int
    window: Window
    mask: Array


class Corrector:
    """The result of the long `strokes` on a plane. It remembers what each correction changed."""

    def __init__(self, first: Solution, strokes: Runs, colors: Array, spacing: Array) -> None:
        self._first, self._strokes, self._colors, self._spacing = first, strokes, colors, spacing
        self._labels = first.labels.reshape(strokes.shape)
        self._changes: dict[bytes, _Change | None] = {}

    def corrected(self, marks: Runs, corrections: list[Runs]) -> Solution:
        """Apply the `corrections` among the `marks`. Earlier calls do not affect the result."""
        labels, earlier = self._labels.copy(), self._changes
        self._changes = {
            key: earlier[key] if key in earlier else self._change(self.dispute(stroke))
            for key, stroke in ((stroke.key, stroke) for stroke in corrections)
        }
        for change in filter(None, self._changes.values()):
            labels[change.window.slices][change.mask] = change.label
        # A mark on what another correction has changed takes some of that change back.
        overruled = [stroke for stroke in corrections if self._is_overruled(stroke, labels)]
        seconds = [self._change(self.dispute(stroke, labels, marks)) for stroke in overruled]
        for change in filter(None, seconds):
            area = change.window.slices
            labels[area][change.mask & (labels[area] != self._labels[area])] = change.label
        for stroke in corrections:
            labels.put(stroke.pixels(), stroke.values[0])
        labels = labels.reshape(self._first.labels.shape)
        return replace(self._first, labels=labels, fixed=marks.painted)

    def dispute(
        self, stroke: Runs, labels: Array | None = None, marks: Runs | None = None
    ) -> Dispute:
        """What a stroke contradicts: in the long strokes' result, unless others are given."""
        labels, label = self._labels if labels is None else labels, stroke.values[0]
        wrong = np.setdiff1d(labels.take(stroke.pixels()), [label])
        sample, cell = self._sample
        area = cell * max(min(np.sum(sample == label), np.sum(sample == wrong[:, None])), 1)
        is_background = label == self._background
        return Dispute(
            stroke, marks or self._strokes, self._first, labels, wrong, area, is_background
        )

    def first_step(self, dispute: Dispute) -> int:
        """The width of a cell in the first view."""
        width = max(_CONTEXT * np.sqrt(dispute.area), 2 * self._extent(dispute.stroke))
        return max(round(width / SIDE), 1)

    def _is_overruled(self, stroke: Runs, labels: Array) -> bool:
        now, before = labels.take(stroke.pixels()), self._labels.take(stroke.pixels())
        return bool(((now != stroke.values[0]) & (now != before)).any())

    def _change(self, dispute: Dispute) -> _Change | None:
        """The pixels that a stroke adds to its class."""
        if not len(dispute.wrong) or not (view := self._best_view(dispute)).changed.any():
            return None
        window = view.grid.window_of(bounds(view.changed).grown(2, view.grid.shape))
        before, marks, label = dispute.labels[window.slices], dispute.marks, dispute.label
        free = dispute.is_wrong(before) & (marks[marks.values != label].painted(window) == 0)
        own = (before == label) | (dispute.stroke.painted(window) != 0)
        known = 2 * own.view(np.int8) - (own | ~free).view(np.int8)
        inside = upsampled(view.grid, view.odds(), view.means, self._colors, window, known)
        return _Change(label, window, inside & free)

    @one_blas_thread()
    def _best_view(self, dispute: Dispute) -> DisputeView:
        """Step back until the whole change is in view, or else come closer to a tiny one."""
        step, extent = self.first_step(dispute), self._extent(dispute.stroke)
        view = DisputeView(dispute, self._colors, self._spacing, step)
        while view.is_cut_off():
            view = DisputeView(dispute, self._colors, self._spacing, step := 2 * step)
        while view.changed.sum() < _FEW_CELLS and step > max(8 * extent / SIDE, 1):
            view = DisputeView(dispute, self._colors, self._spacing, step := max(step // 4, 1))
        return view

    def _extent(self, stroke: Runs) -> float:
        return float(max(stroke.bounds().shape * self._spacing / self._spacing.min()))

    @cached_property
    def _sample(self) -> tuple[Array, int]:
        """An even sample of the labels, and how many pixels each stands for."""
        step = int(np.sqrt(self._labels.size / _AREA_SAMPLES)) + 1
        return self._labels[::step, ::step].ravel(), step**2

    @cached_property
    def _background(self) -> int:
        return border_class(self._labels)
