"""A result while a run writes it, and the one rule for what is out of date."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections, Pixel
from napari_egsis.project.annotation import Result
from napari_egsis.project.edits.predictions import Predictions
from napari_egsis.project.marks import key_of, solved_axes
from napari_egsis.workflows.request import Answer, Mode, Request, ShowPartial

_UNCERTAIN = 5
"""So many of the least certain slices or frames are named."""


class Draft:
    """A plane or volume is out of date if its stored stamp differs from its present one."""

    def __init__(
        self,
        request: Request,
        answer: Answer,
        checksums: Mapping[Grid, str],
        solvable: Collection[Grid],
        offer: ShowPartial | None,
    ) -> None:
        """`answer` has all but the result, and `solvable` are the parts that can have a result."""
        self.answer, self._request, self._offer = answer, request, offer
        annotation, self._grid = request.annotation, request.annotation.grid
        self._old, self._solved = annotation.result, dict(annotation.result.solved)
        self._written = self._has_objects = False
        self.uncertainty: dict[Grid, float] = {}
        """Of each slice or frame that was followed."""
        self.tracks: Array | None = None
        self.stamps = {
            part: (checksums[part], request.image.checksum(part))
            for part in request.parts()
            if part in checksums
        }
        other_axes = solved_axes(annotation) not in (None, request.present.space)
        self._solved = {} if other_axes else self._solved
        current = {part for part in request.all_parts() if self._is_current(part, checksums)}
        afresh = request.mode == Mode.AFRESH
        self.due = [p for p in self.stamps if p in solvable and (afresh or p not in current)]
        """The parts to compute."""
        staying = {*current, *self.due}
        others = [part for part in request.all_parts() if part not in staying]
        self.stale = [part for part in others if other_axes or self._has_result(part)]
        """The parts whose results are out of date and are not computed now, so have to go."""
        self.warning = self._old.warning * bool(current and not afresh)

    def begin(self) -> None:
        """Erase the stale parts. The due ones show their old labels until they are stamped."""
        self._solved |= {key_of(part): ("", "") for part in self.due}
        for part in self.stale:
            self.write(part, 0)
            self._solved.pop(key_of(part), None)

    def write(self, part: Grid, classes: Array | int) -> None:
        """Take a part's pixel classes, which replace any objects that were predicted there."""
        labels = classes if isinstance(classes, int) else classes.reshape(part.shape)
        self._make_room(labels)[self._grid.index(part)], self._written = labels, True
        if self._old.has_objects or self._has_objects:
            self._predictions.clear(part)

    def put(self, part: Grid, found: Detections, *, tracks: bool = False) -> None:
        """Take a part's objects. With `tracks`, a label is the same object in every part."""
        classes = self._predictions.put(part, found, tracks=tracks)
        self._make_room(classes)[self._grid.index(part)] = classes.reshape(part.shape)
        self._written = self._has_objects = True

    def will_have(self, part: Grid) -> bool:
        """Whether a part has a result after this run."""
        return key_of(part) in self._solved

    def provisional(self) -> Self:
        """A copy to show results in, whose ids this draft need not keep."""
        other = copy(self)
        other._labels, other._solved = self._labels.copy(), dict(self._solved)
        other._predictions = Predictions(self._request.annotation)
        for stale in self.stale:
            other._predictions.clear(stale)
        return other

    def stored(self, part: Grid) -> Detections:
        return self._predictions.stored(part, self._seeds)

    def corrected(self, part: Grid, found: Detections, pinned: Sequence[Pixel]) -> Detections:
        return self._predictions.corrected(part, found, pinned)

    @property
    def is_watched(self) -> bool:
        return self._offer is not None

    def stamp(self, part: Grid) -> None:
        self._solved[key_of(part)] = self.stamps[part]

    def show(self, *, without_sam: bool = False) -> None:
        """Offer what is done so far to the window. A newer request ends the run here."""

        def unfinished() -> Answer:
            own, settings = self.finish().annotation, self._request.settings
            settings = replace(settings, prior="none") if without_sam else settings
            result = replace(own.result, settings=settings, uncertain=self._old.uncertain)
            return replace(self.answer, annotation=own.with_result(replace(result, partial=True)))

        if self._offer:
            self._offer(unfinished, surely=without_sam)

    def finish(self) -> Answer:
        annotation, old, solved = self._request.annotation, self._old, dict(self._solved)
        if not self._written:
            result = replace(old, solved=solved, partial=False, held_for="", warning=self.warning)
            return replace(self.answer, annotation=annotation.with_result(result))
        ranked = sorted(filter(self.uncertainty.get, self.uncertainty), key=self._rank)
        remain = old.has_objects and bool(solved.keys() - set(map(key_of, self.due)))
        result = Result(
            old.labels.write(self._labels),
            solved,
            self._request.settings if solved else None,
            self._has_objects or remain,
            uncertain=tuple(
                {a: part.window[a][0] for a in sorted(part.fixed - self._grid.fixed)}
                for part in ranked[:_UNCERTAIN]
            ),
            tracks=None if self.tracks is None else old.labels.cleared().write(self.tracks) or None,
            warning=self.warning,
        )
        objects = self._predictions.objects() if old.has_objects or self._has_objects else None
        return replace(self.answer, annotation=annotation.with_result(result, objects))

    def _is_current(self, part: Grid, checksums: Mapping[Grid, str]) -> bool:
        """Pixels are compared only in the parts that the run covers, and not in old projects."""
        marks, pixels = self._solved.get(key_of(part), ("", ""))
        if marks != checksums.get(part):
            return False
        if part in self.stamps and pixels in ("", self.stamps[part][1]):
            self.stamp(part)
            return True
        return part not in self.stamps

    def _has_result(self, part: Grid) -> bool:
        if key_of(part) in self._solved:
            return True
        return bool(self._old.labels) and bool(self._labels[self._grid.index(part)].any())

    def _rank(self, part: Grid) -> float:
        return -self.uncertainty[part]

    def _make_room(self, labels: Array | int) -> Array:
        wide = np.result_type(self._labels, np.min_scalar_type(int(np.max(labels))))
        self._labels = self._labels.astype(wide, copy=False)
        return self._labels

    @cached_property
    def _labels(self) -> Array:
        return self._old.labels.read()

    @cached_property
    def _seeds(self) -> Array:
        return self._request.annotation.seeds.read()

    @cached_property
    def _predictions(self) -> Predictions:
        return Predictions(self._request.annotation)
