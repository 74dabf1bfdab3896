"""Put columns of features on comparable scales."""

import numpy as np

from napari_egsis.core.arrays import Array


def standardise(features: Array) -> Array:
    """Give every column a mean of 0 and, unless it is constant, a deviation of 1."""
    deviation = features.std(axis=0)
    return (features - features.mean(axis=0)) / np.where(deviation > 1e-6, deviation, np.inf)


def principal_components(features: Array, count: int) -> Array:
    """Project rows on their `count` widest directions, scaled to a total variance of 1."""
    centred = (features - features.mean(axis=0)).astype(np.float32)
    _, directions = np.linalg.eigh((centred.T @ centred).astype(float))
    projected = centred @ directions[:, ::-1][:, :count].astype(np.float32)
    return projected / max(np.sqrt(projected.var(axis=0).sum()), 1e-9)


def whitening(steps: Array) -> Array:
    """The whitening matrix, under which rows like `steps` vary alike in all directions.

    A little of the mean variance is added to each direction, or pure noise would be magnified.
    """
    variances, directions = np.linalg.eigh((steps.T @ steps).astype(float) / max(len(steps), 1))
    return (directions / np.sqrt(variances.clip(0) + 0.03 * variances.mean() + 1e-6)).astype(
        np.float32
    )
