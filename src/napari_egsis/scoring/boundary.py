"""How far apart two outlines lie."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array


def outlines(labels: Array, count: int, spacing: tuple[float, ...], frames: int) -> list[Array]:
    """For each class from 1 to `count`, the coordinates of its pixels that touch another class."""
    edge = np.zeros(labels.shape, bool)
    for axis in range(frames, labels.ndim):
        values, marks = np.moveaxis(labels, axis, 0), np.moveaxis(edge, axis, 0)
        change = values[1:] != values[:-1]
        marks[1:] |= change
        marks[:-1] |= change
    found = ndimage.value_indices(labels * edge, ignore_value=0)
    none = np.zeros((labels.ndim, 0))
    return [np.transpose(found.get(k, none)) * spacing for k in range(1, count + 1)]


def compare_outlines(
    result: Array, actual: Array, tolerance: float, worst: float
) -> tuple[float, float]:
    """The boundary F-score, and the larger of the two directed 95th-percentile distances."""
    if len(result) == 0 or len(actual) == 0:
        return (1.0, 0.0) if len(result) == len(actual) else (0.0, worst)
    there, back = KDTree(actual).query(result)[0], KDTree(result).query(actual)[0]
    precision, recall = (np.mean(way <= tolerance * (1 + 1e-9)) for way in (there, back))
    f_score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    distance = max(np.percentile(there, 95), np.percentile(back, 95))
    return float(f_score), float(min(distance, worst))
