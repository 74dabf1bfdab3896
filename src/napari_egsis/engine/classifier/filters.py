"""The features. Nearly all compare a pixel with its surroundings.

Each is computed at the coarsest level that holds it. The classifier weighs them there, and only
the sums are brought to full resolution. Stored classifiers depend on every number in this file:
a change needs a new version of their format.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_egsis.engine.classifier.exposure import Exposure
from napari_egsis.engine.classifier.pyramid import LEVELS, Pyramid
from napari_egsis.engine.classifier.scene import Scene
from napari_egsis.engine.classifier.windows import Window
from napari_egsis.engine.compiled import Array

COUNT = 33
ABSOLUTE = 3
"""So many, the first ones, are plain brightness, which uneven light falsifies."""
_CONTEXT = 96
"""The halo of the coarse features, in the finest steps."""
_CONTEXT_SLICES = 12
_KNEE = 8
"""Contrast counts in full up to the usual one over this, and by its logarithm beyond."""
_FLAT = 0.15
"""Added to the local contrast that features are divided by, so that noise is not blown up."""

Feature = tuple[int, Array]
"""A level, and values on it."""


def all_features(
    scene: Scene, exposures: Sequence[Exposure], window: Window, colors: list[Array]
) -> Iterator[Feature]:
    """Channel by channel, on a window of the working grid that starts on a pixel of level 3.

    `colors` gets the smoothed channels, summed into three at most: only their edges count.
    """
    pyramid = scene.pyramid
    halo = np.minimum(np.divide(_CONTEXT, pyramid.spacing), [_CONTEXT_SLICES, np.inf, np.inf])
    wide = window.grown(np.ceil(halo), scene.shape, pyramid.blocks[-1])
    shrink = np.reciprocal(pyramid.blocks[2], dtype=float)
    inner = window.scaled(shrink).within(wide.scaled(shrink))
    for channel, exposure in enumerate(exposures):
        values = exposure.apply(scene.read(channel, wide))
        context = _context(pyramid.pooled(values, 0, 2), pyramid)
        values = pyramid.smooth(values[window.within(wide)], 0, 1)
        if channel < 3:
            colors.append(values)
        else:
            colors[channel % 3] = colors[channel % 3] + values
        yield from _features(values, {name: one[inner] for name, one in context.items()}, pyramid)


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
        for line, value in _texture(own):
            pooled = lifted(pyramid.pooled(value, level, 3), 3, 2)
            yield 2, np.log(pooled * gains[2] + 0.015)
            if line:
                yield level, value * gains[level]
        yield 2, lifted(_coherence(own, level, pyramid), 3, 2)


def _context(third: Array, pyramid: Pyramid) -> dict[str, Array]:
    """What lies far around each pixel of level 2."""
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
    return np.arcsinh(_KNEE * contrast)


def _slopes(values: Array) -> tuple[Array, Array, Array]:
    """With a border, and twice the slopes along y and x. The first keeps the border along x."""
    around = np.pad(values, ((0, 0), (1, 1), (1, 1)), "edge")
    return around, around[:, 2:] - around[:, :-2], around[:, 1:-1, 2:] - around[:, 1:-1, :-2]


def _texture(values: Array) -> Iterator[tuple[bool, Array]]:
    """In the plane: the slope, and then, as lines, the Hessian's largest and least eigenvalue."""
    around, down, across = _slopes(values)
    yield False, np.sqrt(down[..., 1:-1] ** 2 + across**2) / 2
    vertical = around[:, :-2, 1:-1] + around[:, 2:, 1:-1]
    horizontal = around[:, 1:-1, :-2] + around[:, 1:-1, 2:]
    spread = np.sqrt((vertical - horizontal) ** 2 + (down[..., 2:] - down[..., :-2]) ** 2 / 4) / 2
    mean = (vertical + horizontal) / 2 - 2 * values
    del around, down, across, vertical, horizontal
    yield True, np.maximum(spread + mean, 0)
    yield True, np.maximum(spread - mean, 0)


def _coherence(values: Array, level: int, pyramid: Pyramid) -> Array:
    """From 0 to 1: how far the edges around a pixel of level 3 run one way."""
    _, down, across = _slopes(values)
    pairs = ((down[..., 1:-1],) * 2, (across, across), (down[..., 1:-1], across))
    yy, xx, xy = (pyramid.pooled(one * other, level, 3) for one, other in pairs)
    return np.sqrt((yy - xx) ** 2 + 4 * xy**2) / (yy + xx + 4e-4)
