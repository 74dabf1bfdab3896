"""Generated scenes with marks, as each network's inputs. A function makes several from one scene.

A sample is (y, x, plane): the inputs, the true share of the class, and each cell's weight.
"""

import cv2
import numpy as np

from napari_egsis import Settings
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.color_planes import ColorPlanes
from napari_egsis.engine.seeded.correction.corrector import Corrector
from napari_egsis.engine.seeded.correction.view import DisputeView
from napari_egsis.engine.seeded.picture import read_colors
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.sides import OUTER, band_distances, sides_on
from napari_egsis.engine.seeded.trimap.planes import planes_of
from napari_egsis.engine.seeded.working_grid import WorkingGrid
from training.seeded import marks
from training.seeded.scenes import SIDE, halved, scene
from training.shapes import log_uniform

UNIT = 40
"""Samples are stored as int8, in which this stands for 1."""
_SPACING = np.ones(2)


class _Scene:
    def __init__(self, random, figures=1, *, tricky=False):
        cv2.setNumThreads(1)
        picture, self.mask = scene(random, figures, tricky=tricky)
        self._image, self.share = np.uint8(255 * picture), halved(self.mask)
        self.truth = np.uint8(1 + (self.share > 0.5))
        self._layout = find_layout(self._image, -1, None, 2)
        self.colors = read_colors(self._image, self._layout)[1]

    def prepared(self):
        return Prepared(self._image, self._layout, Settings())

    def shares_on(self, grid):
        return grid.colors(self.share[None, None])[0, 0]


def _packed(planes, target, weight):
    stacked = np.round(UNIT * np.array([*planes, target, weight])).clip(-127, 127)
    return np.int8(stacked).transpose(1, 2, 0).copy()


def trimaps(seed):
    random, found = np.random.default_rng(seed), []
    one = _Scene(random, random.choice([1, 1, 1, 1, 3, 6]), tricky=random.random() < 0.25)
    shape = one.mask.shape
    grid = WorkingGrid.around(Window.whole(shape), np.full(2, 2), np.full(2, SIDE), shape)
    for _ in range(3 if 0.02 < one.share.mean() < 0.8 else 0):
        drawn = (marks.trimap if random.random() < 0.8 else marks.nearly_painted)(random, one.mask)
        sides = sides_on(grid, runs := Runs.of(drawn), runs.values == OUTER)
        if len(np.unique(sides)) == 3:
            distances = band_distances(sides[None], np.ones(3))
            planes = planes_of(ColorPlanes(one.colors), sides[None], distances)
            found.append(_packed(planes, one.share, halved(drawn == 0)))
    return found


def corrections(seed):
    random, found = np.random.default_rng([1, seed]), []
    one = _Scene(random, random.choice([1, 1, 1, 2, 3]), tricky=True)
    if not 0.02 < one.share.mean() < 0.6:
        return found
    box = marks.box(random, one.truth == 2) if random.random() < 0.15 else None
    seeds = marks.strokes(random, one.truth) if box is None else np.uint8(~box)
    if not (seeds == 1).any():
        return found
    first = one.prepared().solve(seeds, box)
    wrong = (first.labels != one.truth) & (np.abs(one.share - 0.5) > 0.49)
    if 2 * wrong.sum() > np.sum(one.truth == 2) and random.random() < 0.8:
        return found  # People paint more strokes before they correct so poor a result.
    corrector = Corrector(first, Runs.of(seeds), one.colors, _SPACING)
    for _ in range(min(7, wrong.sum() // 15)):
        dispute = corrector.dispute(Runs.of(marks.correction(random, one.truth, wrong)))
        step = max(round(corrector.first_step(dispute) * log_uniform(random, 0.6, 1.6)), 1)
        view = DisputeView(dispute, one.colors, _SPACING, step)
        planes, shares = view.planes(), one.shares_on(view.grid)
        near = (planes[4] == 0) * np.minimum(3 * np.abs(planes[11]), 1.5)
        found.append(_packed(planes, shares if dispute.label == 2 else 1 - shares, near))
    return found


SAMPLERS = {"trimap": trimaps, "correction": corrections}
