"""A step makes one object set of an image. A new kind of step is one subclass of `Step`."""

from collections.abc import Iterator
from typing import Any

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.tracking.linking import link_frames
from napari_egsis.project.job import Job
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
            self._run_frames(request, draft, predicted, time, progress)
            return
        due = sorted(draft.due, key=lambda part: part != request.present)
        for number, part in enumerate(due):
            found = predicted(part, by_plane(progress, number, len(due)))
            (draft.put if isinstance(found, Detections) else draft.write)(part, found)
            draft.stamp(part)
            if part != due[-1]:
                draft.show()

    def _run_frames(
        self, request: Request, draft: Draft, predicted: Any, time: int, progress: Progress
    ) -> None:
        """The frame on screen is previewed first. One stays due until all are linked."""
        frames, present, due, early = request.all_parts(), request.present, set(draft.due), {}
        if present in draft.due[1:]:
            early[present] = predicted(present, progress)
            draft.preview(present, early[present])

        def detections() -> Iterator[tuple[tuple[int, ...], Detections]]:
            for number, part in enumerate(frames):
                report = by_plane(progress, number, len(frames))
                report("Finding the objects", 0.0)
                found = early.get(part) or (predicted(part, report) if part in due else None)
                line = tuple(part.window[a][0] for a in sorted(part.fixed - {time}))
                yield line, found or draft.stored(part)

        linked = link_frames(detections(), request.image.spacing(present))
        for part, found in zip(frames, linked, strict=True):
            draft.put(part, found, tracks=True)
            if part in due and part != draft.due[-1]:
                draft.stamp(part)
            if part != frames[-1]:
                draft.show()
        draft.stamp(draft.due[-1])


def by_plane(progress: Progress, number: int, count: int) -> Progress:
    """Report the work on one of several planes as a step of the whole."""
    if count == 1:
        return progress
    return lambda *_: progress(f"Plane {number + 1} of {count}", number / count)
