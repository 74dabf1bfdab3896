"""A step makes one object set of an image. A new kind of step is one subclass of `Step`."""

from collections.abc import Callable, Iterator
from typing import Any

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections, dividing
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.engine.progress import Progress
from napari_egsis.project.edits.predictions import continuing
from napari_egsis.project.job import Job
from napari_egsis.project.series import brightness_of, frames_of, pins_in
from napari_egsis.workflows.draft import Draft
from napari_egsis.workflows.inputs import checksums_with_inputs, input_labels
from napari_egsis.workflows.request import Answer, Request, ShowPartial


class Step(Job):
    """A runner keeps one instance of each kind, which may cache what it has computed."""

    def fit(self, request: Request, progress: Progress) -> Any:
        """Learn what `predict` needs. A step that learns nothing leaves this as it is."""

    def predict(
        self, model: Any, request: Request, part: Grid, progress: Progress
    ) -> Detections | Array:
        """The objects of one plane or volume or, if they are not wanted, its pixel classes."""
        raise NotImplementedError

    def mends(self, model: Any) -> bool:
        """Whether the objects last, so that linking may add missed ones and drop brief ones."""
        return False

    def draft(self, request: Request, offer: ShowPartial | None) -> Draft:
        """Find out what is marked and what is out of date."""
        annotation = request.annotation
        checksums = checksums_with_inputs(annotation, request.all_parts(), request.project)
        painted = self.painted_ids(annotation, request.project)
        answer = Answer(annotation, painted, bool(checksums))
        return Draft(request, answer, checksums, checksums, offer)

    def run(self, request: Request, draft: Draft, progress: Progress) -> None:
        """Predict the parts that are due. Once every frame has objects, those are linked."""
        if not draft.due:
            return
        model = draft.answer.model = self.fit(request, progress)
        areas = {} if self.keeps_ids else input_labels(request.annotation, request.project)

        def predicted(part: Grid, report: Progress) -> Any:
            found = self.predict(model, request, part, report)
            if not isinstance(found, Detections):
                return found.reshape(part.space_shape)
            found = found.reshaped(part.space_shape)
            for area in areas.values():
                found = found.within(area.under(request.image, part).reshape(part.space_shape) > 0)
            return found.sorted_by_class()

        time = request.image.geometry.names.find("T")
        timed = time in request.annotation.grid.space and time not in request.present.space
        frames = request.all_parts()
        linked = timed and request.annotation.wants_objects and not self.keeps_ids
        if linked and all(map(draft.will_have, frames)):
            run_frames(request, draft, predicted, progress, mending=self.mends(model) and not areas)
            return
        due = sorted(draft.due, key=lambda part: part != request.present)
        for number, part in enumerate(due):
            found = predicted(part, by_plane(progress, number, len(due)))
            (draft.put if isinstance(found, Detections) else draft.write)(part, found)
            draft.stamp(part)
            if part != due[-1]:
                draft.show()


def run_frames(
    request: Request,
    draft: Draft,
    predicted: Callable[[Grid, Progress], Detections],
    progress: Progress,
    *,
    mending: bool,
) -> None:
    """Find each frame's objects, and link them. Until then, the window shows provisional ids.

    The frame on screen is shown first. One frame stays due until all are linked.
    """
    annotation, present, due, early = request.annotation, request.present, set(draft.due), {}
    lines, frames = zip(*frames_of(annotation, request.all_parts()), strict=True)
    pins, shown = pins_in(annotation, frames), draft.provisional() if draft.is_watched else None
    if shown and present in draft.due[1:]:
        early[present] = predicted(present, progress)
        (preview := draft.provisional()).put(present, early[present])
        preview.show()

    def detections() -> Iterator[tuple[int, Detections]]:
        last = None
        for number, (line, part) in enumerate(zip(lines, frames, strict=True)):
            report = by_plane(progress, number, len(frames))
            report("Finding the objects", 0.0)
            found = early.get(part) or (
                predicted(part, report) if part in due else draft.stored(part)
            )
            if shown:
                shown.put(part, last := continuing(found, last), tracks=True)
                if part in due and part != draft.due[-1]:
                    shown.stamp(part)
                shown.show()
            pinned = [pixel for pin in pins for frame, pixel in pin[:2] if frame == number]
            yield line, draft.corrected(part, found, pinned)

    pixels, spacing = (
        brightness_of(annotation, frames),
        request.image.spacing(present),
    )
    mothers = dividing(before := annotation.objects.predecessors)
    known = {number: mother for number, mother in before.items() if mother in mothers}
    linked = link_frames(
        detections(), spacing, pixels, pins, divisions=known, mending=mending, progress=progress
    )
    for part, found in zip(frames, linked, strict=True):
        draft.put(part, found, tracks=True)
    for part in due:
        draft.stamp(part)


def by_plane(progress: Progress, number: int, count: int) -> Progress:
    """Report the work on one of several planes as a step of the whole."""
    if count == 1:
        return progress
    return lambda *_: progress(f"Plane {number + 1} of {count}", number / count)
