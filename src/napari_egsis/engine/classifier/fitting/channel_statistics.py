"""Learn from the strokes how bright the classes are in each channel, and what it is used for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.normalisation import ChannelStatistics
from napari_egsis.engine.classifier.features.statistics import ImageStatistics

_DIFFERENT = 1.2
"""Classes differ in brightness above this ratio, unless their own strokes vary as much."""
_CLEAR = 3
"""A class shows in a channel if it lies this many deviations from the background's strokes."""
_PARTIAL = 2.5
"""A channel finds no objects if its dimmest class shows this many times less than in the best."""
_WIDER = 1.5
"""A channel that lights up this many times the area of another shows more than the objects."""
_CONFINED = 0.7
"""A marker is confined to the objects if this share of its bright pixels lies on them."""
_WIDE = 7
"""A wide object holds a square with this side, in pixels of `PaintedPixels.surroundings`."""
_MIN_STEP = 0.5
"""A step below this share of the contrast does not show whether objects are bright or dark."""
_PARALLEL = 0.95
"""Two classes differ only in brightness if the cosine between their colors is above this."""


@dataclass(frozen=True)
class PaintedPixels:
    found: list[ImageStatistics]
    values: Array
    """The (sample, channel) stored values, which are NaN where the image has no data."""
    classes: Array
    strokes: Array
    surroundings: Array
    """Every fourth pixel around the painted objects, as (z, y, x, channel)."""


def fit_channels(
    painted: Sequence[PaintedPixels], chosen: Sequence[int] | None
) -> tuple[list[ChannelStatistics], Array]:
    """Each channel's statistics, and each class's group, which is 0 for the background.

    Objects are sought in the `chosen` channels or, without any, in those that show every class. The
    classes of one group look alike in those channels, apart from their brightness. If `chosen` is
    None, the image is a photograph, and every channel serves every class.
    """
    channels = [_fit_channel(painted, channel) for channel in range(len(painted[0].found))]
    classes = np.concatenate([one.classes for one in painted])
    if classes.max() == 1 or chosen is None:
        return channels, np.arange(classes.max() + 1)
    heights = np.concatenate([_heights(one.values, one.found, channels) for one in painted])
    around = [_heights(one.surroundings, one.found, channels) for one in painted]
    strokes = stroke_numbers(painted)
    numbers, firsts = np.unique(strokes, return_index=True)
    by_stroke = np.transpose([ndimage.median(own, strokes, numbers) for own in heights.T])
    by_class = [by_stroke[classes[firsts] == c] for c in range(1, classes.max() + 1)]
    levels = np.array([np.median(own, axis=0) for own in by_class])
    scales = np.maximum(np.abs(levels).max(axis=0), [stats.contrast or 1 for stats in channels])
    pairs = enumerate(channels)
    differ = np.array([_differ([own[:, k] for own in by_class], stats) for k, stats in pairs])
    finds = np.isin(range(len(channels)), chosen)
    if not chosen:
        areas = _flat(around, levels.min(axis=0) / 2).mean(axis=0)
        areas *= all(stats.dark_background for stats in channels)
        finds = _show_every_class(levels / scales, heights[classes == 0] / scales, differ, areas)
    confined = _confined(around, levels, finds)
    shares = np.abs(levels) / scales * finds
    needed = shares >= shares.max(axis=1, keepdims=True) / 2
    for k, stats in enumerate(channels):
        channels[k] = replace(stats, finds=bool(finds[k]))
        if differ[k] or not finds[k]:
            own = np.abs(levels[:, k])
            clear = own[needed[:, k] & (own > _CLEAR * stats.noise)]
            channels[k] = replace(
                channels[k],
                levels=(float(own.min()), _rounded(own.max(), stats)),
                faintest=_rounded(clear.min(initial=stats.contrast), stats),
                confined=bool(confined[k]),
            )
    if all(stats.finds and not stats.levels for stats in channels):
        return channels, np.arange(len(levels) + 1)
    return channels, _groups(levels / scales * finds)


def stroke_numbers(painted: Sequence[PaintedPixels]) -> Array:
    """The stroke of each sample, counted through all the images."""
    offsets = np.cumsum([0, *(one.strokes.max() + 1 for one in painted)])
    return np.concatenate([one.strokes + n for one, n in zip(painted, offsets, strict=False)])


def _rounded(level: float, stats: ChannelStatistics) -> float:
    """Round a level to half an octave, so that most new strokes can reuse the cached features."""
    unit = stats.contrast or 1.0
    return float(unit * 2 ** (np.round(2 * np.log2(max(level / unit, 1e-3))) / 2))


