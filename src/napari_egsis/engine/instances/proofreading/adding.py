"""Outline the object around one click."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.measure import label as connected

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.distance_map import distance_map_of
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.morphology import SADDLE
from napari_egsis.engine.network.planes import NetworkInputs
from napari_egsis.engine.network.trained import TrainedNetwork

_SIZES = (0.7, 1, 1.6)
"""A missed object often has an unusual size, so these multiples of the radius are tried."""
_ADDED = 3.0
"""A click adds these log-odds to the classifier's, at its middle."""
_WIDEST = 4
"""An added object reaches at most this many radii from the click."""


def object_at(
    inputs: NetworkInputs, network: TrainedNetwork | None, at: tuple[int, ...], free: Array
) -> Array:
    """The mask of the object at a click, within the `free` pixels, or else a small disc."""
    spans = np.ogrid[tuple(slice(-a, n - a) for a, n in zip(at, free.shape, strict=True))]
    z, y, x = (span / max(radius, 0.3) for span, radius in zip(spans, inputs.radii, strict=True))
    far = z**2 + y**2 + x**2
    if (speck := _speck(inputs.brightness, free, far, at)) is not None:
        return speck
    tries = [
        _basin(replace(inputs, radii=inputs.radii * n), network, free, far / n**2, at)
        for n in _SIZES
    ]
    confidence, mask = max(tries, key=lambda one: one[0])
    return mask if confidence else free & (far < 0.6**2)


def _basin(
    inputs: NetworkInputs,
    network: TrainedNetwork | None,
    free: Array,
    far: Array,
    at: tuple[int, ...],
) -> tuple[float, Array]:
    """The basin's mean probability and mask. The probability is 0 if only the click shows."""
    added = np.float32(_ADDED) * np.exp(-far)
    if inputs.odds is None:
        distances = distance_map_of(inputs, network)
        distances.foreground[...] += added
    else:
        distances = distance_map_of(replace(inputs, odds=inputs.odds + added))
    level = min(float(distances.foreground[at]) - 1, 0)
    reach = free & (far < max(_WIDEST, inputs.length) ** 2)
    pieces, _ = basins(distances.height, reach & (distances.foreground > level), SADDLE)
    mask = pieces == pieces[at]
    shows = level > -3 and far[mask].max() > 0.5**2
    return float(expit(distances.foreground[mask]).mean()) if shows else 0, mask


def _speck(brightness: Array, free: Array, far: Array, at: tuple[int, ...]) -> Array | None:
    """The mask of a spot that is too small for the network, drawn at half its contrast, or None.

    `far` is the squared distance from the click, in radii.
    """
    smooth, near = ndimage.gaussian_filter(brightness, (0, 0.7, 0.7)), free & (far < 4)
    floor = np.quantile(smooth[near], 0.3)
    noise = np.median(np.abs(brightness - smooth)[near])
    pieces = connected(near & (smooth > (smooth[at] + floor) / 2), connectivity=1)
    mask = pieces == pieces[at]
    small = 3 < np.count_nonzero(mask) < np.count_nonzero(far < 1) / 4
    return mask if pieces[at] and small and smooth[at] - floor > 4 * noise else None
