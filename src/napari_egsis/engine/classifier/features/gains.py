"""Decide whether a brighter or dimmer image has another exposure, or other objects.

Classes that differ in brightness depend on that. Haze raises the background and its noise just as a
gain does, so the objects have to agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_egsis.engine.classifier.features.normalisation import (
    AGREEING,
    LEEWAY,
    STEADY,
    ChannelStatistics,
    apart,
)
from napari_egsis.engine.classifier.features.statistics import ImageStatistics

_CALM = 6
"""Below this `variety`, objects may hide the background, and their texture passes for noise."""
_SHOT_NOISE = 0.3
"""A change of exposure time scales the noise by at least this power of its factor."""
_Pair = tuple[ChannelStatistics, ImageStatistics]


def with_estimated_gain(
    measured: Sequence[ImageStatistics], channels: Sequence[ChannelStatistics]
) -> Iterator[ImageStatistics]:
    """An image's statistics, with its gain and contrast corrected by comparison with the fit."""
    pairs = list(zip(channels, measured, strict=True))
    fluorescent = [(stats, own) for stats, own in pairs if stats.dark_background]
    shown = [(stats, own) for stats, own in fluorescent if stats.finds and not stats.is_empty(own)]
    needed = shown and any(stats.levels for stats in channels)
    gain = next(_likely_gains(fluorescent, shown), 1.0) if needed else None
    for stats, own in pairs:
        if gain is not None and stats.dark_background:
            own = replace(own, gain=gain if _follows(stats, own, gain) else 1.0)
        if stats.has_lone_objects(own) and not stats.is_empty(own):
            own = replace(own, contrast=stats.gain(own) * stats.least)
        yield own


def _likely_gains(pairs: list[_Pair], shown: list[_Pair]) -> Iterator[float]:
    """Yield plausible gains, the surest first. `shown` are the pairs that show objects."""

    def excess(gain: float) -> float:
        return float(np.mean([stats.excess(own.contrast / gain) for stats, own in shown]))

    rescaled = float(np.median([stats.gain(own) for stats, own in shown]))
    if rescaled != 1 and excess(rescaled) < excess(1) + np.log2(STEADY):
        yield rescaled
    noises = [stats.noise_ratio(own) for stats, own in pairs]
    calm = any(own.variety > min(_CALM, stats.variety / 2) for stats, own in shown)
    unexplained = not all(
        stats.explains(own.contrast, LEEWAY if stats.levels else STEADY) for stats, own in shown
    )
    for ratios in (
        [stats.background_ratio(own) for stats, own in shown],
        [stats.noise_ratio(own) for stats, own in shown if calm],
        [own.contrast / stats.contrast for stats, own in shown if not stats.levels],
    ):
        gain = float(np.median([ratio for ratio in ratios if ratio] or 1))
        # Stored values that were multiplied have the same ratio of noise in every channel.
        multiplied = len(noises) > 1 and not any(apart(one / gain, AGREEING) for one in noises)
        if (
            apart(gain, STEADY)
            and (unexplained or multiplied)
            and excess(gain) <= min(excess(1), np.log2(STEADY))
            and all(_follows(stats, own, gain) for stats, own in shown)
        ):
            yield gain


def _follows(stats: ChannelStatistics, measured: ImageStatistics, gain: float) -> bool:
    """Whether a channel's background or noise moved as this gain would move it."""
    moved = np.log([stats.noise_ratio(measured), stats.background_ratio(measured) or 1])
    return bool((moved * np.log(gain) > _SHOT_NOISE * np.log(gain) ** 2).any())
