"""On an image that is too large to label at each stroke, the work's window follows the view."""

import math
from dataclasses import replace

import numpy as np

from napari_egsis.core.grid import Grid
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.views.viewpoint import look_at_middle
from napari_egsis.plugin.segment.regions import view_corners
from napari_egsis.plugin.workspace.choosing import takes_whole
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.setup import with_window
from napari_egsis.workflows.runner import WHOLE_PIXELS

_PLANE_SIDES, _VOLUME_SIDES = (1024, 2560), (256, 640)
_SLICES, _STEP = 12, 64


def follows(workspace: Workspace) -> bool:
    """Whether the window follows the view. Coarse marks or another job's kept objects pin it."""
    axes, work = workspace.axes, workspace.choices
    pinned = workspace.present and (_holds_objects(work) or (work.grid.level and not work.is_blank))
    if not axes or not work.step.shared or pinned:
        return False
    return math.prod(axes.whole(0).shape) > WHOLE_PIXELS


def lacks_window(workspace: Workspace) -> bool:
    """Whether the annotation still needs a window small enough to label at each stroke."""
    present = workspace.present
    if not follows(workspace) or (workspace.layers and workspace.layers.is_dragged()):
        return False
    return not present or bool(present.grid.level) or math.prod(present.grid.shape) > WHOLE_PIXELS


def follow(workspace: Workspace) -> None:
    if not (follows(workspace) and (axes := workspace.axes)):
        return
    present, (seen, wanted) = workspace.present, _windows(axes)
    if not present:
        workspace.add(workspace.blank(axes, wanted), passing=True)
    elif workspace.layers and not workspace.layers.is_dragged():
        if lacks_window(workspace) or not present.grid.covers(seen):
            workspace.settle()
            workspace.pull(everything=True)
            workspace.move(with_window(workspace.needed()[0], wanted))
        if seeds := workspace.needed()[2].get("seeds"):
            seeds.bounding_box.visible, seeds.bounding_box.points = True, False


def reveal(workspace: Workspace) -> None:
    """Bring the view to the window, which undoing may have taken back to where it was."""
    present, axes, layers = workspace.needed()
    if (seeds := layers.get("seeds")) and not present.grid.covers(_windows(axes)[0]):
        look_at_middle(workspace.viewer, seeds)


def release(workspace: Workspace) -> None:
    """Before a change of job, widen the window to the whole image if that fits in memory."""
    present, axes = workspace.present, workspace.axes
    if present and axes and follows(workspace) and takes_whole(axes):
        workspace.project.move(with_window(present, axes.whole(0)))


def on_other_plane(workspace: Workspace) -> bool:
    """Whether a slider has left the window, where napari's brush would raise an error."""
    present, axes = workspace.present, workspace.axes
    if not (present and axes and follows(workspace)):
        return False
    whole, window = axes.whole(0), present.grid.window
    sliders, held = axes.sliders(whole), set(whole.space) - set(axes.plane(whole))
    return not all(window[a][0] <= sliders[a] < window[a][1] for a in held)


def is_pinned(workspace: Workspace) -> bool:
    present = workspace.present
    return bool(present and present.step.shared and _holds_objects(present) and present.is_region)


def beyond_reach(workspace: Workspace) -> bool:
    """Whether the view shows more of the image than can be painted."""
    axes, present = workspace.axes, workspace.present
    if not (axes and present and follows(workspace)):
        return False
    return not present.grid.covers(_in_view(axes))


def _holds_objects(annotation: Annotation) -> bool:
    """Whether kept objects pin the window. Objects that a classifier finds never do."""
    return bool(annotation.objects.accepted) and not annotation.wants_objects


def _windows(axes: ImageAxes) -> tuple[Grid, Grid]:
    """The part of the view that a window must cover, and a window with a margin around it."""
    whole, view = axes.whole(0), _in_view(axes)
    free, plane = axes.free(whole), axes.plane(whole)
    shortest, longest = _VOLUME_SIDES if len(free) > 2 else _PLANE_SIDES
    seen, wanted = list(view.window), list(view.window)
    for a in free:
        (start, stop), length = view.window[a], whole.window[a][1]
        seen[a] = _centred(start, stop, min(stop - start, longest * 3 // 4), length)
        side = int(np.clip(-(-1.4 * (stop - start) // _STEP) * _STEP, shortest, longest))
        wanted[a] = _centred(start, stop, side if a in plane else _SLICES, length)
    return replace(whole, window=tuple(seen)), replace(whole, window=tuple(wanted))


def _in_view(axes: ImageAxes) -> Grid:
    whole = axes.whole(0)
    corners, sliders = view_corners(axes.layer, whole), axes.sliders(whole)
    window = list(whole.window)
    for a in whole.space:
        ends = np.clip(corners[:, a].round(), 0, window[a][1] - 1)
        first, last = ends if a in axes.plane(whole) else (sliders[a],) * 2
        window[a] = int(first), int(last) + 1
    return replace(whole, window=tuple(window))


def _centred(start: int, stop: int, side: int, length: int) -> tuple[int, int]:
    first = max(min((start + stop - side) // 2, length - side), 0)
    return first, min(first + side, length)
