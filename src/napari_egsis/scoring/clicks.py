"""The effort: how many clicks a simulated user needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.draw import disk
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.scoring.pairing import read_alone
from napari_egsis.scoring.rules import Mixed, Rules, Void

GOALS = (0.85, 0.90, 0.95)
MAX_CLICKS = 20
_RADIUS = 5


def count_clicks(
    segment: Callable[[Array], Array],
    truth: Any,
    *,
    goals: Sequence[float] = GOALS,
    mixed: Mixed = "ignore",
    truth_background: int | None = None,
    void: Void = None,
    spacing: Sequence[float] | None = None,
    background_click: bool = True,
) -> dict[float, int | None]:
    """Count the clicks that a simulated user needs to reach each IoU.

    The user starts with one click per class, and these count. Each further click is a disk of
    radius 5 at the innermost point of the largest error.

    Parameters
    ----------
    segment : callable
        Takes seeds of the truth's shape and returns labels, as `Segmenter.segment` does.
    truth : array_like of int
        A mask, or an image of class ids.
    goals : sequence of float
        The IoUs to reach.
    mixed : {"ignore", "foreground"}
        Whether 128 in a truth of 0, 128 and 255 is left out or counts as foreground.
    truth_background : int, optional
        The truth's background label. Unless it is 0, 0 is left out.
    void : int or "none", optional
        A label of the truth that is left out, such as 255; "none" says that there is none.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.
    background_click : bool
        Whether the background has a first click too. With ``Settings(prior="sam2")`` it needs none.

    Returns
    -------
    clicks : dict of float to int or None
        For each goal; None if 20 clicks are too few.

    Raises
    ------
    InputError
        If the truth has fewer than two classes, or leaves its background or void open.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> egsis.count_clicks(egsis.Segmenter(image).segment, image > 0, goals=[0.9])
    {0.9: 2}
    """
    read = read_alone(truth, Rules(mixed, truth_background, void))
    wanted = np.where(read.scored, read.truth.astype(np.int32) + 1, 0)
    classes = np.unique(wanted[wanted > 0])
    if len(classes) < 2:
        raise InputError("Clicks can be counted only on a truth with at least two classes.")
    steps = checked_spacing(spacing, wanted.ndim)
    clicks = [
        _innermost(wanted == c, steps) for c in classes if background_click or c != BACKGROUND
    ]
    needed: dict[float, int | None] = dict.fromkeys(goals)
    while len(clicks) <= MAX_CLICKS:
        result = segment(_paint(clicks, wanted))
        iou = replace(read, prediction=result - 1).overlaps()[:, 3].mean()
        needed = {goal: n or (len(clicks) if iou >= goal else None) for goal, n in needed.items()}
        errors = label(wanted * (result != wanted), connectivity=1)
        if all(needed.values()) or not errors.any():
            break
        clicks.append(_innermost(errors == np.bincount(errors.ravel())[1:].argmax() + 1, steps))
    return needed


def _innermost(mask: Array, spacing: tuple[float, ...]) -> tuple[int, ...]:
    (window,) = ndimage.find_objects(mask.astype(np.uint8))
    depth = ndimage.distance_transform_edt(np.pad(mask[window], 1), spacing)
    place = np.unravel_index(depth.argmax(), depth.shape)
    return tuple(int(i - 1 + part.start) for i, part in zip(place, window, strict=True))


def _paint(clicks: list[tuple[int, ...]], wanted: Array) -> Array:
    """Paint a disk per click, within its slice. No disk covers the centre of another."""
    seeds = np.zeros(wanted.shape, np.uint16)
    for click in clicks:
        seeds[click[:-2]][disk(click[-2:], _RADIUS + 0.01, shape=seeds.shape[-2:])] = wanted[click]
    for click in clicks:
        seeds[click] = wanted[click]
    return seeds
