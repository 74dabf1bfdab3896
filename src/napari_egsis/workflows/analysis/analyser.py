"""Analyse an annotation together with the other sets of its image, for the window and Python."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from threading import RLock
from typing import Any, TypeVar

import pandas as pd

from napari_egsis.engine.progress import Progress, silent
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.analysis.family import Family
from napari_egsis.workflows.analysis.phenotypes import (
    Described,
    Examples,
    FeatureSpace,
    describe_objects,
)
from napari_egsis.workflows.analysis.plan import Analysis, is_analysed
from napari_egsis.workflows.analysis.tables import Member
from napari_egsis.workflows.exports.contents import as_kept
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.inputs import has_result, state_of_inputs
from napari_egsis.workflows.request import Request
from napari_egsis.workflows.runner import StepRunner, related

_T = TypeVar("_T")


class Analyser:
    """It keeps each set's last objects, table and features, so that a click costs only a refit."""

    def __init__(self) -> None:
        self._runner, self._examples, self._lock = StepRunner(), Examples(), RLock()
        self._kept: dict[Hashable, tuple[Any, Any]] = {}

    def measurement(
        self, annotation: Annotation, project: Snapshot, further: Sequence[Channels] = ()
    ) -> Measurement:
        """An annotation as it is. The other sets are updated when its table is first asked for."""
        plain, name = Measurement.of(annotation, project, further), annotation.set_name
        if not is_analysed(project.definitions, name):
            return plain
        made: list[Family] = []

        def family(tick: TileCallback = lambda: None) -> Family:
            if not made:
                made.append(self.family(annotation, project, lambda *_: tick(), further))
            return made[0]

        return replace(
            plain,
            analysed=lambda tick, unit: family(tick).measurement(name).measure(tick, unit),
            class_names=lambda: family().measurement(name).class_names(),
            labels=plain.labels if plain.regions else lambda: family().measurement(name).labels(),
            strays=lambda unit: family().stray_rows(name, unit),
            analysis_notes=lambda: family().notes(name),
        )

    def family(
        self,
        annotation: Annotation,
        project: Snapshot,
        progress: Progress = silent,
        further: Sequence[Channels] = (),
    ) -> Family:
        """The sets around an annotation, each of which is brought up to date when it is needed."""
        project = project.with_work(annotation)
        names = project.definitions.family(annotation.set_name)
        with self._lock:
            analysis = Analysis.of(project, names, progress, self._examples)

        @cache
        def updated(name: str) -> Annotation | None:
            nonlocal project
            if name == annotation.set_name:
                return annotation
            if not (own := related(project, annotation, name)):
                return None
            if own.searching.step.shared and own.id not in {one.id for one in project.annotations}:
                # A blank annotation gets a lasting id, so that its result is found again.
                own = replace(own, id=f"{name} on {own.image.pixels.id}")
            if not all(map(member, project.inputs(own.searching))):
                return None
            now = project.with_work(own)
            key = Request.of(own, now), state_of_inputs(own.searching, now)
            own = self._cached(
                ("objects", name), key, partial(self._runner.updated, own, now, progress)
            )
            project = project.with_work(own)
            return own

        def member(name: str) -> Member | None:
            own = updated(name)
            if not own or not (own is annotation or has_result(own)):
                return None
            return self._member(own, Measurement.of(own, project, further))

        family = Family(analysis, member)
        family.tick = partial(progress, "Analysing", 0.0)
        return family

    def _member(self, annotation: Annotation, own: Measurement) -> Member:
        name, result = annotation.set_name, annotation.searching.result
        labels = (
            (result.labels, annotation.edits) if own.regions else as_kept(annotation).objects.labels
        )
        pixels = own.image, own.image.revision, own.image.checksum(own.grid)
        names = own.name, own.place, own.warning, own.regions and own.class_names()
        key = labels, pixels, own.grid, own.stack, names

        def table(tick: TileCallback, unit: str | None) -> pd.DataFrame:
            basis = key, own.predecessors()
            return self._cached(("table", name, unit), basis, partial(own.measure, tick, unit))

        def describe(space: FeatureSpace, tick: TileCallback) -> list[Described]:
            bare = replace(
                own, image=replace(own.image, channels=own.image.channels[: len(annotation.images)])
            )
            return self._cached(
                ("features", name), (key, space), partial(describe_objects, bare, space, tick)
            )

        return Member(own, table, describe)

    def _cached(self, slot: Hashable, key: Any, make: Callable[[], _T]) -> _T:
        with self._lock:
            if slot not in self._kept or self._kept[slot][0] != key:
                self._kept[slot] = key, make()
            found: _T = self._kept[slot][1]
            return found
