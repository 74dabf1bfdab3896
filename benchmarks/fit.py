"""Fit the default method's constants, and cross-validate that fit.

Each constant is tried at half and at double. One table of scores then serves every fold: a constant
takes the better of the two if that gains more than a standard error on the fold's training cases,
and else stays. A fit is worth shipping only if it also gains on the cases that it left out.
"""

from dataclasses import asdict, replace

import numpy as np

from benchmarks.common import over_sets, print_table
from benchmarks.sets import Variants
from napari_egsis.engine.seeded.constants import Constants

SHIPPED = Constants()
FITTED_ON = (
    "sparse",
    "objects",
    "photos",
    "cardiac",
    "cells",
    "rect",
)
_TRIALS = [(name, factor) for name in asdict(SHIPPED) for factor in (0.5, 2)]
_EVEN, _ODD, _ALL = slice(0, None, 2), slice(1, None, 2), slice(None)


def _scaled(factors):
    return replace(SHIPPED, **{name: getattr(SHIPPED, name) * f for name, f in factors.items()})


def _gains(sample):
    """Each trial's change in IoU. A box's constants need a box."""
    variants, boxless = Variants(sample), sample.inputs.box is None
    start = variants.iou(SHIPPED)
    return [
        0 if boxless and "box" in name else variants.iou(_scaled({name: factor})) - start
        for name, factor in _TRIALS
    ]


def choose(gains):
    """The factor of each constant that moves, from a (case, trial) table for each set."""
    mean = np.mean([table.mean(axis=0) for table in gains], axis=0)
    error = np.sqrt(np.sum([table.var(axis=0, ddof=1) / len(table) for table in gains], axis=0))
    sure = np.flatnonzero(mean > error / len(gains))
    return dict(_TRIALS[trial] for trial in sorted(sure, key=mean.__getitem__))


def _scores(sample, *constants):
    variants = Variants(sample)
    return [variants.iou(k) for k in constants]


def fit():
    found = over_sets(_gains, [(name,) for name in FITTED_ON])
    gains = {name: np.array(found[name,]) for name in FITTED_ON}

    def fitted(cases, without=None):
        return _scaled(choose([table[cases] for name, table in gains.items() if name != without]))

    on_even, on_odd = fitted(_EVEN), fitted(_ODD)
    tasks = [(name, SHIPPED, on_even, on_odd, fitted(_ALL, name)) for name in FITTED_ON]
    rows = []
    for (name, *_), scores in over_sets(_scores, tasks).items():
        start, even, odd, left_out = np.array(scores).T
        crossed = np.append(even[_ODD], odd[_EVEN])
        rows.append([name, *(f"{column.mean():.3f}" for column in (start, crossed, left_out))])
    print_table("Mean IoU", ["Set", "Shipped", "Two folds", "Whole set left out"], rows)
    columns = [asdict(k) for k in (SHIPPED, on_even)]
    rows = [[name, *(f"{column[name]:g}" for column in columns)] for name in columns[0]]
    print_table("Constants", ["", "Shipped", "Fitted on the even cases"], rows)
