"""Solve one plane or volume, and show what there is of it meanwhile."""

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.propagation.followed import Followed
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.plugin.segment.spreading.draft import Draft
from napari_egsis.project.marks import Marks
from napari_egsis.settings import Settings


def solve_visibly(
    prepared: Prepared,
    part: Grid,
    marks: Marks,
    settings: Settings,
    draft: Draft,
    progress: Progress,
) -> Solution | Followed:
    """Slices show as they are reached, and the color engine's outline until SAM has one."""

    def write(axis: int, index: int, labels: Array) -> None:
        if marks.kept is not None:
            labels = np.where(marks.kept.take(index, axis), BACKGROUND, labels)
        draft.write(_slice_of(part, axis, index), labels)

    def watch(axis: int, index: int, labels: Array) -> None:
        write(axis, index, labels)
        draft.show()

    found = prepared.solve(marks.seeds, marks.box, progress, settings, wait=False, watch=watch)
    if not found.awaited:
        return found
    if isinstance(found, Followed):
        marked = np.moveaxis(found.fixed, found.axis, 0).any(axis=(1, 2))
        for index in np.flatnonzero(marked).tolist():
            write(found.axis, index, found.labels.take(index, found.axis))
    else:
        draft.write(part, without_kept(found.labels, marks, settings))
    draft.show(without_sam=True)
    return prepared.solve(marks.seeds, marks.box, progress, settings, watch=watch)


def write_solution(
    draft: Draft, part: Grid, found: Solution | Followed, marks: Marks, settings: Settings
) -> None:
    draft.write(part, without_kept(found.labels, marks, settings))
    if isinstance(found, Followed):
        for index, doubt in enumerate(found.doubts.tolist()):
            draft.doubts[_slice_of(part, found.axis, index)] = doubt


def without_kept(labels: Array, marks: Marks, settings: Settings) -> Array:
    """Kept objects become background, and so does what was reached only through them.

    They are not made background seeds, since the next object often looks the same.
    """
    labels = labels.reshape(marks.seeds.shape)
    if marks.kept is None or not (marks.kept & (labels != BACKGROUND)).any():
        return labels
    labels = np.where(marks.kept, BACKGROUND, labels)
    if settings.reach == "local" and marks.box is None:
        pieces = label(labels, background=BACKGROUND)
        labels[~np.isin(pieces, pieces[marks.seeds > 0])] = BACKGROUND
    return labels


def _slice_of(volume: Grid, axis: int, index: int) -> Grid:
    along = volume.space[axis]
    return volume.at({along: volume.window[along][0] + index})
