"""Hand each gesture to its tool, and keep the model that adds, splits and finds errors."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.instances.inputs import radii_of
from napari_egsis.engine.instances.proofreading.corrections import (
    Change,
    Proofreader,
    delete,
    merge,
)
from napari_egsis.engine.instances.proofreading.suspects import SuspectedError
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.frames import classifier_image, domain_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.objects import with_objects
from napari_egsis.project.edits.training import TRAINED
from napari_egsis.project.marks import key_of
from napari_egsis.project.series import time_axis
from napari_egsis.settings import Settings
from napari_egsis.workflows.proofreading import lineage, tools
from napari_egsis.workflows.proofreading.gestures import (
    NO_IMAGE,
    Corrected,
    Correction,
    Gesture,
    Target,
)

_FOLLOWS = "Each of these objects comes from one parent. Add, merge or split the parents instead."


@dataclass(frozen=True, eq=False)
class SuspectedErrors:
    left: list[SuspectedError]
    radii: Array
    """The radius of a typical object, along each axis of the annotation's labels."""


class Corrector:
    """Works out corrections, and caches what it has learned of the last target's objects."""

    def __init__(self, get_ready: Callable[..., None] = lambda *_, **__: None) -> None:
        """`get_ready` is called before the engine is needed, and told if that is for `objects`."""
        self._get_ready = get_ready
        self._reader: tuple[Hashable, Proofreader] | None = None
        self._suspects: tuple[Proofreader, list[SuspectedError]] | None = None

    def forget(self) -> None:
        self._reader = None

    def prepare(self, target: Target, progress: Progress) -> None:
        objects = target.view(target.annotation.objects.labels.read())
        if target.image and objects.any():
            self._proofreader(target, objects, progress)

    def correct(self, target: Target, gesture: Gesture, progress: Progress) -> Corrected:
        annotation = target.annotation
        if annotation.step.keeps_ids and gesture.tool in ("add", "draw", "merge", "split"):
            raise InputError(_FOLLOWS)
        if annotation.step.keeps_ids and annotation.is_region:
            raise InputError("On a part of a large image, correct the parents or paint strokes.")
        if gesture.tool in lineage.TOOLS:
            return lineage.TOOLS[gesture.tool](annotation, *map(tuple, gesture.pixels.T.tolist()))
        everything = annotation.objects.labels.read(room=annotation.objects.next_id + 1)
        objects = target.view(everything)
        if gesture.tool == "set class":
            return tools.classified(target, objects, gesture)
        if gesture.tool == "draw":
            return tools.drawn(target, everything, gesture)
        if gesture.tool == "accept":
            return tools.accepted(target, objects, gesture)
        if gesture.tool == "complete":
            return tools.marked_complete(target, gesture)
        if gesture.tool in ("refine", "box"):
            self._get_ready(progress, objects=False)
            work_out = tools.refined_near if gesture.tool == "refine" else tools.boxed
            return work_out(target, everything, gesture, progress)
        change = self._change(target, objects, gesture, progress)
        change = _continued(change, target, everything)
        own = objects[change.window.slices]
        differs = own != change.labels
        was, now = (sorted({*np.unique(a[differs]).tolist()} - {0}) for a in (own, change.labels))
        own[...] = change.labels
        step, news = _described(gesture.tool, was, now)
        after = with_objects(annotation, everything, gesture.kind)
        if gesture.tool == "delete" and was[0] in after.objects.labels.ids:
            news = f"Deleted object {was[0]} in this frame. It stays in the other frames."
        news += lineage.divisions_lost(annotation, after)
        return Corrected(
            after, step, news, was + now, target.pixels(tools.outlines_of(change, was + now))
        )

    def suspected_errors(
        self, target: Target, seen: Collection[Hashable], progress: Progress
    ) -> SuspectedErrors:
        """The suspected errors that are not in `seen`, and that no correction has settled."""
        annotation = target.annotation
        objects = target.view(annotation.objects.labels.read())
        reader = self._proofreader(target, objects, progress)
        if not (seen and self._suspects and self._suspects[0] is reader):
            sizes = Settings(min_size=annotation.settings.min_size)
            model = reader.prediction.model.with_split_settings(sizes)
            found = Proofreader(replace(reader.prediction, model=model)).suspected_errors(
                objects, progress
            )
            self._suspects = reader, found
        rejected = target.view(annotation.objects.rejected.read())
        radii = np.ones(len(target.part.shape))
        radii[target.axes] = radii_of(reader.prediction)[-len(target.axes) :]
        taught = annotation.objects.accepted.ids if _trained_model(annotation) else frozenset()
        left = [
            suspect
            for suspect in self._suspects[1]
            if objects[suspect.place] == suspect.label
            and not rejected[suspect.place]
            and suspect.label not in taught
            and target.name_of(suspect.label, suspect.place) not in seen
        ]
        return SuspectedErrors(left, radii)

    def _change(
        self, target: Target, objects: Array, gesture: Gesture, progress: Progress
    ) -> Change:
        places, new_id = target.places(gesture.pixels), target.annotation.objects.next_id
        if gesture.tool == "delete":
            return delete(objects, places[:, 0])
        if gesture.tool == "merge":
            return merge(objects, places)
        reader = self._proofreader(target, objects, progress)
        progress("Correcting", 0.5)
        if gesture.tool == "add":
            return reader.add(objects, places[:, 0], new_id)
        return (reader.split if gesture.clicked else reader.cut)(objects, places, new_id)

    def _proofreader(self, target: Target, objects: Array, progress: Progress) -> Proofreader:
        """A proofreader that knows what the objects look like. It is fitted anew after each run."""
        annotation, part, image = target.annotation, target.part, target.image
        if not image:
            raise InputError(NO_IMAGE)
        result = annotation.searching.result
        run = result.has_objects and result.solved.get(key_of(part))
        key = (
            annotation.id,
            part,
            image.revision,
            image.checksum(part),
            run,
            _trained_model(annotation),
        )
        if not (known := self._reader) or known[0] != key:
            self._get_ready(progress, objects=True)
            progress("Learning what the objects look like", 0.0)
            frame = image.frame(part, in_memory=True)
            if model := _trained_model(annotation):
                reader = Proofreader(classifier_image(frame, model.domain)[0].prediction(model))
            else:
                reader = Proofreader.of(classifier_image(frame, domain_of([frame]))[0], objects)
            known = self._reader = key, reader
        return known[1]


