"""All the work on one object set of one image or region, as a frozen value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self
from uuid import uuid4

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import ObjectSet
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.io.checksums import checksum_of
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.job import Job, job_named
from napari_egsis.project.prompts import Point, Prompts, Shape
from napari_egsis.project.view import Tool
from napari_egsis.settings import Settings

Stack = Literal["volume", "each volume", "present plane", "each plane"]
Stamp = tuple[str, str]
"""Checksums of the marks and settings, and of the pixels, that a result was made from."""
FIRST_SET = "objects"
SETUP = ("job", "as_objects", "settings", "classifier", "earlier_classifier")
"""The fields that say how a set is made. In a shared job, all images of the set have the same."""


@dataclass(frozen=True)
class Result:
    """The pixel classes that the last run gave, without hand edits."""

    labels: LabelStore
    solved: Mapping[str, Stamp] = field(default_factory=dict)
    """The stamp of each plane or volume that has a result.

    A result is computed again only when its stamp changes, since another release may give other
    labels.
    """
    settings: Settings | None = None
    has_objects: bool = False
    """Whether the run also predicted the objects of the annotation's set."""
    partial: bool = False
    """Whether the run has not ended, so that slices, frames or SAM's answer are still to come."""
    weights: Mapping[str, str] = field(default_factory=dict)
    """NAME@REVISION of each pretrained network that was used, by the setting that names it."""
    uncertain: tuple[Mapping[int, int], ...] = ()
    """The least certain slices or frames first, each as its index along the image's axes."""
    tracks: LabelStore | None = None
    """A number for each outline that was followed through frames, to tell touching ones apart."""
    warning: str = ""
    """Why the result may be wrong on this image."""
    held_for: str = ""
    """The annotation's `marks_checksum` when its job was changed, if no run has come since."""

    def outdated(self) -> Self:
        """The same result, which is shown until it has been computed again."""
        return replace(self, solved=dict.fromkeys(self.solved, ("", "")))


@dataclass(frozen=True)
class Truth:
    """Ground truth that came with a case. Only the Metrics dock reads it."""

    labels: LabelStore
    options: Mapping[str, Any]
    notes: Mapping[str, Any]


