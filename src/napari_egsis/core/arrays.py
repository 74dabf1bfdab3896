"""The type that stands for any numpy array in annotations, and the runs in one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def run_starts(flat: Array) -> Array:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.r_[len(flat) > 0, flat[1:] != flat[:-1]])