def _trained_model(annotation: Annotation) -> Model | None:
    """The model whose network finds the annotation's objects, and so knows them best."""
    own = annotation.searching
    in_use = own.job == TRAINED and own.classifier and own.classifier.trained_for_objects
    return own.classifier if in_use and not annotation.grid.level else None


def _continued(change: Change, target: Target, everything: Array) -> Change:
    """Give a new object the id that an adjacent frame has there, if this frame lacks that id.

    Between a mother and her daughter, it is the one whose size is nearer. A frame never gets both.
    """
    annotation, part = target.annotation, target.part
    time, new = time_axis(annotation), change.labels == annotation.objects.next_id
    if time is None or time in part.space or not new.any():
        return change
    mothers, present = (
        annotation.objects.predecessors,
        set(np.unique(target.view(everything)).tolist()),
    )
    taken = {0, *present, *(mothers.get(n, 0) for n in present)}
    taken |= {n for n, mother in mothers.items() if mother in present}
    found = {}
    for beside in (part.window[time][0] - 1, part.window[time][0] + 1):
        if beside in range(*annotation.grid.window[time]):
            other = replace(target, part=part.at({time: beside})).view(everything)
            ids, counts = np.unique(other[change.window.slices][new], return_counts=True)
            counts *= [n not in taken for n in ids.tolist()]
            if counts.any():
                best = int(ids[counts.argmax()])
                unlike = abs(np.log(np.count_nonzero(other == best) / new.sum()))
                found[best] = unlike, 3 * counts.max() > new.sum()
    if found.keys() & {mothers.get(n) for n in found}:
        chosen = [min(found, key=found.__getitem__)]
    else:
        chosen = [n for n, (_, covered) in found.items() if covered]
    return replace(change, labels=np.where(new, chosen[0], change.labels)) if chosen else change


def _described(tool: Correction, was: list[int], now: list[int]) -> tuple[str, str]:
    """The undo step's name and a message, given the changed pixels' ids before and after."""
    if not (was or now):
        raise InputError("That changed nothing. Try again a little beside it.")
    if tool == "add":
        return f"adding object {now[0]}", f"Added object {now[0]}."
    if tool == "delete":
        return f"deleting object {was[0]}", f"Deleted object {was[0]}."
    if tool == "merge":
        others = f"object {was[0]}" if len(was) == 1 else f"{len(was)} objects"
        return f"merging into object {now[0]}", f"Merged {others} into object {now[0]}."
    return f"splitting object {was[0]}", f"Split object {now[0]} off object {was[0]}."