def _fit_channel(painted: Sequence[PaintedPixels], channel: int) -> ChannelStatistics:
    """One channel's statistics, in the units of the first image with objects."""
    parts = []
    for one in painted:
        found = one.found[channel]
        middle = np.mean(found.quantiles[1:3])
        parts.append(np.nan_to_num((one.values[:, channel] - middle) / (found.contrast or np.inf)))
    height = np.concatenate(parts).clip(-3, 3)
    classes = np.concatenate([one.classes for one in painted])
    shown = [one.found[channel] for one in painted if one.classes.any()]
    first, step = shown[0], height[classes > 0].mean() - height[classes == 0].mean()
    if classes.max() > 1 and abs(step) < _MIN_STEP:
        # A marker may lie beside the strokes, so the longer tail of its values shows its side.
        step = sum(np.dot(found.quantiles, (1, -1, -1, 1)) for found in shown)
    dark = bool(step >= 0)
    level = first.background(dark=dark)
    stats = ChannelStatistics(
        dark, first.contrast, first.clarity, first.variety, level, first.quiet
    )
    contrasts = [found.contrast / stats.gain(found) for found in shown]
    return replace(
        stats,
        contrast=(contrast := float(np.median(contrasts))),
        clarity=contrast / first.noise if first.noise else 0.0,
        variety=float(np.median([found.variety for found in shown])),
        textures=tuple(dict.fromkeys(found.texture for found in shown if found.texture))[:16],
        faintest=min(contrasts),
    )


def _heights(
    samples: Array, statistics: list[ImageStatistics], channels: list[ChannelStatistics]
) -> Array:
    """How far each of (..., channel) values lies from the background on the objects' side."""
    columns = []
    for values, found, stats in zip(samples.T, statistics, channels, strict=True):
        side = 1 if stats.dark_background else -1
        height = values - found.background(dark=stats.dark_background)
        columns.append(np.nan_to_num(side * height / stats.gain(found)))
    return np.transpose(columns)


def _show_every_class(levels: Array, background: Array, differ: Array, areas: Array) -> Array:
    """Which channels show every class, and so can find objects. A marker that some lack cannot.

    Nor can one that lights up a far larger area than another, as cytoplasm does beside DNA.
    """
    steps = np.abs(levels - np.median(background, axis=0)).min(axis=0)
    spread = 1.48 * np.median(np.abs(background - np.median(background, axis=0)), axis=0)
    clear = (steps > _CLEAR * spread) & (steps > 0.15)
    compact = areas <= _WIDER * areas.min(initial=1, where=clear)
    best = steps.max(initial=0, where=clear & compact)
    return compact & (steps >= best / np.where(differ, _DIFFERENT, _PARTIAL))


def _flat(around: list[Array], levels: Array) -> Array:
    """A (pixel, channel) mask of the surroundings that lie above each channel's level."""
    return np.concatenate([own.reshape(-1, len(levels)) > levels for own in around])


def _confined(around: list[Array], levels: Array, finds: Array) -> Array:
    """Which markers lie only on the objects. Wide objects would themselves pass for haze."""
    masks = [(own > levels.min(axis=0) / 2)[..., finds].any(axis=-1) for own in around]
    wide = sum(ndimage.minimum_filter(mask, (1, _WIDE, _WIDE)).sum() for mask in masks)
    on_objects, lit = np.concatenate(masks, axis=None), _flat(around, levels.max(axis=0) / 2)
    confined = lit[on_objects].sum(axis=0) > _CONFINED * lit.sum(axis=0)
    return np.asarray(confined & ~finds & (wide < on_objects.sum() / 50))


def _differ(by_class: list[Array], stats: ChannelStatistics) -> bool:
    """Whether the classes' strokes lie at different heights, on the features' own scale."""
    levels = np.array([np.median(own) for own in by_class])
    scale = np.abs(levels).max()
    if np.ptp(levels) <= max(scale * (1 - 1 / _DIFFERENT), stats.noise):
        return False
    squashed = [np.arcsinh(8 * own / scale) for own in by_class]
    spread = np.concatenate([own - np.median(own) for own in squashed])
    return bool(np.ptp(np.arcsinh(8 * levels / scale)) > 1.5 * np.abs(spread).mean())


def _groups(colors: Array) -> Array:
    """Group the classes whose (class, channel) colors differ only in brightness."""
    colors = colors / (np.linalg.norm(colors, axis=1, keepdims=True) + 1e-9)
    firsts = ((colors @ colors.T > _PARALLEL) | np.eye(len(colors), dtype=bool)).argmax(axis=0)
    return np.append(0, 1 + np.unique(firsts, return_inverse=True)[1])
