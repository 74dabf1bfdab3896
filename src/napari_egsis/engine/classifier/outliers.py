"""Warn of an image that is far from those of the fit, since its result cannot be trusted."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from napari_egsis.engine.classifier.features.normalisation import (
    LEEWAY,
    ChannelStatistics,
    apart,
    octaves,
)
from napari_egsis.engine.classifier.features.statistics import ImageStatistics
from napari_egsis.engine.classifier.model import Model

_UNLIKE = 0.4
"""Textures this far apart, plus their polarity to allow for crowding, are of different kinds."""
_OPPOSITE, _LEAST_POLARITY = -0.6, 0.17
"""An image is inverted if its polarities have at most this cosine with the fit's, and this norm."""
_RAISED = 1.7
"""A background that differs by this factor may come from another exposure."""
_BLURRED, _CLEAR = 0.5, 10
"""This much more `Texture.blur` can dim a cell into another class. It shows above this clarity."""
_DISTINCT = 2
"""Noise alone has a contrast of less than this many deviations."""
OLD_CLASSIFIER = (
    "This classifier is from a release that brought each image to one brightness, so classes that "
    "differ in brightness are miscounted. Fit it again."
)


def warning_for(model: Model, measured: Sequence[ImageStatistics]) -> str:
    """Why the result may be wrong, or an empty text."""
    channels = model.channel_stats
    if channels[0].background is None:
        return OLD_CLASSIFIER * (len(model.ids) > 2)
    if pair := _swapped(channels, measured):
        first, second = (model.domain.channel_name(channel) for channel in pair)
        return f"Its channels {first} and {second} seem to be swapped."
    finding = [(stats, own) for stats, own in zip(channels, measured, strict=True) if stats.finds]
    if not (filled := [(stats, own) for stats, own in finding if not stats.is_empty(own)]):
        if all(stats.has_other_noise(own) for stats, own in finding):
            return "It was taken for empty, but its noise is unlike that of the painted images."
        faint = any(_shows_objects(stats, own) for stats, own in finding)
        return "It was taken for empty, since it is far fainter than the painted images." * faint
    if all(_inverted(stats, own) for stats, own in filled):
        return "It seems to be inverted: its objects stand out to the other side than in the fit."
    for channel, (stats, own) in enumerate(zip(channels, measured, strict=True)):
        # A marker in nearly all cells leaves dark holes too, but keeps its background.
        moved = abs(own.background(dark=stats.dark_background) - (stats.background or 0))
        if not stats.finds and _inverted(stats, own) and moved > stats.gain(own) * stats.span[1]:
            return f"Its channel {model.domain.channel_name(channel)} seems to be inverted."
    # An image may hold only one of several painted sizes, which changes its texture.
    if all(_distance(stats, own) > 1 + len(model.morphology.larger) / 2 for stats, own in filled):
        return "It does not look like the painted images, and may be of another kind."
    if model.class_filters and all(_is_ambiguous(stats, own) for stats, own in filled):
        return (
            "Its exposure differs much from that of the painted images, so classes that differ in "
            "brightness may be miscounted."
        )
    if model.class_filters and all(_is_blurred(stats, own) for stats, own in filled):
        return "It is out of focus, so classes that differ in brightness may be miscounted."
    return ""


def _distance(stats: ChannelStatistics, measured: ImageStatistics) -> float:
    """The distance to the nearest painted image's texture. Above 1, it is of another kind."""
    if not (texture := measured.texture):
        return 0.0
    polarity = max(abs(one.polarity) for one in (texture, *stats.textures))
    return min((one.distance(texture) for one in stats.textures), default=0) / (_UNLIKE + polarity)


def _shows_objects(stats: ChannelStatistics, measured: ImageStatistics) -> bool:
    """Whether an image has a texture like the fit's, well above its noise."""
    return measured.contrast > _DISTINCT * measured.quiet and _distance(stats, measured) < 0.5


def _inverted(stats: ChannelStatistics, measured: ImageStatistics) -> bool:
    if not (measured.texture and stats.textures):
        return False
    ours, theirs = np.array([one.polarities for one in stats.textures]), measured.texture.polarities
    lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs)
    plain = np.minimum(lengths[0], 2 * lengths[1]) > _LEAST_POLARITY
    return bool((plain & (ours @ theirs < _OPPOSITE * lengths[0] * lengths[1])).all())


def _is_ambiguous(stats: ChannelStatistics, measured: ImageStatistics) -> bool:
    """Whether the painted classes cannot explain an image's contrast, or another exposure could."""
    gain = stats.gain(measured)
    shift = (stats.background_ratio(measured) or gain) / gain
    rescaled = apart(shift, _RAISED) and stats.explains(measured.contrast / gain / shift, _RAISED)
    return rescaled or _excess(stats, measured) > 0


def _is_blurred(stats: ChannelStatistics, measured: ImageStatistics) -> bool:
    if not (measured.texture and stats.textures and measured.clarity > _CLEAR):
        return False
    return measured.texture.blur > max(one.blur for one in stats.textures) + _BLURRED


def _excess(stats: ChannelStatistics, measured: ImageStatistics) -> float:
    """By how many octaves the contrast lies outside what the painted classes could give."""
    if stats.has_lone_objects(measured):
        return 0.0
    return max(stats.excess(measured.contrast / stats.gain(measured)) - float(np.log2(LEEWAY)), 0)


def _misfit(stats: ChannelStatistics, measured: ImageStatistics) -> float:
    """How badly an image's channel fits a learned one. The texture of a marker is ignored."""
    steady = measured.clarity > 2 and not (stats.finds and _is_marker(stats))
    return min(_excess(stats, measured), 3) + _distance(stats, measured) * steady


def _is_marker(stats: ChannelStatistics) -> bool:
    """Whether some class is almost absent from this channel."""
    return bool(stats.levels and stats.levels[0] < stats.levels[1] / 4)


def _swapped(
    channels: Sequence[ChannelStatistics], measured: Sequence[ImageStatistics]
) -> tuple[int, int] | None:
    """Two channels that would fit the painted images far better in each other's place."""
    misfits = np.array([[_misfit(stats, own) for own in measured] for stats in channels])
    for one, other in permutations(range(len(channels)), 2):
        first, second = channels[one], channels[other]
        kept = misfits[one, one] + misfits[other, other]
        fit_better = kept > 1 and misfits[one, other] + misfits[other, one] < kept / 2
        # A marker is in some of the objects, so it cannot show many more than their own channel.
        shows_more = (
            first.finds
            and _is_marker(second)
            and not second.finds
            and measured[other].cover > 1.5 * measured[one].cover
            and misfits[one, other] < min(misfits[one, one], 0.5)
        )
        # In transmitted light all channels show one texture, so only their contrasts tell.
        transmitted = not any(stats.dark_background or stats.levels for stats in (first, second))
        ours = octaves(first.contrast, second.contrast)
        theirs = octaves(measured[one].contrast, measured[other].contrast)
        opposite = abs(ours) > 0.3 and abs(ours + theirs) < abs(ours - theirs) / 4
        if fit_better or shows_more or (transmitted and opposite):
            return min(one, other), max(one, other)
    return None
