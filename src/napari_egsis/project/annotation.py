"""All the work on one image, or on one region of it, as a frozen value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self
from uuid import uuid4

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.prompts import Point, Shape
from napari_egsis.project.raster import Raster
from napari_egsis.project.view import Tool
from napari_egsis.settings import Settings

Stack = Literal["volume", "each volume", "present plane", "each plane"]
Job = Literal["outline", "regions", "find", "classify"]
KEEPING = ("outline", "find")
"""The jobs whose results can be kept as objects."""
OUTLINING = ("outline", "regions")
"""Those that fit no classifier."""


@dataclass(frozen=True)
class Result:
    """What the engine gave, without hand edits."""

    labels: Raster
    solved: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each plane or volume, checksums of the marks and of the pixels that it was made from.

    It is made again only when those change, since another release may give other labels.
    """
    settings: Settings | None = None
    objects: Raster | None = None
    """The found objects, if it is parted. They share no pixel and no id with the kept ones."""
    object_classes: Mapping[int, int] = field(default_factory=dict)
    """The class of each found object."""
    former: Raster | None = None
    """Objects that earlier runs found and this result lacks. Found again, they have these ids."""
    partial: bool = False
    """Whether its run has not ended: slices, frames or SAM's answer are still to come."""
    weights: Mapping[str, str] = field(default_factory=dict)
    """NAME@REVISION of each pretrained network that made it, by the setting that names it."""
    doubtful: tuple[Mapping[int, int], ...] = ()
    """The least certain slices or frames first, each as its index along the image's axes."""
    tracks: Raster | None = None
    """A number for each object that was followed through frames, which tells those that touch."""

    def outdated(self) -> Self:
        """It is shown until it has been made again."""
        return replace(self, solved=dict.fromkeys(self.solved, ("", "")))

    def unparted(self) -> Self:
        """Its objects become former ones."""
        if self.objects is None:
            return self
        former = self.objects or self.former
        if self.objects and self.former:
            found = self.objects.read()
            former = Raster.of(np.where(found, found, self.former.read()))
        return replace(self.outdated(), objects=None, object_classes={}, former=former)

    def cleared(self) -> "Result":
        """Nothing is left of it but the ids."""
        return Result(self.labels.cleared(), former=self.unparted().former)


@dataclass(frozen=True)
class Patch:
    """Labels outside the window of an annotation that follows the view."""

    corner: tuple[int, ...]
    labels: Raster

    @property
    def window(self) -> Window:
        return Window.whole(self.labels.shape).moved(self.corner)


@dataclass(frozen=True)
class Truth:
    """Ground truth that came with a case. Only the Metrics dock reads it."""

    labels: Raster
    options: Mapping[str, Any]
    notes: Mapping[str, Any]


