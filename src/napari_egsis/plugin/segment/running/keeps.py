"""Presses of Keep that wait for their result, while the user marks the next objects."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.keeping import keep


class Keeps:
    def __init__(self) -> None:
        self.waiting: list[Annotation] = []
        """The annotation as it was at each press, the earliest first."""

    def add(self, present: Annotation) -> None:
        if present not in self.waiting:
            self.waiting.append(present)

    def follow(self, present: Annotation | None) -> list[Annotation]:
        """Drop and return the presses after which more has changed than added marks."""
        before = self.waiting
        self.waiting = list(takewhile(partial(_adds_to, present), before)) if present else []
        return before[len(self.waiting) :]

    def first(self, present: Annotation) -> Annotation:
        return self.waiting[0].with_result(present.result, present.objects)

    def take(self, present: Annotation) -> tuple[Annotation, list[int]]:
        """Keep the first waiting result. Return the annotation with later marks, and the ids."""
        first, later, self.waiting = self.first(present), self.waiting[1:], []
        kept, ids = keep(first, may_be_empty=bool(first.shapes))  # Such a box is dropped.
        self.waiting = [_carried(one, first, kept) for one in later]
        return _carried(present, first, kept), ids


def _adds_to(later: Annotation, earlier: Annotation) -> bool:
    points, shapes = later.points[: len(earlier.points)], later.shapes[: len(earlier.shapes)]
    before = replace(later, strokes=earlier.strokes, points=points, shapes=shapes)
    return before == earlier and (
        later.strokes == earlier.strokes
        or bool(later.strokes.read()[earlier.strokes.read() > 0].all())
    )


def _carried(later: Annotation, earlier: Annotation, kept: Annotation) -> Annotation:
    """Add to `kept` the marks that `later` has beyond those of `earlier`."""
    if later.strokes != earlier.strokes:
        strokes = later.strokes.read()
        strokes = np.where(strokes == earlier.strokes.read(), kept.strokes.read(), strokes)
        kept = replace(kept, strokes=kept.strokes.write(strokes))
    return replace(
        kept,
        points=kept.points + later.points[len(earlier.points) :],
        shapes=kept.shapes + later.shapes[len(earlier.shapes) :],
    )
