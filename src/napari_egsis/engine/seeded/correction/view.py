"""One look of the network at a correction's surroundings, and the cells that it changes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import joined
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.correction.planes import SIDE, planes_of
from napari_egsis.engine.seeded.networks import predict
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.upsampling import SURE
from napari_egsis.engine.seeded.working_grid import WorkingGrid, steps_for


class _Caution(NamedTuple):
    """A cell changes above these log-odds, so a large change needs more certainty."""

    least: float
    per_share: float
    """Added for a change as large as the smaller of the two classes."""


_ADDING, _REMOVING = _Caution(-0.5, 8), _Caution(1.75, 20)
"""Background is added with more caution, since a shadow often looks just like the object above."""
_CERTAIN = 3.5
"""Such log-odds are enough for a change of any size."""
_RIM = 12
"""The network is unreliable in this many cells at the end of the grid."""


@dataclass(frozen=True, eq=False)
class Dispute:
    """A correction, and the result that it contradicts."""

    stroke: Runs
    marks: Runs
    first: Solution
    """The result of the long strokes."""
    labels: Array
    """The (y, x) labels that the stroke corrects."""
    wrong: Array
    """The other classes that the stroke lies on, which are the only ones that it takes from."""
    area: float
    """The area of the stroke's class or of those others, whichever is less."""
    is_background: bool

    @property
    def label(self) -> int:
        return int(self.stroke.values[0])

    def is_wrong(self, labels: Array) -> Array:
        return np.asarray(np.logical_or.reduce([labels == other for other in self.wrong]))


class DisputeView:
    """A dispute on a grid of cells that are `step` pixels wide, with the stroke in its middle."""

    def __init__(self, dispute: Dispute, colors: Array, spacing: Array, step: int) -> None:
        stroke, steps, self._dispute = dispute.stroke, steps_for(step, spacing), dispute
        self.grid = grid = WorkingGrid.around(
            stroke.bounds(), steps, np.full(2, SIDE), stroke.shape
        )
        self.means, self._before = grid.colors(colors), grid.sample(dispute.labels)
        self._painted = grid.votes(stroke, np.ones(len(stroke))) > 0

    def planes(self) -> Array:
        dispute, first, marks = self._dispute, self._dispute.first, self._dispute.marks
        shares = first.shares.take(first.columns(self.grid.sample), axis=1) + 1e-12
        own = first.ids == dispute.label
        return planes_of(
            self.means,
            self._painted,
            self.grid.votes(marks, np.where(marks.values == dispute.label, 1.0, -1.0)),
            self._before == dispute.label,
            np.log(shares[own][0] / shares[~own].max(axis=0)),
            background=dispute.is_background,
        )

    @property
    def changed(self) -> Array:
        """A mask of the cells that join the stroke's class."""
        return self._decision[0]

    def is_cut_off(self) -> bool:
        """Whether the change comes so near the end of the grid that more of it may lie beyond."""
        return bool(self.changed[_RIM:-_RIM, _RIM:-_RIM].sum() < self.changed.sum())

    def odds(self) -> Array:
        """Log-odds that are positive on the change, and on its class's own cells beside it."""
        changed, lead = self._decision
        odds = np.where(changed, lead, np.minimum(lead, 0))
        odds[self._before == self._dispute.label] = SURE
        return np.where(ndimage.binary_dilation(changed, np.ones((3, 3))), 2 * odds, -SURE)

    @cached_property
    def _decision(self) -> tuple[Array, Array]:
        """The changed cells, and by how much each cell's log-odds exceed what is needed."""
        dispute, odds = self._dispute, predict("correction", self.planes())
        free = dispute.is_wrong(self._before) & self.grid.inside()
        caution = _REMOVING if dispute.is_background else _ADDING
        per_cell, needed = caution.per_share * self.grid.steps.prod() / dispute.area, caution.least

        def piece_above(limit: float) -> Array:
            return joined((odds > limit) & free | self._painted, self._painted)

        changed = piece_above(needed)
        # A separate object is taken whole, since a core of it would give a wrong size.
        own = ndimage.binary_dilation(self._before == dispute.label)
        if dispute.is_background or (changed & own).any():
            while needed < min(caution.least + per_cell * changed.sum(), _CERTAIN):
                needed += 0.25
                changed = piece_above(needed)
        return changed & free & (odds > needed), odds - needed
