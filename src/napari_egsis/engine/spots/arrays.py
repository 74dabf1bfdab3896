"""Find spots in an array."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.intensity import channels_of
from napari_egsis.engine.image.layout import as_arraylike, layout_for
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.engine.spots.model import SpotModel
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings


def find_spots(
    image: Any,
    seeds: Any,
    *,
    sensitivity: float = 0.0,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Find all spots or foci that look like the dabbed ones.

    The dabs show the spots' channel, their size, and whether they are bright or dark. Fainter
    spots are found too, if they stand out from the noise and the texture around them.

    Parameters
    ----------
    image : array_like
        A 2D or 3D image, with at most one channel axis. It is never modified.
    seeds : array_like of int
        An array with the shape of the image, without the channel axis. 0 means unlabelled. Paint 2
        or more on about five spots. A dab may be larger than its spot, and needs only one plane.
        Paint 1 on anything that is not a spot, if you wish.
    sensitivity : float, optional
        From -1, for the clearest spots only, to 1, for faint ones too.
    settings : Settings, optional
        `channels` chooses the channels in which to look. The other settings have no effect.
    channel_axis : int, optional
        The channel axis, if it is not the last axis.
    spacing : sequence of float, optional
        The pixel size along each spatial axis.

    Returns
    -------
    spots : ndarray of uint32
        An array with the shape of the seeds. The background is 0, and the spots are numbered from
        1 without gaps.

    Raises
    ------
    InputError
        If the image, the seeds, the axes or the sensitivity cannot be used, or no dab is on a spot.
    TypeError
        If `settings` is not a `Settings`.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> y, x = np.mgrid[:64, :96]
    >>> image = np.random.default_rng(0).normal(100, 2, y.shape)
    >>> for middle in (16, 40, 70):
    ...     image += 20 * np.exp(-((y - 32) ** 2 + (x - middle) ** 2) / 4)
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[32, 16] = 2
    >>> egsis.find_spots(image, seeds)[32, [16, 28, 40, 70]].astype(bool).tolist()
    [True, False, True, True]
    """
    if not isinstance(settings, Settings | None):
        raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
    if not (isinstance(sensitivity, Real) and -1 <= sensitivity <= 1):
        raise InputError(f"sensitivity must be a number from -1 to 1, not {sensitivity!r}.")
    image = as_arraylike(image)
    layout = layout_for(image, seeds, None, channel_axis, spacing)
    marks = whole_numbers(np.asarray(seeds), "The seeds", "Paint 2 on about five spots.")
    marks = marks.reshape(layout.volume_shape)
    pixels = with_channels(channels_of(image, layout), 0, settings.channels if settings else "")
    model = SpotModel.fit([(pixels, marks)], layout.spacing)
    return model.detect(pixels, marks, layout.spacing, sensitivity)[0].reshape(layout.shape)
