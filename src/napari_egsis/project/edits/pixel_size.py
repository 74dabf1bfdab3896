"""Set the pixel size of one image of a project, or of all the images of its folder."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.source.pixel_size import TITLES, PixelSize
from napari_egsis.io.source.transforms import layer_matrix
from napari_egsis.project.calibration import AS_NOTED
from napari_egsis.project.document import Document
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.sizing import GIVEN, given_sizes, resize
from napari_egsis.project.view import Viewpoint


def set_pixel_size(
    project: Document, size: PixelSize | None, image: ProjectImage | None = None
) -> None:
    """Give `size` to one image or, without an image, to all that the project's folder has.

    An axis that `size` does not name stays as it is. None takes back all that was given before.
    """
    if image:
        _set_own(project, size, image)
    elif folder := project.folder:
        project.folder = folder.sized(PixelSize() if size is None else folder.pixel_size | size)
        for one in {annotation.image for annotation in project.annotations}:
            follow_folder(project, one)
    else:
        raise InputError("The project has no folder. Open one, or name the image that is meant.")
    project.touch()


def take_folder(project: Document, folder: Folder) -> None:
    """Make a folder the project's. One that was open before has its pixel size again."""
    images = {one.image for one in project.annotations if GIVEN in one.image.notes}
    size = next((given_sizes(image)[1] for image in images if folder.holds(image)), PixelSize())
    same = project.folder and project.folder.path == folder.path
    project.folder = folder.sized(project.folder.pixel_size if project.folder and same else size)
    for annotation in project.annotations if project.folder.pixel_size else ():
        follow_folder(project, annotation.image)


def follow_folder(project: Document, image: ProjectImage) -> bool:
    """Give an image of the folder the folder's size. Return whether that changed the image."""
    own, had = given_sizes(image)
    folder = project.folder
    if not (folder and had != folder.pixel_size and folder.holds(image)):
        return False
    _resize(project, image, own, folder.pixel_size)
    return True


def _set_own(project: Document, size: PixelSize | None, image: ProjectImage) -> None:
    users = [one for one in project.annotations if one.image is image]
    names = image.geometry(users[0].grid.channel_axis if users else AS_NOTED).names
    folder, (own, _) = project.folder, given_sizes(image)
    shared = folder.pixel_size if folder and folder.holds(image) else PixelSize()
    for name in size.as_plain() if size else ():
        if name.upper() not in names:
            raise InputError(f"'{image.name}' has the axes {names}, so it has no {TITLES[name]}.")
        if name in shared.as_plain():
            raise InputError(
                f"All images of the folder have the same {TITLES[name]}. Change it for the folder, "
                "or take that back first."
            )
    _resize(project, image, PixelSize() if size is None else own | size, shared)
    for annotation in users:
        project.hold(annotation)


def _resize(project: Document, image: ProjectImage, own: PixelSize, folder: PixelSize) -> None:
    """Resize an image with its further channels, and keep each view on the same pixels."""
    users = [one for one in project.annotations if one.image is image]
    axis, before = users[0].grid.channel_axis if users else AS_NOTED, layer_matrix(image.options)
    for one in {image, *(other for annotation in users for other in annotation.images)}:
        resize(one, own, folder, axis)
    change = layer_matrix(image.options) @ np.linalg.inv(before)
    for annotation in users:
        if (view := project.views.get(annotation.id)) and view.viewpoint:
            project.views[annotation.id] = replace(view, viewpoint=_moved(view.viewpoint, change))


def _moved(viewpoint: Viewpoint, change: Any) -> Viewpoint:
    shown = list(viewpoint.order[-viewpoint.ndisplay :])
    point = np.append(viewpoint.point, 1)
    middle = point.copy()
    middle[shown] = viewpoint.center[-len(shown) :]
    z, y, x = (0.0, *(change @ middle)[shown].tolist())[-3:]
    return replace(
        viewpoint,
        point=tuple((change @ point)[:-1].tolist()),
        center=(z, y, x),
        zoom=viewpoint.zoom / float(np.linalg.norm(change[:, shown[-1]])),
    )
