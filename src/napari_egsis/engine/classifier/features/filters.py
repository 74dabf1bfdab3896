"""The pixel features. Nearly all compare a pixel with its surroundings.

Each is computed at the coarsest pyramid level that resolves it. The classifier weighs them there,
and only the sums are brought to full resolution. Stored classifiers depend on every number in this
file: a change needs a new version of their format.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.normalisation import Normalisation
from napari_egsis.engine.classifier.features.pyramid import LEVELS, Pyramid, block_means
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.intensity import arcsinh

COUNT = 33
ABSOLUTE = 3
"""This many features of a channel, the first, are plain brightness, which uneven light distorts."""
READOUTS = 3
"""Each channel in which the classes differ in brightness adds this many features at the end."""
_UNEVEN = 0.3
"""Uneven light adds at most this share of the brightest class's height. More is signal."""
_RIM = 2.5
"""An object is at most this many times as bright as its rim. Anything brighter is a neighbor."""
_CONTEXT = 96
"""The halo that the coarse features need, in pixels of the finest axis."""
_CONTEXT_SLICES = 12
_KNEE = 8
"""Features are linear in the contrast up to 1 / `_KNEE`, and logarithmic beyond."""
_FLAT = 0.15
"""This is added to the local contrast before dividing by it, so that noise is not amplified."""

Feature = tuple[int, Array]
"""A pyramid level, and a feature's values at that level."""


def all_features(
    image: ResampledImage, norms: Sequence[Normalisation], window: Window, colors: list[Array]
) -> Iterator[Feature]:
    """Yield each channel's features in a working window that is aligned to pyramid level 3.

    The smoothed channels that find objects are appended to `colors`. They are summed into three at
    most, since only their edges are used.
    """
    pyramid = image.pyramid
    halo = np.minimum(np.divide(_CONTEXT, pyramid.spacing), [_CONTEXT_SLICES, np.inf, np.inf])
    wide = window.grown(np.ceil(halo), image.shape, pyramid.blocks[-1])
    shrink = np.reciprocal(pyramid.blocks[2], dtype=float)
    inner = window.scaled(shrink).within(wide.scaled(shrink))
    readouts: list[Feature] = []
    for channel, norm in enumerate(norms):
        values = norm.apply(image.read(channel, wide))
        context = _context(pyramid.pooled(values, 0, 2), pyramid)
        floor = _floor(values, norm, pyramid)[inner] if norm.readout else None
        values = pyramid.smooth(values[window.within(wide)], 0, 1)
        if norm.finds and len(colors) < 3:
            colors.append(values)
        elif norm.finds:
            colors[channel % 3] = colors[channel % 3] + values
        yield from _features(values, {name: one[inner] for name, one in context.items()}, pyramid)
        if floor is not None:
            readouts += _readouts(values, floor, norm, pyramid)
    yield from readouts


def brightness(rows: Array) -> Array:
    """The normalised brightness of each sample, from one channel's (sample, feature) rows."""
    return np.sinh(rows[:, 0]) / _KNEE


def top_hat(rows: Array, *, dark: bool) -> Array:
    """Each sample's height above the local background, from one channel's feature rows."""
    return np.sinh(rows[:, 19 if dark else 20]) / _KNEE


def _floor(values: Array, norm: Normalisation, pyramid: Pyramid) -> Array:
    """The local background at level 2, in the fit's units, from the gaps between objects."""
    lowest = pyramid.envelope(pyramid.down(values, 0, 1) * norm.to_readout, 1, 2, np.minimum)
    lowest = pyramid.envelope(pyramid.down(lowest, 1, 2), 2, 6, np.minimum)
    if norm.confined:  # An opening follows haze, but would also follow a wide object.
        lowest = pyramid.envelope(lowest, 2, 6, np.maximum)
    return pyramid.smooth(lowest, 2, 2)


def _readouts(first: Array, floor: Array, norm: Normalisation, pyramid: Pyramid) -> list[Feature]:
    """Features for the height above the background in the fit's units, at three widths.

    The first is a local maximum, so that a bright object's blurred rim is not taken for a dim one.
    The others are closings, so that a dark nucleus takes the level of the cytoplasm around it.
    """
    darkest = min(end * norm.to_readout for end in (norm.low, norm.high))
    values = pyramid.down(first * norm.to_readout, 0, 1)
    even = floor.clip(darkest - _UNEVEN, darkest + _UNEVEN)
    level = values - pyramid.up(even, 2, 1, values.shape)
    if norm.confined:  # Glow is no higher than the objects above it. The rest is haze.
        own = values - pyramid.up(floor, 2, 1, values.shape)
        level = np.minimum(level, own + np.maximum(own, 0))
    peak = pyramid.envelope(level, 1, 1, np.maximum)
    found = [(1, _squashed(2 * np.minimum(peak, _RIM * np.maximum(level, 0))))]
    coarse = pyramid.down(peak, 1, 2)
    for radius in (2, 4):
        spread = pyramid.envelope(coarse, 2, radius, np.maximum)
        found.append((2, _squashed(2 * pyramid.envelope(spread, 2, radius, np.minimum))))
    return found


