"""Find an object on the next slice, from its mask on the last one."""

from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.propagation.filters import smooth
from napari_egsis.engine.propagation.network import OF_LAST_SLICE, object_odds, uncertainty_of

_SURE = 0.08
"""The network is asked again with the last slice shifted while its uncertainty is above this."""
_MIN_SHIFT = 0.25
"""A shift of fewer object radii than this is not worth a try."""
_CLEAR_SLIP, _MAX_SLIP = 1.25, 2.0
"""A slice has slipped if it matches so many times better, within so many object radii."""


def next_odds(planes: Array, mask: Array, radius: float, velocity: Array) -> Array:
    """The object's log-odds from the network's input `planes`, with the last slice best aligned.

    The network follows small moves by itself. A larger one is guessed from the object's last
    `velocity`, from a slip of the whole slice, and from where the network's answer leans.
    """

    def better(odds: Array, shift: Array) -> Array:
        if uncertainty_of(odds) < _SURE or np.hypot(*shift) < _MIN_SHIFT * radius:
            return odds
        return min(odds, object_odds(_shifted(planes, shift)), key=uncertainty_of)

    odds = better(better(object_odds(planes), velocity), _slip(planes[0], planes[1], radius))
    weights = np.maximum(odds + 2, 0) * ndimage.maximum_filter(mask, 2 * int(radius) + 1)
    if not weights.any():
        return odds
    return better(odds, np.subtract(ndimage.center_of_mass(weights), ndimage.center_of_mass(mask)))


def touching_look_alikes(
    appearance: Array, taken: Array, mask: Array, radius: float
) -> Iterator[Array]:
    """The pieces beside a `mask` that are not `taken`, and have positive `appearance` log-odds."""
    free = (appearance > 0) & ~ndimage.maximum_filter(taken, 3)
    pieces, _ = ndimage.label(ndimage.binary_opening(free, iterations=max(int(radius / 4), 1)))
    for number in np.unique(pieces[ndimage.binary_dilation(mask, iterations=3)])[1:]:
        yield pieces == number


def _shifted(planes: Array, shift: Array) -> Array:
    """The planes with those of the last slice moved by a (y, x) shift."""
    rows, columns = (
        (np.arange(length) - round(by)).clip(0, length - 1)
        for length, by in zip(planes.shape[1:], shift, strict=True)
    )
    out = planes.copy()
    out[OF_LAST_SLICE] = planes[OF_LAST_SLICE][:, rows][..., columns]
    return out


def _slip(now: Array, then: Array, radius: float) -> Array:
    """The (y, x) shift from one plane to the next at which their details correlate best."""
    shape = np.array([fft.next_fast_len(3 * length // 2, real=True) for length in now.shape])
    first, second = (fft.rfft2(smooth(one, 1) - smooth(one, 6), shape) for one in (now, then))
    scores = fft.irfft2(first * second.conj(), shape)
    shift = (np.unravel_index(scores.argmax(), shape) + shape // 2) % shape - shape // 2
    clear = scores.max() > _CLEAR_SLIP * scores[0, 0] and np.hypot(*shift) < _MAX_SLIP * radius
    return np.asarray(shift * clear)