@dataclass(frozen=True)
class Annotation:
    """Two annotations are equal if the user did the same in both, whatever runs have given."""

    id: str
    images: tuple[ProjectImage, ...]
    """The image, and any images that are further channels of it."""
    grid: Grid
    """The part of the image that is shown and computed. Labels outside it stay in their stores."""
    strokes: LabelStore
    edits: LabelStore
    """1 + the label that the user painted into the result, and 0 elsewhere."""
    objects: ObjectSet = field(compare=False)
    result: Result = field(compare=False)
    points: tuple[Point, ...] = ()
    shapes: tuple[Shape, ...] = ()
    strokes_mark_box: bool = False
    """Whether all that the strokes leave open is a box, as in a trimap without foreground."""
    set_name: str = FIRST_SET
    job: str = "outline"
    as_objects: bool = False
    """Whether the user wants objects, in a job that can also give pixel classes."""
    settings: Settings = field(default_factory=Settings)
    classifier: Model | None = None
    """A classifier that was trained or opened from a file."""
    earlier_classifier: Model | None = None
    """The trained classifier before the last training, to which the user can go back."""
    job_settings: Mapping[str, Settings] = field(default_factory=dict)
    """The settings that the annotation had in other jobs, for when it goes back to one."""
    set_aside: "Annotation | None" = None
    """The marks and result of another kind of job, which wait until that is chosen again."""
    stack: Stack = "volume"
    truths: tuple[Truth | None, ...] = ()
    """A truth that was deleted leaves None in its place."""
    case: str = ""
    """The folder and name of the seeds, if the image is a data set's case."""
    done: bool = False
    """Whether the user has marked the work as finished. Without objects, the image has none."""
    _corrections: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_corrections", self.objects.corrections)

    @classmethod
    def blank(
        cls, images: Iterable[ProjectImage], grid: Grid, like: Self | None = None, **fields: Any
    ) -> Self:
        """An annotation without work, in the set and with the setup of `like`."""
        images, window = tuple(images), grid.labels_window
        shape = images[0].whole(grid.level, grid.channel_axis).shape if images else grid.shape
        empty = LabelStore(shape, window)
        if like:
            fields = {name: getattr(like, name) for name in (*SETUP, "set_name")} | fields
        parts = empty, empty, ObjectSet.blank(empty), Result(empty)
        return cls(uuid4().hex, images, grid, *parts, **fields)

    @property
    def image(self) -> ProjectImage:
        return self.images[0]

    @property
    def step(self) -> type[Job]:
        return job_named(self.job)

    @cached_property
    def place(self) -> tuple[ProjectImage, Grid | None]:
        """What all the sets of an image or a region have in common, and no others."""
        return self.image, self.grid if self.is_region and not self.searching.step.shared else None

    @cached_property
    def is_region(self) -> bool:
        return self.grid != self.image.whole(0, self.grid.channel_axis)

    @property
    def is_marked(self) -> bool:
        return bool(self.strokes or self.points or self.shapes)

    @property
    def is_blank(self) -> bool:
        work = self.edits, self.result.labels, self.objects, self.set_aside, self.done
        return not (self.is_marked or self.is_proofread or any(work))

    @property
    def is_proofread(self) -> bool:
        """Whether the user has kept, changed, linked or deleted any object."""
        return bool(self.objects.accepted or self.objects.rejected or self.objects.pins)

    @property
    def is_boxed(self) -> bool:
        return bool(self.shapes or self.strokes_mark_box)

    @property
    def wants_objects(self) -> bool:
        return self.as_objects if self.step.finds_objects is None else self.step.finds_objects

    @property
    def uses_classifier(self) -> bool:
        """A box or the thesis's method sends the marks of an unshared job to the seeded engine."""
        unfit = self.is_boxed or self.settings.method == "thesis"
        return not self.step.seeded and (self.step.shared or not unfit)

    @property
    def uses_sam(self) -> bool:
        settings = self.settings
        return self.step.seeded and settings.prior == "sam2" and settings.method != "thesis"

    @property
    def usual_tool(self) -> Tool:
        return "points" if self.uses_sam else "brush"

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The names that the image's file gives. Channels from several images have none."""
        return tuple(self.image.notes.get("channel_names", ())) * (len(self.images) == 1)

    @cached_property
    def seeds(self) -> LabelStore:
        """The strokes, points and hand edits together, as a classifier takes them."""
        if not (self.points or self.edits):
            return self.strokes
        grid, prompts = self.grid, Prompts.of(self.points, (), self.grid)
        seeds = self.strokes.read(room=max((point.label for point in self.points), default=0))
        for part in grid.parts(grid.space[-2:]) if self.points else ():
            plane = seeds[grid.index(part)]
            plane[...] = prompts.with_points(plane.reshape(part.space_shape), part).reshape(
                part.shape
            )
        edits = self.edits.read()
        return self.strokes.write(np.where(edits, np.maximum(edits, BACKGROUND + 1) - 1, seeds))

    @property
    def marks_checksum(self) -> str:
        setup = self.job, self.settings, self.as_objects
        return checksum_of(self.seeds.checksum, self.shapes, *setup)

    @property
    def holds_result(self) -> bool:
        """Whether only the job has changed, which leaves the result on screen as it is."""
        return bool(self.result.held_for) and self.result.held_for == self.marks_checksum

    @cached_property
    def searching(self) -> Self:
        """The annotation in the job that finds its objects, also while another is outlined."""
        return self.swapped() if self.step.seeded and self.set_aside else self

    def swapped(self, default: "Annotation | None" = None) -> Self:
        """Exchange the marks, result and setup with those set aside, or else with the `default`."""
        empty = self.edits.cleared()
        blank = replace(self.without_marks(), edits=empty, result=Result(empty))
        other = self.set_aside or default or blank
        names = (*SETUP, "strokes", "points", "shapes", "strokes_mark_box", "edits", "result")
        own = replace(
            self,
            images=(),
            objects=ObjectSet.blank(empty),
            set_aside=None,
            truths=(),
            job_settings={},
        )
        aside = own if own.is_marked or own.result.labels else None
        return replace(self, set_aside=aside, **{name: getattr(other, name) for name in names})

    def labels(self) -> Array:
        """The result as the user sees it, with the hand edits."""
        labels = self.result.labels.read()
        if not self.edits:
            return labels
        edits = self.edits.read()
        shown = np.where(edits, edits - 1, labels)
        return shown.astype(np.min_scalar_type(int(shown.max())), copy=False)

    def edited(self, strokes: Iterable[tuple[Any, Any, Any]]) -> Self:
        """Paint into the result. Each stroke is an index, a mask or `...` in it, and labels."""
        edits = self.edits.read()
        for index, mask, labels in strokes:
            values = np.maximum(labels, 0).astype(np.uint64) + np.uint64(1)
            wide = np.result_type(edits, np.min_scalar_type(int(values.max(initial=0))))
            edits = edits.astype(wide, copy=False)
            part = edits[index]
            part[mask] = values
            edits[index] = part
        return replace(self, edits=self.edits.write(edits))

    def with_result(self, result: Result, objects: ObjectSet | None = None) -> Self:
        return replace(self, result=result, objects=self.objects if objects is None else objects)

    def with_setup_of(self, other: "Annotation") -> Self:
        """Take the job and settings of `other`, for the marks that find this one's objects."""
        if self.step.seeded and self.set_aside:
            return replace(self, set_aside=self.set_aside.with_setup_of(other))
        setup = {name: getattr(other, name) for name in SETUP}
        return self if setup == {n: getattr(self, n) for n in SETUP} else replace(self, **setup)

    def without_result(self) -> Self:
        """Drop the result, its hand edits and the objects that it predicted."""
        objects = self.objects.without_predictions() if self.result.has_objects else self.objects
        empty = self.edits.cleared()
        return replace(self, edits=empty, result=Result(empty), objects=objects)

    def without_marks(self) -> Self:
        empty = self.strokes.cleared()
        return replace(self, strokes=empty, points=(), shapes=(), strokes_mark_box=False)