def _features(first: Array, context: dict[str, Array], pyramid: Pyramid) -> Iterator[Feature]:
    second, third = pyramid.pooled(first, 0, 1), context["mean 4"]

    def lifted(values: Array, level: int, to: int) -> Array:
        return pyramid.up(values, level, to, (first, second, third)[to].shape)

    yield 0, _squashed(first)
    yield 2, _squashed(third)
    yield 2, _squashed(context["mean 16"])

    gains = [1 / (context["deviation"] + _FLAT)]
    for level in (2, 1):
        gains.insert(0, lifted(gains[0], level, level - 1))
    yield 0, (first - lifted(second, 1, 0)) * gains[0]
    yield 1, (second - lifted(third, 2, 1)) * gains[1]
    for width in (4, 8, 16):
        yield 2, (context[f"mean {width}"] - context[f"mean {2 * width}"]) * gains[2]

    for width in (8, 20, 40):
        low, high = (lifted(context[f"{end} {width}"], 2, 1) for end in ("min", "max"))
        yield 1, (2 * second - low - high) / (np.abs(high - low) + _FLAT)
        yield 1, _squashed(second - low)
        yield 1, _squashed(high - second)
    for width in (20, 40):
        yield 1, _squashed(second - lifted(context[f"min floor {width}"], 2, 1))
        yield 1, _squashed(lifted(context[f"max floor {width}"], 2, 1) - second)

    for level, own in enumerate((first, second)):
        lines = np.empty((2, *own.shape), np.float32)
        sums = [  # A plane at a time needs little memory.
            pyramid.down(derivatives(plane, lines[:, z])[:, None], level, 3)[:, 0]
            for z, plane in enumerate(own)
        ]
        depth = pyramid.blocks[3][0] // pyramid.blocks[level][0], 1, 1
        slope, valleys, ridges, yy, xx, xy = (
            pyramid.smooth(one, 3) for one in block_means(np.stack(sums, axis=1), depth)
        )
        for pooled, line in ((slope, None), (valleys, lines[0]), (ridges, lines[1])):
            yield 2, np.log(lifted(pooled, 3, 2) * gains[2] + 0.015)
            if line is not None:
                yield level, np.multiply(line, gains[level], out=line)
        coherence = np.sqrt((yy - xx) ** 2 + 4 * xy**2) / (yy + xx + 1e-4)
        yield 2, lifted(coherence, 3, 2)


def _context(third: Array, pyramid: Pyramid) -> dict[str, Array]:
    """The local means, extremes and deviation around each pixel of level 2, by name."""
    levels = {2: third}
    for k in range(3, LEVELS):
        levels[k] = pyramid.pooled(levels[k - 1], k - 1, k)

    def lifted(values: Array, level: int) -> Array:
        return pyramid.up(values, level, 2, third.shape)

    found = {f"mean {2**k}": lifted(values, k) for k, values in levels.items()}
    squares = np.square(third - found["mean 32"])
    found["deviation"] = np.sqrt(lifted(pyramid.smooth(pyramid.down(squares, 2, 4), 4, 1.5), 4))
    for width, k, radius in ((8, 2, 2), (20, 2, 5), (40, 3, 5)):
        for end, pick, back in (("min", np.minimum, np.maximum), ("max", np.maximum, np.minimum)):
            extreme = pyramid.envelope(levels[k], k, radius, pick)
            found[f"{end} {width}"] = lifted(pyramid.smooth(extreme, k, 1), k)
            if radius > 2:  # An opening or a closing, which follows uneven light.
                floor = pyramid.envelope(extreme, k, radius, back)
                found[f"{end} floor {width}"] = lifted(pyramid.smooth(floor, k, 1), k)
    return found


def _squashed(contrast: Array) -> Array:
    return arcsinh(_KNEE * contrast)


def derivatives(plane: Array, lines: Array) -> Array:
    """The gradient's size, the valley and ridge strengths, and the structure tensor of a plane.

    The two strengths, which are the Hessian's eigenvalues, are also written to `lines`.
    """
    found = np.empty((6, *plane.shape), np.float32)
    _differentiate(np.pad(plane, 1, "edge"), found)
    lines[...] = found[1:3]
    return found


@kernel
def _differentiate(around: Array, found: Array) -> None:
    half, zero = np.float32(0.5), np.float32(0)
    for y in range(found.shape[1]):
        above, row, below = around[y], around[y + 1], around[y + 2]
        for x in range(found.shape[2]):
            down, across = (below[x + 1] - above[x + 1]) * half, (row[x + 2] - row[x]) * half
            found[0, y, x] = np.sqrt(down * down + across * across)
            found[3, y, x], found[4, y, x] = down * down, across * across
            found[5, y, x] = down * across
        for x in range(found.shape[2]):
            vertical, horizontal = above[x + 1] + below[x + 1], row[x] + row[x + 2]
            straight = vertical - horizontal
            slanted = (below[x + 2] - above[x + 2] - below[x] + above[x]) * half
            spread = np.sqrt(straight * straight + slanted * slanted) * half
            mean = (vertical + horizontal) * half - row[x + 1] - row[x + 1]
            found[1, y, x], found[2, y, x] = max(spread + mean, zero), max(spread - mean, zero)
