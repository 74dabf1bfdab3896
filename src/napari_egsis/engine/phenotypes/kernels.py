"""The loops over the pixels in and around one object."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel


@kernel
def chamfer(sides: Array, offsets: Array, lengths: Array, distances: Array) -> None:
    """Lower the flat `distances` to those from the nearest pixel on the outline's other side.

    `sides` is 1 inside, 0 outside, and -1 in a frame that keeps the `offsets` within the array.
    """
    for sign in (1, -1):
        for step in range(len(sides)):
            here = step if sign > 0 else len(sides) - 1 - step
            if sides[here] < 0:
                continue
            least = distances[here]
            for move in range(len(offsets)):
                there = here + sign * offsets[move]
                before = 0.0 if sides[there] == 1 - sides[here] else distances[there]
                least = min(least, before + lengths[move])
            distances[here] = least


@kernel
def zone_sums(values: Array, places: Array, zones: Array, lag: Array, sums: Array) -> None:
    """Add the (3, place) pixels of the (channel, z, y, x) values to (zone, channel, sum).

    The sums are the count, the first three powers, and the structure tensor at a (y, x) lag.
    """
    channels, _, height, width = values.shape
    for place in range(len(zones)):
        z, y, x = places[0, place], places[1, place], places[2, place]
        if not (0 <= y < height and 0 <= x < width):
            continue
        zone = zones[place]
        top, bottom = max(y - lag[0], 0), min(y + lag[0], height - 1)
        left, right = max(x - lag[1], 0), min(x + lag[1], width - 1)
        for c in range(channels):
            value = np.float64(values[c, z, y, x])
            down = np.float64(values[c, z, bottom, x]) - values[c, z, top, x]
            across = np.float64(values[c, z, y, right]) - values[c, z, y, left]
            sums[zone, c, 0] += 1
            sums[zone, c, 1] += value
            sums[zone, c, 2] += value * value
            sums[zone, c, 3] += value * value * value
            sums[zone, c, 4] += down * down
            sums[zone, c, 5] += across * across
            sums[zone, c, 6] += down * across


@kernel
def wavelet_bands(numbers: Array, places: Array, lags: Array, bands: Array) -> None:
    """Smooth the (channel, pixel) values in `bands[0]` further into each following band.

    This is the à trous transform within a mask, so that the outline is not taken for texture.
    `numbers` has the index of each of the mask's pixels, and -1 elsewhere. The last band is
    scratch space.
    """
    scratch = len(bands) - 1
    for lag in range(len(lags)):
        for axis in range(2):
            source, target = (lag, scratch) if axis == 0 else (scratch, lag + 1)
            dy, dx = lags[lag, 0] * (1 - axis), lags[lag, 1] * axis
            for own in range(places.shape[1]):
                z, y, x = places[0, own], places[1, own], places[2, own]
                before = numbers[z, y - dy, x - dx] if y >= dy and x >= dx else -1
                within = y + dy < numbers.shape[1] and x + dx < numbers.shape[2]
                after = numbers[z, y + dy, x + dx] if within else -1
                before, after = own if before < 0 else before, own if after < 0 else after
                for c in range(bands.shape[1]):
                    sides = bands[source, c, before] + bands[source, c, after]
                    bands[target, c, own] = bands[source, c, own] / 2 + sides / 4
