"""Decide whether a brighter or dimmer image has another exposure, or other objects.

Classes that differ in brightness depend on that. Haze raises the background and its noise just as a
gain does, so the objects have to agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_egsis.engine.classifier.features.exposure import (
    AGREEING,
    LEEWAY,
    STEADY,
    Stain,
    apart,
)
from napari_egsis.engine.classifier.features.statistics import Statistics

_CALM = 6
"""Below this `variety`, objects may hide the background, and their texture passes for noise."""
_SHOT_NOISE = 0.3
"""A change of exposure time scales the noise by at least this power of its factor."""
Channel = tuple[Stain, Statistics]


def as_exposed(found: Sequence[Statistics], stains: Sequence[Stain]) -> list[Statistics]:
    """An image's statistics, with its gain and contrast corrected by comparison with the fit."""
    return list(map(_past_debris, stains, _with_gains(found, stains)))


def _past_debris(stain: Stain, found: Statistics) -> Statistics:
    if stain.has_lone_objects(found) and not stain.is_empty(found):
        return replace(found, contrast=stain.gain(found) * stain.least)
    return found


def _with_gains(found: Sequence[Statistics], stains: Sequence[Stain]) -> list[Statistics]:
    """Give the image's gain to each channel whose background or noise moved that way too."""
    channels = list(zip(stains, found, strict=True))
    stained = [(stain, own) for stain, own in channels if stain.dark_background]
    shown = [(stain, own) for stain, own in stained if stain.finds and not stain.is_empty(own)]
    if not (shown and any(stain.levels for stain in stains)):
        return list(found)
    gain = next(_likely_gains(stained, shown), 1.0)
    return [
        replace(own, gain=gain if _follows(stain, own, gain) else 1.0)
        if stain.dark_background
        else own
        for stain, own in channels
    ]


def _likely_gains(channels: list[Channel], shown: list[Channel]) -> Iterator[float]:
    """Yield plausible gains, the surest first. `shown` are the channels that show objects."""

    def excess(gain: float) -> float:
        return float(np.mean([stain.excess(own.contrast / gain) for stain, own in shown]))

    rescaled = float(np.median([stain.gain(own) for stain, own in shown]))
    if rescaled != 1 and excess(rescaled) < excess(1) + np.log2(STEADY):
        yield rescaled
    noises = [stain.noise_ratio(own) for stain, own in channels]
    calm = any(own.variety > min(_CALM, stain.variety / 2) for stain, own in shown)
    unexplained = not all(
        stain.explains(own.contrast, LEEWAY if stain.levels else STEADY) for stain, own in shown
    )
    for ratios in (
        [stain.ground_ratio(own) for stain, own in shown],
        [stain.noise_ratio(own) for stain, own in shown if calm],
        [own.contrast / stain.contrast for stain, own in shown if not stain.levels],
    ):
        gain = float(np.median([ratio for ratio in ratios if ratio] or 1))
        # Stored values that were multiplied have the same ratio of noise in every channel.
        multiplied = len(noises) > 1 and not any(apart(one / gain, AGREEING) for one in noises)
        if (
            apart(gain, STEADY)
            and (unexplained or multiplied)
            and excess(gain) <= min(excess(1), np.log2(STEADY))
            and all(_follows(stain, own, gain) for stain, own in shown)
        ):
            yield gain


def _follows(stain: Stain, found: Statistics, gain: float) -> bool:
    moved = np.log([stain.noise_ratio(found), stain.ground_ratio(found) or 1])
    return bool((moved * np.log(gain) > _SHOT_NOISE * np.log(gain) ** 2).any())
