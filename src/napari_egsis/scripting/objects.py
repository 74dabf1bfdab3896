"""One object set of one image, with the marks, edits and exports of the window."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from skimage.draw import line_nd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.classifier import Classifier
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.progress import silent
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.measuring.units import table_unit
from napari_egsis.project.annotation import Annotation, Stack
from napari_egsis.project.document import Document
from napari_egsis.project.edits import objects as edits
from napari_egsis.project.edits.definitions import class_id
from napari_egsis.project.edits.importing import import_objects
from napari_egsis.project.edits.keeping import begins_next_object, keep
from napari_egsis.project.edits.linking import link
from napari_egsis.project.edits.setup import with_job, with_window
from napari_egsis.project.edits.training import going_back, with_done
from napari_egsis.project.job import job_named
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import parts_of
from napari_egsis.project.prompts import Shape
from napari_egsis.scripting.tracking import Tracking
from napari_egsis.settings import Settings
from napari_egsis.workflows.analysis.analyser import Analyser
from napari_egsis.workflows.caveats import omissions
from napari_egsis.workflows.exports.contents import awaits_keep
from napari_egsis.workflows.exports.formats import Mask, format_for
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.selection import Selection, TableOptions
from napari_egsis.workflows.importing.lineage import open_labels_for, with_tracks
from napari_egsis.workflows.lineage import Lineage, tracked_of
from napari_egsis.workflows.proofreading.corrector import Corrector
from napari_egsis.workflows.proofreading.gestures import Correction, Gesture, Target
from napari_egsis.workflows.proofreading.lineage import TOOLS, deleted_in_frame
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.training import STEP, Training

if TYPE_CHECKING:
    import pandas as pd

Ids = int | Iterable[int]


class Objects(Tracking):
    """One object set of one image or region. `Project.objects` makes one.

    Arrays and points have the axes of `labels`. Each edit is one step for `Project.undo`, and
    accepts the objects that it touches.
    """

    def __init__(self, project: Document, runner: StepRunner, analyser: Analyser, key: str) -> None:
        self._project, self._runner, self._key = project, runner, key
        self._corrector, self._analyser = Corrector(), analyser

    @property
    def image(self) -> Any:
        """The pixels, with the channels first. They are a dask array if the image is large."""
        return LazyImage.of(own := self._annotation).pixels(own.grid)

    @property
    def seeds(self) -> Array:
        """The strokes and points, as class ids with 0 for unmarked."""
        return self._annotation.seeds.read()

    @property
    def result(self) -> Array:
        """The class id of each pixel."""
        return self._current().labels()

    @property
    def labels(self) -> Array:
        """The id of each pixel's object, with 0 for the background."""
        labels = self._current().objects.labels.read()
        return labels.astype(np.result_type(labels, np.uint32))

    @property
    def records(self) -> "pd.DataFrame":
        """The id, class, status, parent and predecessor of each object, also of deleted ones."""
        import pandas as pd  # Slow to load.

        rows = self._current().objects.rows
        names = self._project.snapshot().class_names({row.class_id for row in rows.values()})
        table = [(n, names[row.class_id], str(row.status), *row[2:4]) for n, row in rows.items()]
        found = pd.DataFrame(table, columns=["id", "class", "status", "parent", "predecessor"])
        if (own := self._measurement()).analysed:
            analysed = (
                own.measure().drop_duplicates("id").set_index("id").filter(["class", "parent"])
            )
            (found := found.set_index("id")).update(analysed)
            return found.reset_index()
        return found

    @property
    def done(self) -> bool:
        """Whether the image is marked as done. If it has no objects, it is exported as empty."""
        return self._annotation.done

    @done.setter
    def done(self, done: bool) -> None:
        self._change("the done mark", with_done(self._annotation, bool(done)))

    def table(self, *, unit: str | None = None) -> "pd.DataFrame":
        """The measurements, with a row for each object or region in each of its frames.

        An outline counts before it is kept. `unit` is "pixel", a length such as "um" or "mm", or
        "fl", "ul" or "ml" for volumes. By default it is the unit of the image's pixel size.
        """
        return self._selection(unit).table.reset_index(drop=True)

    def choose(
        self,
        *,
        job: str | None = None,
        settings: Settings | None = None,
        objects: bool | None = None,
        stack: Stack | None = None,
    ) -> None:
        """Choose how the image is segmented. What you leave out stays as it is.

        `job` is the dock's method: "outline", "regions", "find" or "classify". With `objects`,
        "classify" splits its result into objects. `stack` is "volume", "each plane", "each volume"
        or "present plane".
        """
        own = self._annotation
        if job and job_named(job).seeded and own.uses_classifier and own.is_marked:
            own = self._current()  # The found objects stay, as they do in the window.
        own = with_job(own, job) if job else own
        if stack not in (None, *get_args(Stack)):
            raise InputError(f"The stack must be one of {', '.join(get_args(Stack))}.")
        if not isinstance(settings, Settings | None):
            raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
        if settings:
            own = replace(
                own, settings=settings if own.step.seeded else replace(settings, reach="image")
            )
        as_objects = own.as_objects if objects is None else bool(objects)
        self._project.choose(
            "a choice", replace(own, as_objects=as_objects, stack=stack or own.stack)
        )

    def paint(self, seeds: Any, *, clear: bool = False) -> None:
        """Add strokes: class ids, with 0 where nothing is painted. `clear` drops the old ones."""
        own = self._annotation
        new = whole_numbers(self._fitting(seeds, "the seeds"), "The seeds", "Paint class ids.")
        strokes = own.strokes.write(new if clear else np.where(new, new, own.strokes.read()))
        brushed = list(map(tuple, np.argwhere(new > BACKGROUND).tolist()))
        self._change("a stroke", edits.repainted(own, replace(own, strokes=strokes), brushed))

    def box(self, first: Sequence[float], last: Sequence[float], label: int | str = OBJECT) -> None:
        """Draw a box with these two opposite corners around an object of the class `label`.

        In the job "outline", the box gives that object, and a box around another object keeps the
        last one. In the other jobs, the object in the box becomes an example of its class.
        """
        corners, (*plane, top, left), (*_, bottom, right) = self._pixels([first, last]), first, last
        if not self._annotation.step.bounded:
            self._correct("box", corners, self._object_class(label))
            return
        loop = ((top, left), (top, right), (bottom, right), (bottom, left))
        places = tuple(tuple(map(float, (*plane, *corner))) for corner in loop)
        shape = Shape("rectangle", places, class_id(self._project, label))
        if begins_next_object(self._annotation, shape):
            self._change("keeping", keep(self._current(), may_be_empty=True)[0])
        self._change("a box", replace(self._annotation, shapes=(*self._annotation.shapes, shape)))

    def keep(self) -> list[int]:
        """Accept what the result shows, clear the marks, and return the ids that are accepted."""
        if not self._annotation.step.can_keep:
            raise InputError('Only the jobs "outline" and "find" keep their results.')
        kept, ids = keep(self._current())
        self._change("keeping", kept)
        return ids

    def accept(self, ids: Ids) -> None:
        """Accept objects, so that later runs leave them as they are."""
        self._edit("accepting", edits.accept, _listed(ids))

    def delete(self, ids: Ids, frame: int | None = None) -> None:
        """Delete objects in all their frames, or in one `frame`. No run brings them back."""
        if frame is None:
            self._edit("deleting", edits.delete, _listed(ids))
        else:
            self._edit("deleting", deleted_in_frame, _listed(ids), frame)

    def merge(self, ids: Ids) -> None:
        """Join objects. The largest keeps its id and class."""
        self._edit("merging", edits.merge, _listed(ids))

    def set_class(self, ids: Ids, label: int | str) -> None:
        """Give objects the class with this id or name."""
        self._edit("setting a class", edits.set_class, _listed(ids), self._object_class(label))

    def add(self, point: Sequence[int], label: int | str = OBJECT) -> int:
        """Outline a missed object at a point, as a click with Add does, and return its id."""
        self._correct("add", self._pixels([point]), self._object_class(label))
        return int(self._annotation.objects.labels.read()[tuple(point)])

    def draw(self, points: Sequence[Sequence[int]], label: int | str = OBJECT) -> int:
        """Add a freehand object or region with these corners on one plane, and return its id."""
        number = self._current().objects.next_id
        self._correct("draw", self._pixels(points), self._object_class(label))
        return number

    def split(self, first: Sequence[int], second: Sequence[int]) -> None:
        """Split an object between two points, one in each part."""
        self._correct("split", self._pixels([first, second]))

    def cut(self, start: Sequence[int], stop: Sequence[int]) -> None:
        """Split an object along a line that crosses it."""
        ends = self._pixels([start, stop]).T
        self._correct("split", np.array(line_nd(*ends, endpoint=True)), clicked=False)

    def refine(self, id: int, points: Sequence[Sequence[int]], *, remove: bool = False) -> None:
        """Add the area around each point to an object or, with `remove`, take it away.

        The outline moves only near the point, on its plane, and follows the edges in the image.
        """
        for point in self._pixels(points).T:
            under = self._current().objects.labels.read()[tuple(point)]
            if id not in self._annotation.objects.labels.ids:
                raise InputError(f"The image has no object {id}.")
            if under not in (0, id):
                raise InputError(f"The point {tuple(point.tolist())} lies in the object {under}.")
            self._correct("refine", point[:, None], BACKGROUND if remove else OBJECT, selected=id)

    def update(self, labels: Any, label: int | str = OBJECT) -> None:
        """Take a changed copy of `labels`, as painting in their layer does. New ids get `label`."""
        ids = whole_numbers(self._fitting(labels, "the labels"), "The labels", "Give ids from 0.")
        self._edit("an edit of the objects", edits.with_objects, ids, self._object_class(label))

    def complete(self, first: Sequence[int], last: Sequence[int]) -> None:
        """Mark the box with these two opposite corners as completely labelled, for `train`.

        The objects that reach into it are accepted, and the rest of it is painted as background.
        """
        self._correct("complete", self._pixels([first, last]))

    def train(self, *, steps: int | None = None, seed: int = 0) -> Classifier:
        """Train a network on the work on all the images of this set, and make it their method.

        It learns from accepted and deleted objects, strokes, and images that are done. A second
        call goes on from the last model. `steps` and `seed` are those of `napari_egsis.train`.
        """
        own = self._annotation
        lead = self._current() if awaits_keep(own) else own
        training = Training(self._project.snapshot(), lead)
        *_, model = training.models(silent, steps, seed)
        self._project.change(STEP, training.changes(self._project.snapshot(), model))
        return Classifier(model)

    def use_earlier_model(self) -> None:
        """Go back to the model before the last training. A second call comes forward again."""
        self._project.change(
            "a change of model", going_back(self._project.snapshot(), self._annotation)
        )

    def import_labels(self, labels: Any, label: int | str = OBJECT) -> None:
        """Replace the objects by those of an array or a file, such as Cellpose's.

        A `Lineage`, a folder of the Cell Tracking Challenge or a GEFF brings its divisions too. A
        GEFF that has only points links the objects that the image has.
        """
        own, name, tracked = self._annotation, "the label image", None
        if isinstance(labels, Lineage):
            labels, tracked = labels.labels, tracked_of(labels)
        elif isinstance(labels, str | os.PathLike):
            (source, tracked), name = open_labels_for(Path(labels), own), Path(labels).name
            labels = source.without_channels().arranged().read()
        labels, kind = self._fitting(labels, name), self._object_class(label)
        if tracked:
            after, _, notes = with_tracks(
                self._project.snapshot(), own, labels, tracked, kind, name
            )
            for note in notes:
                warnings.warn(note, stacklevel=2)
        else:
            refuse_classes(np.squeeze(labels), name)
            after, _ = import_objects(own, labels, kind, name)
        self._change("importing", after)

    def link(self) -> None:
        """Decide all links of a time-lapse anew, also imported ones. Your corrections stay."""
        self._edit("the linking", link)

    def export(
        self, path: str | os.PathLike[str], *, mask: Mask | None = None, unit: str | None = None
    ) -> None:
        """Write the table, outlines, meshes, tracks or a mask of this image, as the ending says.

        The endings and the options are those of `Project.export`.
        """
        from napari_egsis.workflows.exporting import export  # It is slow to load.

        kind, options = format_for(Path(path), mask), TableOptions(unit=table_unit(unit))
        measurement = self._measurement()
        done = export(self._project.snapshot(), measurement, Path(path), kind, options)
        for caveat in (
            done.notes * kind.warns + measurement.caveats() + measurement.analysis_notes()
        ):
            warnings.warn(caveat, stacklevel=2)

    @property
    def _annotation(self) -> Annotation:
        for one in self._project.annotations:
            if one.id == self._key:
                return one
        raise InputError("This image or set is no longer in the project.")

    def _current(self) -> Annotation:
        """The annotation with its result brought up to date."""
        own = self._annotation
        if own.is_region and own.searching.step.shared:
            whole = own.image.whole(0, own.grid.channel_axis)
            check_size("Use apply_to_all for this image, which", math.prod(whole.shape))
            own = with_window(own, whole)
        project = self._project.snapshot()
        updated = self._runner.with_sets(project, own, project.inputs(own.searching), silent)
        self._project.set_inputs(own, updated.annotations if updated is not project else ())
        self._project.move(own := self._runner.updated(own, updated))
        if said := own.searching.result.warning:
            warnings.warn(f"This image's result may be wrong. {said}", stacklevel=3)
        return own

    def _measurement(self) -> Measurement:
        return self._analyser.measurement(self._current(), self._project.snapshot())

    def _selection(self, unit: str | None) -> Selection:
        measurement = self._measurement()
        measurement.check_unit(unit := table_unit(unit))
        for omission in omissions(self._annotation) + measurement.analysis_notes():
            warnings.warn(omission, stacklevel=3)
        options = TableOptions(unit=unit).for_set(
            self._project.snapshot(), self._annotation.set_name
        )
        return Selection(measurement, options, lambda: None)

    def _change(self, name: str, annotation: Annotation) -> None:
        self._project.change(name, {annotation.id: annotation})

    def _edit(self, name: str, edit: Callable[..., Annotation], *arguments: Any) -> None:
        self._change(name, edit(self._current(), *arguments))

    def _correct(
        self,
        tool: Correction,
        pixels: Array,
        kind: int = OBJECT,
        *,
        clicked: bool = True,
        selected: int = 0,
    ) -> None:
        own, gesture = self._current(), Gesture(tool, pixels, clicked, kind, selected)
        for part in parts_of(own):
            spans = np.array([(span.start, span.stop) for span in own.grid.index(part)])
            if tool in TOOLS or ((spans[:, :1] <= pixels) & (pixels < spans[:, 1:])).all():
                done = self._corrector.correct(
                    Target(own, part, LazyImage.of(own)), gesture, silent
                )
                self._change(done.step, done.annotation)
                return
        raise InputError("Each plane has its own objects, so the points must lie in one.")

    def _object_class(self, label: int | str) -> int:
        if (number := class_id(self._project, label)) == BACKGROUND:
            raise InputError(
                "An object cannot have the class of the background. Delete it instead."
            )
        return number

    def _fitting(self, labels: Any, name: str) -> Array:
        labels, shape = np.asarray(labels), self._annotation.grid.shape
        if [n for n in labels.shape if n > 1] != [n for n in shape if n > 1]:
            check_same_shape(name, labels.shape, "the image", shape)
        return labels.reshape(shape)

    def _pixels(self, points: Sequence[Sequence[float]]) -> Array:
        """Points as (axis, count) indices of the labels."""
        shape = self._annotation.grid.shape
        for point in points:
            if len(point) != len(shape) or not all(
                0 <= p < n for p, n in zip(point, shape, strict=True)
            ):
                raise InputError(f"The point {tuple(point)} is not in labels of shape {shape}.")
        return np.array(points, int).T


def _listed(ids: Ids) -> list[int]:
    listed = list(ids) if isinstance(ids, Iterable) else [ids]
    if any(isinstance(one, bool | np.bool_) for one in listed):
        raise InputError('Give ids, and not a mask of rows: for example, table["id"][mask].')
    return listed
