"""The worker's side: fit the classifier, and label the part on screen. It touches no layer."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.instances.relief import surroundings
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.frames import Frame, classifier_image, domain_of
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.streaming import hand_over
from napari_egsis.plugin.segment.classifying.findings import Findings
from napari_egsis.plugin.segment.classifying.predicting import (
    Predicted,
    for_fitting,
)
from napari_egsis.plugin.segment.request import Request
from napari_egsis.plugin.segment.solver import Answer
from napari_egsis.plugin.workspace.course import Course, Page
from napari_egsis.project import teaching
from napari_egsis.project.annotation import Result
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import ids_in, key_of
from napari_egsis.settings import Settings

_Lessons = list[tuple[Grid, Frame, Window, Array]]


class Tutor:
    """It keeps what it has measured on each image, so that a stroke costs only its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fitted: tuple[Hashable, Model | None, frozenset[int]] = (None, None, frozenset())
        self._lessons: dict[Hashable, _Lessons] = {}
        self._examples: dict[Hashable, Example] = {}
        self._specimens: dict[Hashable, ClassifierImage] = {}
        self._shown: tuple[Hashable, ClassifierImage] | None = None

    def fit(self, course: Course, progress: Progress) -> tuple[Model | None, frozenset[int]]:
        """And the painted ids. There is no classifier until they are two."""
        ensure_compiled(Settings(), progress, objects=course.parted)
        with self._lock:
            key = tuple(map(_key, course.pages)), for_fitting(course.settings)
            known, model, ids = self._fitted
            if known != key:
                model, ids = self._learn(course, progress)
            self._fitted = key, model and model.with_parting(course.settings), ids
            return self._fitted[1:]

    def answer(self, request: Request, progress: Progress) -> Answer:
        assert request.course
        course, page, old = request.course, Page.of(request.annotation), request.result
        parts, present = page.annotation.grid.parts(page.free), page.around(request.present)
        shown = [part for part in parts if page.around(part) == present]
        wanted = course.checksum()
        stale = any(stamp[0] != wanted for stamp in old.solved.values())
        parts = parts if request.afresh or (old.partial and not stale) else shown
        stamps = {key_of(part): (wanted, request.source.checksum(part)) for part in parts}
        if not request.solve:
            ids = frozenset(i for one in course.pages for *_, s in one.painted() for i in ids_in(s))
            outdated = len(ids) > 1 and not stamps.items() <= old.solved.items()
            return Answer(old, ids, len(ids) > 1, outdated, prepared=True)
        model, ids = self.fit(course, progress)
        parted = course.parted and BACKGROUND in ids
        if not model or stale or (parted and old.objects is None):
            old = old.cleared()  # No plane goes on showing another classifier's.
        answer = Answer(old, ids, bool(model), prepared=True, model=model)
        if not model:
            return answer

        def predict(part: Grid, _: Progress) -> Predicted:
            return self._predicted(model, page, part, stamps[key_of(part)][1])

        def offer(make: Callable[[], Result]) -> None:
            hand_over(progress, lambda: replace(answer, result=make()))

        answer.warning = predict(shown[0], progress).prediction.warning
        for part in shown if request.overlays else ():
            answer.overlays = predict(part, progress).overlays(request.overlays, progress)
        changed = (part for part in parts if old.solved.get(key_of(part)) != stamps[key_of(part)])
        if due := list(parts if request.afresh else changed):
            largest, solved = (
                completed(page.annotation.classes, ids)[-1].id,
                {**old.solved, **stamps},
            )
            findings = Findings(request, old, solved, course.settings, largest, parted)
            answer.result = findings.run(due, predict, progress, offer)
        return answer

    def _learn(self, course: Course, progress: Progress) -> tuple[Model | None, frozenset[int]]:
        pages = {_key(page): page for page in course.pages}
        self._lessons = {
            key: self._lessons.get(key) or _lessons(page) for key, page in pages.items()
        }
        lessons = [(key, *one) for key, own in self._lessons.items() for one in own]
        ids = frozenset().union(*(ids_in(seeds) for *_, seeds in lessons))
        if len(ids) < 2:
            return None, ids
        domain = domain_of([frame for _, _, frame, _, _ in lessons])
        specimens: dict[Hashable, ClassifierImage] = {}
        examples: dict[Hashable, Example] = {}
        for key, whole, frame, window, seeds in lessons:
            place = _place(pages[key], whole, domain)
            if place not in specimens:
                specimens[place] = self._specimens.get(place) or _specimen(frame, domain)
            known = self._examples.get(name := (key, place, window))
            examples[name] = known or Example(specimens[place], seeds, window.starts)
        self._specimens, self._examples = specimens, examples
        return learn(list(examples.values()), domain, course.settings, progress), ids

    def _predicted(self, model: Model, page: Page, part: Grid, pixels: str) -> Predicted:
        whole = page.around(part)
        place = _place(page, whole, model.domain)
        if not self._shown or self._shown[0] != (place, pixels):
            self._shown = (place, pixels), _specimen(page.frame(whole), model.domain)
        prediction = self._shown[1].prediction(model)
        starts, stops = np.array([part.window[a] for a in page.free]).T
        window = Window.of([0, *starts][-3:], [1, *stops][-3:])
        near = (
            surroundings(prediction, window)
            if page.annotation.parted
            else prediction.surroundings(window, corrected=True)
        )
        marks = np.zeros(near.shape, np.uint8)
        for own, there, seeds in page.painted():
            if own == whole and (common := there.common(near)):
                target = marks[common.within(near)]
                np.maximum(target, model.marks(seeds[common.within(there)]), out=target)
        return Predicted(part, prediction, window, (near, marks))


def _lessons(page: Page) -> _Lessons:
    return [(whole, page.frame(whole), window, seeds) for whole, window, seeds in page.painted()]


def _specimen(frame: Frame, domain: Domain) -> ClassifierImage:
    try:
        return classifier_image(frame, domain)[0]
    except InputError as error:
        raise InputError(f"{frame.name}: {error}") from error


def _place(page: Page, whole: Grid, domain: Domain) -> Hashable:
    return page.pixels, page.geometry, whole, domain


def _key(page: Page) -> Hashable:
    return page.pixels, page.geometry, page.whole, *page.free, teaching.checksum(page.annotation)
