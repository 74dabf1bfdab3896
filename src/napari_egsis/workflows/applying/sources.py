"""Find the file that holds an annotation's image, and how the tiled run has to read it."""

from copy import copy
from dataclasses import replace

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.labels import open_image
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.matching import with_axes_from_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.folder import Folder
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import usual_axes
from napari_egsis.project.sizing import given_size
from napari_egsis.project.storage.references import reference_to


def input_of(annotation: Annotation, folder: Folder | None) -> Input | None:
    """The image's file, if it came from one whole file or from one image of a folder."""
    image, source = annotation.image, annotation.image.pixels.file
    if listed := folder and folder.input_of(image):
        return listed
    if source is None or not source.path.exists():
        return None
    if source.parts:
        file = Folder.reopened(source.path.parent).input_of(image)
    else:
        several = list_images(source.path).inputs
        file = (list_images(source.path, None, source.series).inputs if several[1:] else several)[0]
    return file and replace(file, pixel_size=given_size(image))


def with_own_pixels(annotation: Annotation) -> Annotation:
    """The annotation with copies of its unread images, so that reading them fills no memory."""
    images = (
        one if one.pixels.levels else replace(one, pixels=copy(one.pixels))
        for one in annotation.images
    )
    return replace(annotation, images=tuple(images))


def is_as_filed(annotation: Annotation) -> bool:
    """Whether the image's file holds exactly the pixels and channels that the annotation has."""
    reference = reference_to(annotation.image.pixels, thorough=True)
    return reference is not None and not reference.channel and len(annotation.images) == 1


def overrides_for(file: Input, annotation: Annotation) -> Overrides:
    """What the user has changed of the axes and the pixel size that the file gives."""
    image, depth = LazyImage.of(annotation), usual_axes(annotation)[:-2]
    stored = with_axes_from_labels(open_image(file.path, file.series, file.parts), None).squeezed()
    theirs = (stored.without_channels() if image.rgb else stored).geometry
    long = [a for a, n in enumerate(image.shapes[0]) if n > 1]
    ours, axes, spacing = image.geometry.with_axes(image.geometry.axes[a] for a in long), None, None
    names = "".join("Z" if a in depth else image.geometry.names[a] for a in long)
    if sorted(names) != sorted(theirs.names):
        axes = names + "C" * image.rgb
    own = [axis.step or 1.0 for axis in ours.uniform().axes if axis.name in SPACE]
    filed = theirs.uniform(ours.unit).spacing
    if ours.calibrated and (len(own) != len(filed) or not np.allclose(own, filed, 1e-3, 0)):
        spacing = ",".join(f"{step:.6g}" for step in own) + (ours.unit or "")
    return Overrides.parse(axes, None, spacing)


def listed_anew(project: Snapshot) -> tuple[Snapshot, list[str]]:
    """The project with its folder as it is now, and notes on series whose files changed."""
    if not project.folder or not project.folder.path.exists():
        return project, project.folder.absence() if project.folder else []
    folder, said = Folder.opened(project.folder.path, project.folder.pattern), []
    folder = folder.sized(project.folder.pixel_size, (one.image for one in project.annotations))
    for own in project.annotations:
        if (other := folder.regrouped(own.image)) and own.is_proofread:
            raise InputError(
                f"'{other.name}' now has other files than when you proofread it, so your "
                "corrections would be left out. Put the folder back as it was, or export its "
                "objects, choose 'Remove this image', and correct it anew."
            )
        if other and own.searching.is_marked:
            said.append(
                f"The files of '{other.name}' changed. What you painted there still teaches the "
                "classifier, but is not copied into the results."
            )
    return replace(project, folder=folder), said
