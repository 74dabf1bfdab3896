"""Change an annotation's job, settings or window. None of these edits changes its objects."""

from dataclasses import replace

from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import Pin
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.job import job_named
from napari_egsis.project.prompts import Place
from napari_egsis.settings import Settings


def with_job(annotation: Annotation, job: str) -> Annotation:
    """Choose another job, with the settings that the annotation last had in it.

    The marks go along, unless a classifier has made a result of them and the new job outlines.
    Then they are set aside with that result, go on training the classifier, and come back with it.
    """
    old, new = annotation.step, job_named(job)
    if old is new:
        return annotation
    known = {**annotation.job_settings, old.key: annotation.settings}
    as_objects = annotation.searching.as_objects or (old.finds_objects is True and job not in known)
    settings = known.pop(job, None) or replace(annotation.settings, reach=new.reach)
    has_found = annotation.uses_classifier and bool(annotation.result.labels)
    if old.seeded != new.seeded and (has_found or annotation.set_aside):
        left, annotation = annotation, annotation.swapped()
        if not (left.set_aside or left.result.has_objects):  # Strokes of classes serve both jobs.
            annotation = replace(annotation, strokes=left.strokes, points=left.points)
        settings = annotation.settings if annotation.job == job else settings
    own = replace(annotation, job=job, settings=settings, job_settings=known, as_objects=as_objects)
    return own.with_result(
        replace(own.result, held_for=own.marks_checksum * bool(own.result.labels))
    )


def with_settings(annotation: Annotation, settings: Settings) -> Annotation:
    """Outlining and finding differ in their reach, so those two jobs follow that setting."""
    if annotation.step.can_keep and settings.reach != annotation.step.reach:
        annotation = with_job(annotation, job_for(settings))
    return replace(annotation, settings=settings)


def job_for(settings: Settings, class_count: int = 2) -> str:
    """The job for work from a file that names none."""
    if settings.reach == "image":
        return "find"
    return "regions" if class_count > 2 else "outline"


def with_window(annotation: Annotation, grid: Grid) -> Annotation:
    """Move to another window of the image. Points and hand edits become strokes."""
    if grid.level != annotation.grid.level:
        return replace(Annotation.blank(annotation.images, grid, annotation), id=annotation.id)
    window = grid.labels_window
    strokes, aside = annotation.seeds.seen_through(window), annotation.set_aside
    return replace(
        annotation.without_marks(),
        grid=grid,
        strokes=strokes,
        edits=strokes.cleared(),
        objects=annotation.objects.seen_through(window),
        result=Result(strokes.cleared(), has_objects=annotation.result.has_objects),
        set_aside=aside and with_window(aside, grid),
    )


def with_channel_images(
    annotation: Annotation, images: tuple[ProjectImage, ...], grid: Grid
) -> Annotation:
    """The same work on an image whose channels have become `images`, with `grid` on the first."""
    old, objects, aside = annotation.grid, annotation.objects, annotation.set_aside

    def store(labels: LabelStore) -> LabelStore:
        return labels.without_axis(old.channel_axis) if old.channel_axis else labels

    def place(at: Place) -> Place:
        axis = (len(old.window) if old.channel_axis is None else old.channel_axis) - len(old.window)
        return tuple(n for a, n in enumerate(at, -len(at)) if a != axis)

    def pin(own: Pin) -> Pin:
        axis = old.channel_axis or len(own.source)
        source, target = (pixel[:axis] + pixel[axis + 1 :] for pixel in own[:2])
        return Pin(source, target, own.kind)

    result = Result(store(annotation.result.labels), has_objects=annotation.result.has_objects)
    return replace(
        annotation,
        images=images + annotation.images[1:],
        grid=grid,
        strokes=store(annotation.strokes),
        edits=store(annotation.edits),
        objects=replace(objects.mapped(store), pins=tuple(map(pin, objects.pins))),
        result=result,
        points=tuple(replace(point, place=place(point.place)) for point in annotation.points),
        shapes=tuple(replace(s, corners=tuple(map(place, s.corners))) for s in annotation.shapes),
        set_aside=aside and with_channel_images(aside, (), grid),
    )
