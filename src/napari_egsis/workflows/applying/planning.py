"""Work out a task for each image of an object set, with the user's work brought up to date."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from napari_egsis.batch.jobs import Row, noting_failure
from napari_egsis.batch.resuming import Format
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.classes import class_ids
from napari_egsis.project.edits.setup import with_window
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.applying import folder as files
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.corrections import Corrections
from napari_egsis.workflows.applying.run import check_output, plan
from napari_egsis.workflows.applying.sources import (
    input_of,
    is_as_filed,
    overrides_for,
    with_own_pixels,
)
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.caveats import omissions
from napari_egsis.workflows.exports.contents import as_kept, awaits_keep, has_objects, has_regions
from napari_egsis.workflows.exports.names import named, unique_name
from napari_egsis.workflows.exports.repeats import repeats
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.classifying import ClassifierStep
from napari_egsis.workflows.steps.tiled import TiledStep, TileModel
from napari_egsis.workflows.workflow import (
    lead_of,
    shared_model_of,
)

Tasks = list[Task | AnnotatedTask]
_UNSAFE = r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$'
"""What a layer's name may have, and a file's may not."""


@dataclass
class Planner:
    project: Snapshot
    kind: Format
    runner: StepRunner
    progress: Progress
    further: Mapping[str, Sequence[Channels]] = field(default_factory=dict)
    """More channels to measure, by the id of their annotation."""
    saved: bool = True
    """Whether the results of annotations get files too, which an export does not need."""
    _omitted: dict[str, list[str]] = field(default_factory=dict)
    """For each sentence about work that tables lack, the images that it is true of."""

    def update_inputs(self, names: Collection[str]) -> None:
        """Make the sets that annotations read, so that all are written as the window has them.

        An image outside the folder also gets the shared sets that are related to its own.
        """
        folder, definitions = self.project.folder, self.project.definitions
        for one in self.project.annotations:
            listed = one.image.only_trains or (folder and folder.holds(one.image))
            for name in () if listed else definitions.family(one.set_name):
                if not self.project.beside(one, name) and (
                    blank := self.project.blank_in(name, one)
                ):
                    self.project = self.project.with_work(blank)
        for one in (own.searching for own in self.project.annotations):
            if one.set_name in names and not (one.is_region or one.image.only_trains):
                with suppress(InputError):  # The image fails by name when its turn comes.
                    inputs = self.project.inputs(one)
                    self.project = self.runner.with_sets(self.project, one, inputs, self.progress)

    def own_images(
        self, name: str, folder: Path
    ) -> tuple[Model | TileModel | None, Tasks, list[str]]:
        """A set's shared model, a task for each image, and what to say of those left out."""
        project, lead, model, self._omitted = self.project, self._lead_of(name), None, {}
        if lead:
            model = shared_model_of(project, name, self.runner, self.progress)[1]
            if lead.wants_objects and model.ids[0] != BACKGROUND:
                raise InputError("Objects need a background around them. Paint some of that.")
        work, unfiled, blank = self._work_by_file(name, lead)
        check_output(folder, list(work))
        names, tasks = Counter[str](), Tasks()
        usual = self._usual_overrides(lead) if lead and model else Overrides()
        for file, own in work.items():
            task = None
            if lead and model:
                task = self._file_task(file, own, lead, model, usual, folder)
            if task and (len(own) != 1 or own[0].is_region):
                tasks.append(task)
                for one in own:
                    self._note_omissions(task.name, one)
            elif own:
                unfiled += own[1:]
                tasks.append(self._own_task(self._name_of(file, own), own[0], folder, task))
        names.update(task.name.casefold() for task in tasks)
        readable = (self._name_of(file, own) for file, own in work.items() if not file.problem)
        if twice := next((title for title in readable if names[title.casefold()] > 1), None):
            raise InputError(f"Two images are called '{twice}', as their results would be.")
        for one in unfiled:
            title = unique_name(re.sub(_UNSAFE, "_", one.image.name), names)
            tasks.append(self._own_task(title, one, folder))
        tasks = _without_repeats(tasks)
        return model, tasks, self._notes(name, tasks, blank)

    def other_images(
        self, name: str, folder: Path, inputs: Sequence[Input], overrides: Overrides, channels: str
    ) -> tuple[Model | TileModel, Tasks]:
        """A set's shared model, and tasks for images that get none of the project's marks."""
        check_output(folder, inputs)
        lead, model = shared_model_of(self.project, name, self.runner, self.progress)
        own = overrides if overrides != Overrides() else self._usual_overrides(lead)
        options: dict[str, Any] = {"objects": lead.wants_objects, "channels": channels}
        tasks, names = (
            plan(model, inputs, folder, self.kind, own, **options),
            self.project.class_names(),
        )
        return model, [replace(task, project_classes=names) for task in tasks]

    def _lead_of(self, name: str) -> Annotation | None:
        """A classifier without strokes does not count if there are imported or kept objects.

        Nor does a set of spots or compartments that has not been set up.
        """
        lead = lead_of(self.project, name)
        if lead and issubclass(lead.step, TiledStep):
            options = self.project.definitions.of(name)
            return (
                lead
                if lead.step.is_ready(options, lead.step.painted_ids(lead, self.project))
                else None
            )
        if lead and issubclass(lead.step, ClassifierStep):
            untrained = len(lead.step.painted_ids(lead, self.project)) < 2
            if untrained and any(map(has_objects, self.project.in_set(name))):
                return None
        return lead

    def _notes(self, name: str, tasks: Tasks, blank: list[str]) -> list[str]:
        """Name the images and the work that are left out, and those that are hard to compare."""
        own = self.project.in_set(name)
        training = dict.fromkeys(one.image for one in own if one.image.only_trains)
        plates = [
            f"{x.pixels.path.parent.name}/{x.name}" if x.pixels.path else x.name for x in training
        ]
        annotated = [t for t in tasks if isinstance(t, AnnotatedTask) and not t.problem]
        blank = blank + [task.name for task in annotated if not task.has_rows]
        ways = {
            task.name: (task.annotation.searching.job, task.annotation.searching.settings)
            for task in annotated
            if task.annotation.objects.predicted
        }
        first = next(iter(ways), "")
        notes = {
            "These images are left out, because another folder was opened after them": plates,
            f"These images are left out, because they have no objects in the set '{name}'": blank,
            "Objects that the project holds twice count once, so some are left out of": [
                task.name for task in tasks if task.repeats
            ],
            f"These images have another method or other settings than '{first}'": [
                title for title, way in ways.items() if way != ways[first]
            ],
        }
        said = [f"{text}: {named(names)}." for text, names in notes.items() if names]
        return said + [f"{named(names)}: {text}" for text, names in self._omitted.items()]

    def _note_omissions(self, name: str, annotation: Annotation) -> None:
        for text in omissions(annotation):
            self._omitted.setdefault(text, []).append(name)

    def _updated(self, annotation: Annotation) -> Annotation:
        """Bring an annotation up to date. If nothing can have changed, its image is not read."""
        jobs = annotation, annotation.searching
        if all(x.step.can_keep and not (x.is_marked or x.result.labels) for x in jobs):
            return annotation
        self.progress(f"Updating '{annotation.image.name}'", 0.0)
        lone = not any(map(self.project.inputs, jobs))
        own = with_own_pixels(annotation) if lone else annotation
        return replace(
            self.runner.updated(own, self.project, self.progress), images=annotation.images
        )

    def _name_of(self, file: Input, own: list[Annotation]) -> str:
        """A result is named after its file, unless the user has renamed an image of no folder."""
        folder, given = self.project.folder, own[0].image.name if own else file.name
        if given in (file.name, file.path.stem) or (folder and folder.input_of(own[0].image)):
            return file.name
        return re.sub(_UNSAFE, "_", given)

    def _work_by_file(
        self, name: str, lead: Annotation | None
    ) -> tuple[dict[Input, list[Annotation]], list[Annotation], list[str]]:
        """The annotations of each file, those without a file, and the names of unused images."""
        listed, unfiled, blank = self.project.folder, [], []
        work: dict[Input, list[Annotation]] = {one: [] for one in listed.inputs} if listed else {}
        for one in self.project.in_set(name):
            shares, file = one.searching.step.shared, input_of(one, listed)
            if one.image.only_trains or (listed and listed.regrouped(one.image)):
                continue
            if lead and awaits_keep(one):
                with suppress(InputError):  # The image fails by name when its turn comes.
                    one = self._updated(one)
            shares &= lead is not None
            counts = shares or one.done or has_objects(one)
            if not (counts or one.is_marked or one.searching.is_marked or one.result.labels):
                blank += [one.image.name] * (file not in work)
            elif not file:
                unfiled.append(one)
            elif counts or not (lead and file in work):
                work.setdefault(file, []).append(one)
        worked_on = {one.image.name for one in chain(unfiled, *work.values())}
        blank = [title for title in blank if title not in worked_on]
        blank += [file.name for file, own in work.items() if not (own or lead)]
        return work, unfiled, blank

    def _file_task(
        self,
        file: Input,
        own: list[Annotation],
        lead: Annotation,
        model: Model | TileModel,
        usual: Overrides,
        folder: Path,
    ) -> Task | None:
        """The classifier's task for a file, unless its annotations are not what that can give."""
        own = [as_kept(one).searching for one in own]
        if not all(one.step.shared and is_as_filed(one) for one in own):
            return None
        if coarse := next((one for one in own if one.grid.level and one.is_proofread), None):
            raise InputError(
                f"The objects of '{coarse.image.name}' were proofread on a coarser level, and the "
                "results are at full resolution. Export them, and start anew on level 0."
            )
        if lead.step.keeps_ids and any(one.is_region and one.is_proofread for one in own):
            raise InputError(
                f"The set '{lead.set_name}' was corrected on a part of '{file.name}', and its "
                "objects would lose their parents. Delete its layer there, and correct the parents."
            )
        names = self.project.class_names(set[int]().union(*map(class_ids, own)))
        finest = [one for one in own if not one.grid.level]
        name = self._name_of(file, own)
        return Task(
            name,
            folder / f"{name}.{self.kind}",
            lead.wants_objects,
            file,
            model,
            overrides_for(file, own[-1]) if own else usual,
            folder / files.STROKES / f"{name}.tif" if any(x.seeds for x in own) else None,
            Corrections.of(finest, names)
            if finest and lead.wants_objects and not lead.step.keeps_ids
            else None,
            project_classes=names,
        )

    def _own_task(
        self, name: str, annotation: Annotation, folder: Path, file: Task | None = None
    ) -> AnnotatedTask:
        """Bring an annotation up to date. A shared model does all of its image."""
        row: Row = {}
        with noting_failure(row):
            if annotation.is_region and annotation.searching.step.shared:
                whole = annotation.image.whole(0, annotation.grid.channel_axis)
                check_size(
                    "This image is not as one whole file holds it, and", math.prod(whole.shape)
                )
                annotation = with_window(annotation, whole)
            annotation = self._updated(annotation)
            self._note_omissions(name, annotation)
        own = annotation.searching
        found = own.result.has_objects or (own.step.shared and own.wants_objects)
        objects = (found or own.done or has_objects(annotation)) and not has_regions(annotation)
        file = file and replace(file, corrections=None)
        return AnnotatedTask(
            name,
            folder / f"{name}.{self.kind}",
            objects,
            as_kept(annotation).searching if own.step.shared else annotation,
            self.project,
            file,
            row.get("problem", ""),
            self.further.get(annotation.id, ()),
            self.saved,
        )

    def _usual_overrides(self, lead: Annotation) -> Overrides:
        """Images that were never opened are taken with the axes of the first painted one."""
        if not (lead.seeds and (file := input_of(lead, self.project.folder))):
            return Overrides()
        return Overrides(axes=overrides_for(file, lead).axes)


def _without_repeats(tasks: Tasks) -> Tasks:
    """Overlapping regions of one image give each of their objects to the table once."""
    own = [
        t for t in tasks if isinstance(t, AnnotatedTask) and t.objects and not (t.file or t.problem)
    ]
    twice = dict(zip(map(id, own), repeats([task.measurement for task in own]), strict=True))
    return [replace(t, repeats=twice[id(t)]) if twice.get(id(t)) else t for t in tasks]
