"""Put a classifier's labels and objects into a result, one plane or volume after another."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.tracking.linking import Linker
from napari_egsis.plugin.segment.classifying.predicting import Detected, Predicted
from napari_egsis.plugin.segment.request import Request
from napari_egsis.plugin.segment.solver import by_plane
from napari_egsis.plugin.workspace.course import Page
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.marks import key_of
from napari_egsis.project.objects.found import Found
from napari_egsis.project.raster import Raster
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Findings:
    request: Request
    old: Result
    """What stays of the last result."""
    stamps: Mapping[str, tuple[str, str]]
    """Of all the parts that have a result after this run."""
    settings: Settings
    largest: int
    """Of the class ids."""
    parted: bool

    def run(
        self,
        due: Sequence[Grid],
        predict: Callable[[Grid, Progress], Predicted | None],
        progress: Progress,
        offer: Callable[[Callable[[], Result]], None],
    ) -> Result:
        """The part on screen comes first. Once every frame has objects, those are linked."""
        request, frames = self.request, self._frames(due[0])
        parts = frames or sorted(due, key=lambda part: part != request.present)
        early, waiting = {}, {key_of(part) for part in due}
        if (
            frames
            and request.present in due[1:]
            and (predicted := predict(request.present, progress))
        ):
            preview, early[request.present] = _Draft(self), predicted.objects(progress)
            preview.put(request.present, early[request.present])
            offer(partial(preview.result, self.stamps.keys() - waiting))
        spacing = request.source.spacing[-len(parts[0].space) :]
        linker = Linker(spacing if len(spacing) == len(parts[0].space) else None)
        draft, time = _Draft(self), time_axis(request.annotation, due[0])
        for n, part in enumerate(parts):
            report = by_plane(progress, n, len(parts))
            report("Finding the objects" if self.parted else "Labelling", 0.0)
            if part in early or part not in due:
                found = early.get(part) or draft.stored(part)
            elif (predicted := predict(part, report)) and self.parted:
                found = predicted.objects(report)
            else:
                found = None
                draft.fill(part, predicted.labels(report) if predicted else 0)
            if found and frames:
                line = tuple(part.window[a][0] for a in sorted(part.fixed - {time}))
                linked = linker.link(found.objects, found.classes, found.dabs, line=line)
                draft.put(part, Detected(linked, np.array(linker.classes)), tracks=True)
            elif found:
                draft.put(part, found)
            if len(waiting) > 1:  # One stays due until all are linked, in case this is stopped.
                waiting.discard(key_of(part))
            if part != parts[-1]:
                offer(partial(draft.result, self.stamps.keys() - waiting))
        return draft.result(self.stamps)

    def _frames(self, part: Grid) -> list[Grid]:
        """All of a time series, if all will have objects. Else none."""
        annotation = self.request.annotation
        if not self.parted or time_axis(annotation, part) is None:
            return []
        parts = annotation.grid.parts(part.space)
        return parts if all(key_of(one) in self.stamps for one in parts) else []


def time_axis(annotation: Annotation, part: Grid) -> int | None:
    """If the part is one of several frames."""
    axis = Page.of(annotation).geometry.names.find("T")
    return axis if axis in annotation.grid.space and axis not in part.space else None


class _Draft:
    def __init__(self, run: Findings) -> None:
        self._run, self._grid = run, run.request.annotation.grid
        self._labels = run.old.labels.read(room=run.largest)
        self._found = Found(run.request.annotation, run.old) if run.parted else None

    def stored(self, part: Grid) -> Detected:
        """The objects that a part has already, which are not parted again."""
        assert self._found
        own = self._found.objects_in(part)
        ids = np.union1d(own[own > 0], np.zeros(1, own.dtype))
        classes = [self._run.old.object_classes.get(n, 0) for n in ids.tolist()]
        return Detected(ids.searchsorted(own), np.array(classes), own > 0)

    def fill(self, part: Grid, labels: Array | int) -> None:
        self._labels[self._grid.index(part)] = labels
        if self._found:
            self._found.clear(part)

    def put(self, part: Grid, found: Detected, *, tracks: bool = False) -> None:
        assert self._found
        labels = self._found.put(part, found.objects, found.classes[1:], tracks=tracks)
        self._labels[self._grid.index(part)] = labels

    def result(self, finished: Collection[str]) -> Result:
        run = self._run
        solved = {key: stamp for key, stamp in run.stamps.items() if key in finished}
        former = None if self._found else run.old.cleared().former
        result = Result(Raster.of(self._labels), solved, run.settings, former=former)
        return self._found.into(result) if self._found else result
