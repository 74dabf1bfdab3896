"""The steps that spread strokes, points and boxes with the seeded engine."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.propagation.uncertainty import request_for_correction
from napari_egsis.engine.seeded.prepared import Prepared, preparation
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.marks import Marks, checksums, is_series, marks_of
from napari_egsis.workflows.draft import Draft
from napari_egsis.workflows.overlays import draw
from napari_egsis.workflows.request import Answer, Request, ShowPartial
from napari_egsis.workflows.step import Step, by_plane
from napari_egsis.workflows.steps.time_lapse import TimeLapse

_CACHED_PIXELS, _CACHED_PARTS = 2**23, 8
_STRAY = (
    "You have marked something outside the box or lasso, where only the marked pixels count. If it "
    "is another object, undo, and keep the first one (K) before you mark it."
)
_BOUNDED = (
    "With boxes or lassos on several slices, the object ends at the first and the last of them. If "
    "it is longer, draw a box where it ends."
)


class OutlineStep(Step):
    """It streams slices and frames as they are reached, so it replaces `run` as a whole."""

    key, title = "outline", "Outline one object"
    tooltip = "Mark an object with strokes, a box or a trimap. Keep it, and go on to the next."
    advice = (
        "Paint a stroke on the object, or drag a box (R) around it.",
        "Now choose 'background' (Q), and paint around the object.",
        "Paint over any mistake. When it is right, keep the object (K).",
    )
    tools, bounded = (*Step.tools, "lasso"), True
    reach, seeded, finds_objects, can_keep = "local", True, False, True

    def __init__(self) -> None:
        self._cache: OrderedDict[Hashable, Prepared] = OrderedDict()
        self._time_lapse: TimeLapse | None = None
        self._marks: dict[Grid, Marks] = {}

    @classmethod
    def checksums(
        cls, annotation: Annotation, parts: Sequence[Grid], project: Snapshot
    ) -> dict[Grid, str]:
        return checksums(annotation, marks_of(annotation, parts))

    def draft(self, request: Request, offer: ShowPartial | None) -> Draft:
        annotation = request.annotation
        marks = self._marks = marks_of(annotation, request.parts())
        solvable = {part for part, own in marks.items() if own.solvable}
        if solvable and is_series(annotation, marks):
            solvable = set(marks)
        ids, shown = frozenset().union(*(own.ids for own in marks.values())), marks[request.present]
        advice = _STRAY if shown.stray else _BOUNDED * shown.bounded
        answer = Answer(annotation, ids, bool(solvable), prepared=False, advice=advice)
        return Draft(request, answer, checksums(annotation, marks), solvable, offer)

    def run(self, request: Request, draft: Draft, progress: Progress) -> None:
        marks, present, solution = self._marks, request.present, None
        solve, pixels = partial(self._solve, request, draft), draft.stamps[present][1]
        if draft.due and is_series(request.annotation, marks):
            self._time_lapse = TimeLapse.reused(self._time_lapse, request, draft.stamps)
            self._time_lapse.follow(marks, solve, draft, progress)
        for number, part in enumerate(() if is_series(request.annotation, marks) else draft.due):
            found = solve(part, marks[part], by_plane(progress, number, len(draft.due)))
            draft.write(part, marks[part].obeyed_by(found.labels, request.settings))
            if isinstance(found, PropagatedSolution):
                for index, value in enumerate(found.slice_uncertainty.tolist()):
                    draft.uncertainty[_slice_of(part, found.axis, index)] = value
                first = part.window[part.space[found.axis]][0]
                draft.warning = request_for_correction(found.slice_uncertainty, first)
            draft.stamp(part)
            solution = found if part == present else solution
            if part != draft.due[-1]:
                draft.show()
        if request.overlays:
            own, prepared = marks[present], self.prepare(request, present, progress, pixels)
            if not solution and own.solvable:
                solution = prepared.solve(own.seeds, own.box, progress, request.settings)
            draft.answer.overlays = draw(request.overlays, prepared, solution, present)
        draft.answer.prepared = _key(request, present, pixels) in self._cache

    def prepare(
        self, request: Request, part: Grid, progress: Progress, pixels: str = ""
    ) -> Prepared:
        """The superpixels and the graph of a part, whose pixels have the checksum `pixels`."""
        key = _key(request, part, pixels or request.image.checksum(part))
        if key not in self._cache:
            count = math.prod(part.shape)
            while self._cache and len(self._cache) >= min(_CACHED_PARTS, _CACHED_PIXELS // count):
                self._cache.popitem(last=False)
            progress("Reading the image", 0.0)
            image = request.image.read(part, request.settings.channels)
            layout = find_layout(image, 0, request.image.spacing(part), None)
            self._cache[key] = Prepared(
                image, layout, request.settings, progress, boxes_per_slice=True
            )
        self._cache.move_to_end(key)
        return self._cache[key]

    def _solve(
        self, request: Request, draft: Draft, part: Grid, marks: Marks, progress: Progress
    ) -> Solution | PropagatedSolution:
        """Slices show as they are reached, and the color engine's outline until SAM has one."""
        prepared = self.prepare(request, part, progress, draft.stamps[part][1])

        def write(axis: int, index: int, labels: Array) -> None:
            if marks.kept is not None:
                labels = np.where(marks.kept.take(index, axis), BACKGROUND, labels)
            draft.write(_slice_of(part, axis, index), labels)

        def watch(axis: int, index: int, labels: Array) -> None:
            write(axis, index, labels)
            draft.show()

        solve = partial(prepared.solve, marks.seeds, marks.box, progress, request.settings)
        if not (found := solve(wait=False, watch=watch)).awaited:
            return found
        if isinstance(found, PropagatedSolution):
            marked = np.moveaxis(found.fixed, found.axis, 0).any(axis=(1, 2))
            for index in np.flatnonzero(marked).tolist():
                write(found.axis, index, found.labels.take(index, found.axis))
        else:
            draft.write(part, marks.obeyed_by(found.labels, request.settings))
        draft.show(without_sam=True)
        return solve(watch=watch)


class RegionsStep(OutlineStep):
    key, title, tooltip = "regions", "Label regions", "Give every pixel one of your classes."
    advice = (
        "Paint a stroke in each region, each with its own class.",
        "Now paint a stroke with another class. At least two classes are needed.",
        "Paint over any mistake, or add a class. The table under Results has each class's size.",
    )
    tools, bounded, can_keep = Step.tools, False, False


def _key(request: Request, part: Grid, pixels: str) -> Hashable:
    return request.image.revision, pixels, part, preparation(request.settings)


def _slice_of(volume: Grid, axis: int, index: int) -> Grid:
    along = volume.space[axis]
    return volume.at({along: volume.window[along][0] + index})
