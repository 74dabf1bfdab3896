"""The worker's side of finding look-alikes: fit a classifier to the dabs, and part its objects."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

from napari_egsis.core.grid import Grid
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.streaming import hand_over
from napari_egsis.plugin.segment.classifying.findings import Findings
from napari_egsis.plugin.segment.classifying.predicting import (
    Predicted,
    for_fitting,
)
from napari_egsis.plugin.segment.request import Request
from napari_egsis.plugin.segment.solver import Answer, Solver
from napari_egsis.project.annotation import Result
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import Marks, key_of, solved_axes
from napari_egsis.project.objects.completeness import finding_checksums, finding_marks
from napari_egsis.project.raster import Raster
from napari_egsis.settings import Settings


class Finder:
    """It keeps the last fit, and what it has measured on the pixels of that."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._specimens: dict[Hashable, ClassifierImage] = {}
        self._fitted: tuple[object, Model] | None = None

    def answer(self, request: Request, progress: Progress) -> Answer:
        if saved := self._unparted(request, progress):
            return saved
        annotation, source, old = request.annotation, request.source, request.result
        marks = finding_marks(annotation, request.parts)
        ids = frozenset().union(*(own.ids for own in marks.values()))
        pixels = {part: source.checksum(part) for part in marks}
        checksums = finding_checksums(marks, source.settings)
        stamps = {key_of(part): (own, pixels[part]) for part, own in checksums.items()}
        answer = Answer(old, ids, bool(stamps), prepared=True)
        if old.objects is None or solved_axes(annotation) != request.present.space:
            old = Result(old.labels.cleared())
        if not request.solve:
            answer.outdated = stamps != old.solved or (not stamps and bool(request.result.labels))
            return answer
        ensure_compiled(Settings(), progress, objects=True)
        if not stamps:
            answer.result = request.result.cleared()
            return answer
        present = request.present

        def predict(part: Grid, report: Progress) -> Predicted | None:
            taught = key_of(part) in stamps
            return self._predicted(request, part, marks, pixels, report) if taught else None

        def offer(make: Callable[[], Result]) -> None:
            hand_over(progress, lambda: replace(answer, result=make()))

        if request.overlays and present in marks and (shown := predict(present, progress)):
            answer.overlays = shown.overlays(request.overlays, progress)
        changed = (p for p in marks if stamps.get(key_of(p)) != old.solved.get(key_of(p)))
        if due := list(marks if request.afresh else changed):
            largest = completed(annotation.classes, ids)[-1].id
            findings = Findings(request, old, stamps, source.settings, largest, parted=True)
            answer.result = findings.run(due, predict, progress, offer)
        return answer

    def _unparted(self, request: Request, progress: Progress) -> Answer | None:
        """A result that was saved without objects stays while it is up to date."""
        if request.result.objects is not None or not request.result.solved or request.afresh:
            return None
        answer = self._solver.answer(replace(request, solve=False, overlays=frozenset()), progress)
        return None if answer.outdated else replace(answer, prepared=True)

    def _predicted(
        self,
        request: Request,
        part: Grid,
        marks: Mapping[Grid, Marks],
        pixels: Mapping[Grid, str],
        progress: Progress,
    ) -> Predicted:
        """Borrowed strokes teach on the plane that they were painted on."""
        source, own, settings = request.source, marks[part], for_fitting(request.source.settings)
        keys = {one: (source.revision, pixels[one], one) for one in (own.lender or part, part)}
        known, alone = self._specimens, part == request.annotation.grid
        self._specimens = {
            key: known.get(key) or source.specimen(one, alone=alone) for one, key in keys.items()
        }
        specimen = self._specimens[keys[part]]
        teachers = {one: marks[one].own for one in keys if marks[one].own.any()}
        lesson = [(keys[one], Raster.of(seeds)) for one, seeds in teachers.items()], settings
        if not self._fitted or self._fitted[0] != lesson:
            shape = specimen.pixels.shape
            examples = [
                Example(self._specimens[keys[one]], seeds.reshape(shape[1:]))
                for one, seeds in teachers.items()
            ]
            domain = Domain(2 + (shape[1] > 1), shape[0], specimen.spacing)
            if len(source.channel_names) == domain.channels:
                domain = replace(domain, channel_names=source.channel_names)
            self._fitted = lesson, learn(examples, domain, settings, progress)
        model = self._fitted[1].with_parting(source.settings)
        return Predicted.whole(part, specimen.prediction(model), own.own)