@dataclass(frozen=True)
class Annotation:
    """Two are equal if the user did the same in both, whether or not their results have come."""

    id: str
    images: tuple[ProjectImage, ...]
    """The image, and any that are further channels of it."""
    grid: Grid
    strokes: Raster
    edits: Raster
    """1 + the label that the user painted into the result, and 0 elsewhere."""
    objects: Raster
    """The kept ones, which later runs never claim."""
    rejected: Raster
    """The pixels of deleted objects, under the ids that they had. No run brings those back."""
    result: Result = field(compare=False)
    points: tuple[Point, ...] = ()
    shapes: tuple[Shape, ...] = ()
    elsewhere: tuple[Patch, ...] = ()
    """Of the strokes."""
    objects_elsewhere: tuple[Patch, ...] = ()
    rejected_elsewhere: tuple[Patch, ...] = ()
    imported: tuple[Patch, ...] = ()
    """Each window in which imported objects stand in place of found ones, with the dabs it had.

    There, a run adds only the objects that were dabbed since.
    """
    strokes_mark_box: bool = False
    """Whether all that the strokes leave open is a box, as in a trimap without foreground."""
    object_classes: Mapping[int, str] = field(default_factory=dict)
    classes: tuple[Class, ...] = completed(())
    job: Job = "outline"
    parted: bool = False
    """Whether its runs find objects. That is a choice in the job "classify" alone."""
    settings: Settings = field(default_factory=Settings)
    stack: Stack = "volume"
    truths: tuple[Truth | None, ...] = ()
    """One that was deleted leaves its place empty."""
    case: str = ""
    """The folder and name of its seeds, if it is a data set's case."""

    def __post_init__(self) -> None:
        if self.job != "classify":
            object.__setattr__(self, "parted", self.job == "find")
        if not self.parted:
            object.__setattr__(self, "result", self.result.unparted())

    @classmethod
    def blank(cls, images: Iterable[ProjectImage], grid: Grid, **fields: Any) -> Self:
        empty = Raster(grid.shape)
        rasters = empty, empty, empty, empty
        return cls(uuid4().hex, tuple(images), grid, *rasters, Result(empty), **fields)

    @property
    def image(self) -> ProjectImage:
        return self.images[0]

    @property
    def window(self) -> Window:
        """In the labels of the whole level."""
        return Window.whole(self.grid.shape).moved(self.grid.corner)

    @property
    def is_marked(self) -> bool:
        return bool(self.strokes or self.points or self.shapes or self.elsewhere)

    @property
    def is_blank(self) -> bool:
        return not (self.is_marked or self.edits or self.is_proofread or self.result.labels)

    @property
    def is_proofread(self) -> bool:
        """Whether the user has kept, changed or deleted any object."""
        elsewhere = self.objects_elsewhere or self.rejected_elsewhere
        return bool(self.objects or self.rejected or elsewhere)

    @property
    def channel_names(self) -> tuple[str, ...]:
        """Those that its file gives. Channels from several images have none."""
        return tuple(self.image.notes.get("channel_names", ())) * (len(self.images) == 1)

    @property
    def uses_sam(self) -> bool:
        settings = self.settings
        return self.job in OUTLINING and settings.prior == "sam2" and settings.method != "thesis"

    @property
    def usual_tool(self) -> Tool:
        return "points" if self.uses_sam else "brush"

    @property
    def has_objects(self) -> bool:
        return bool(self.objects or self.result.objects)

    @property
    def next_id(self) -> int:
        """Above that of every object, be it kept, found, former or deleted."""
        patches = (p.labels for p in (*self.objects_elsewhere, *self.rejected_elsewhere))
        used = (
            self.result.object_classes,
            *(r.ids for r in (self.objects, self.rejected, self.result.former, *patches) if r),
        )
        return max(max(ids, default=0) for ids in used) + 1

    @property
    def is_region(self) -> bool:
        return self.grid != self.image.whole(0, self.grid.channel_axis)

    def labels(self) -> Array:
        """The result as the user sees it."""
        labels = self.result.labels.read()
        if not self.edits:
            return labels
        edits = self.edits.read()
        shown = np.where(edits, edits - 1, labels)
        return shown.astype(np.min_scalar_type(int(shown.max())), copy=False)

    def all_objects(self) -> Array:
        """The kept and the found ones, as the user sees them."""
        if not self.result.objects:
            return self.objects.read()
        found = self.result.objects.read()
        if not self.objects:
            return found
        kept = self.objects.read()
        return np.where(kept, kept, found)

    def object_names(self) -> dict[int, str]:
        """The name of the class of each of `all_objects`, by its id."""
        found = self.result.object_classes
        names = {entry.id: entry.name for entry in completed(self.classes, found.values())}
        kept = {number: self.object_classes.get(number, "") for number in self.objects.ids}
        return {number: names[label] for number, label in found.items()} | kept

    def edited(self, strokes: Iterable[tuple[Any, Any, Any]]) -> Self:
        """With labels painted into the result, each under a mask or `...` in an index."""
        edits = self.edits.read()
        for index, mask, labels in strokes:
            values = np.maximum(labels, 0).astype(np.uint64) + np.uint64(1)
            wide = np.result_type(edits, np.min_scalar_type(int(values.max(initial=0))))
            edits = edits.astype(wide, copy=False)
            part = edits[index]
            part[mask] = values
            edits[index] = part
        return replace(self, edits=Raster.of(edits))

    def without_result(self) -> Self:
        """It will be computed afresh, with no hand edits."""
        return replace(self, edits=self.edits.cleared(), result=self.result.cleared())

    def without_marks(self) -> Self:
        empty = self.strokes.cleared()
        return replace(
            self, strokes=empty, points=(), shapes=(), elsewhere=(), strokes_mark_box=False
        )

    def without_class(self, label: int) -> Self:
        """Nor its marks and its kept objects, whose places are open to runs again."""
        classes = tuple(entry for entry in self.classes if entry.id != label)
        names = {entry.name for entry in self.classes} - {entry.name for entry in classes}
        gone = {number for number, name in self.object_classes.items() if name in names}
        objects = _without(self.objects, gone)
        objects_elsewhere = _patches_without(self.objects_elsewhere, gone)
        return replace(
            self,
            classes=classes,
            strokes=_without(self.strokes, {label}),
            edits=_without(self.edits, {label + 1}),
            elsewhere=_patches_without(self.elsewhere, {label}),
            points=tuple(point for point in self.points if point.label != label),
            objects=objects,
            objects_elsewhere=objects_elsewhere,
            object_classes={n: name for n, name in self.object_classes.items() if n not in gone},
            imported=self.imported if objects or objects_elsewhere else (),
            result=self.result.outdated() if gone else self.result,
        )

    def without_proofreading(self) -> Self:
        """With no objects in its window, until a run finds them afresh."""
        empty = self.objects.cleared()
        result = replace(self.result, former=None) if self.result.objects is None else Result(empty)
        imported = tuple(one for one in self.imported if not one.window.common(self.window))
        return replace(self, objects=empty, rejected=empty, imported=imported, result=result)

    def with_classes(self, classes: tuple[Class, ...]) -> Self:
        """Kept objects follow the new name of their class."""
        new = {entry.id: entry.name for entry in classes}
        renamed = {
            old.name: new[old.id] for old in self.classes if new.get(old.id, old.name) != old.name
        }
        names = {number: renamed.get(name, name) for number, name in self.object_classes.items()}
        return replace(self, classes=classes, object_classes=names)

    def with_job(self, job: Job) -> Self:
        if job == self.job:
            return self
        reach: Any = "image" if job in ("find", "classify") else "local"
        result = self.result.outdated() if job == "find" else self.result
        return replace(self, job=job, settings=replace(self.settings, reach=reach), result=result)

    def with_settings(self, settings: Settings) -> Self:
        """Outlining and finding differ in their reach, so the job follows that."""
        job = self.job if self.job in ("regions", "classify") else job_for(settings, ())
        return replace(self, job=job, settings=settings)


def _without(raster: Raster, ids: set[int]) -> Raster:
    if not (own := raster.ids & ids):
        return raster
    labels = raster.read()
    return Raster.of(labels * ~np.isin(labels, np.array(list(own), labels.dtype)))


def _patches_without(patches: Iterable[Patch], ids: set[int]) -> tuple[Patch, ...]:
    left = (replace(patch, labels=_without(patch.labels, ids)) for patch in patches)
    return tuple(patch for patch in left if patch.labels)


def job_for(settings: Settings, classes: Iterable[Class]) -> Job:
    """For work from a file that names no job."""
    if settings.reach == "image":
        return "find"
    return "regions" if len(completed(classes)) > 2 else "outline"
