"""Warn of an image that is far from those of the fit, since its result cannot be trusted."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from napari_egsis.engine.classifier.features.exposure import LEEWAY, Stain
from napari_egsis.engine.classifier.features.statistics import Statistics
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


def warning_for(model: Model, found: Sequence[Statistics]) -> str:
    """Why the result may be wrong, or an empty text."""
    stains = model.stains
    if stains[0].background is None:
        return OLD_CLASSIFIER * (len(model.ids) > 2)
    if pair := _swapped(stains, found):
        first, second = (model.domain.channel_name(channel) for channel in pair)
        return f"Its channels {first} and {second} seem to be swapped."
    finding = [(stain, own) for stain, own in zip(stains, found, strict=True) if stain.finds]
    if not (filled := [(stain, own) for stain, own in finding if not stain.is_empty(own)]):
        if all(stain.has_other_noise(own) for stain, own in finding):
            return "It was taken for empty, but its noise is unlike that of the painted images."
        faint = any(_shows_objects(stain, own) for stain, own in finding)
        return "It was taken for empty, since it is far fainter than the painted images." * faint
    if all(_inverted(stain, own) for stain, own in filled):
        return "It seems to be inverted: its objects stand out to the other side than in the fit."
    for channel, (stain, own) in enumerate(zip(stains, found, strict=True)):
        # A marker in nearly all cells leaves dark holes too, but keeps its background.
        moved = abs(own.background(dark=stain.dark_background) - (stain.background or 0))
        if not stain.finds and _inverted(stain, own) and moved > stain.gain(own) * stain.span[1]:
            return f"Its channel {model.domain.channel_name(channel)} seems to be inverted."
    # An image may hold only one of several painted sizes, which changes its texture.
    if all(_distance(stain, own) > 1 + len(model.morphology.larger) / 2 for stain, own in filled):
        return "It does not look like the painted images, and may be of another kind."
    if model.class_filters and all(_is_ambiguous(stain, own) for stain, own in filled):
        return (
            "Its exposure differs much from that of the painted images, so classes that differ in "
            "brightness may be miscounted."
        )
    if model.class_filters and all(_is_blurred(stain, own) for stain, own in filled):
        return "It is out of focus, so classes that differ in brightness may be miscounted."
    return ""


def _distance(stain: Stain, found: Statistics) -> float:
    """The distance to the nearest painted image's texture. Above 1, it is of another kind."""
    if not (texture := found.texture):
        return 0.0
    polarity = max(abs(one.polarity) for one in (texture, *stain.textures))
    return min((one.distance(texture) for one in stain.textures), default=0) / (_UNLIKE + polarity)


def _shows_objects(stain: Stain, found: Statistics) -> bool:
    """Whether an image has a texture like the fit's, well above its noise."""
    return found.contrast > _DISTINCT * found.quiet and _distance(stain, found) < 0.5


def _inverted(stain: Stain, found: Statistics) -> bool:
    if not (found.texture and stain.textures):
        return False
    ours, theirs = np.array([one.polarities for one in stain.textures]), found.texture.polarities
    lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs)
    plain = np.minimum(lengths[0], 2 * lengths[1]) > _LEAST_POLARITY
    return bool((plain & (ours @ theirs < _OPPOSITE * lengths[0] * lengths[1])).all())


def _is_ambiguous(stain: Stain, found: Statistics) -> bool:
    """Whether the painted classes cannot explain an image's contrast, or another exposure could."""
    gain = stain.gain(found)
    ground = (stain.ground_ratio(found) or gain) / gain
    rescaled = not 1 / _RAISED < ground < _RAISED
    return _excess(stain, found) > 0 or (
        rescaled and stain.explains(found.contrast / gain / ground, _RAISED)
    )


def _is_blurred(stain: Stain, found: Statistics) -> bool:
    if not (found.texture and stain.textures and found.clarity > _CLEAR):
        return False
    return found.texture.blur > max(one.blur for one in stain.textures) + _BLURRED


def _excess(stain: Stain, found: Statistics) -> float:
    """By how many octaves the contrast lies outside what the painted classes could give."""
    if stain.has_lone_objects(found):
        return 0.0
    return max(stain.excess(found.contrast / stain.gain(found)) - float(np.log2(LEEWAY)), 0)


def _octaves(value: float, other: float) -> float:
    return float(np.log2((value + 1e-30) / (other + 1e-30)))


def _misfit(stain: Stain, found: Statistics) -> float:
    """How badly an image's channel fits a learned one. The texture of a marker is ignored."""
    steady = found.clarity > 2 and not (stain.finds and _is_marker(stain))
    return min(_excess(stain, found), 3) + _distance(stain, found) * steady


def _is_marker(stain: Stain) -> bool:
    """Whether some class is almost absent from this channel."""
    return bool(stain.levels and stain.levels[0] < stain.levels[1] / 4)


def _swapped(stains: Sequence[Stain], found: Sequence[Statistics]) -> tuple[int, int] | None:
    """Two channels that would fit the painted images far better in each other's place."""
    misfits = np.array([[_misfit(stain, own) for own in found] for stain in stains])
    for one, other in permutations(range(len(stains)), 2):
        (first, second), kept = (
            (stains[one], stains[other]),
            misfits[one, one] + misfits[other, other],
        )
        fit_better = kept > 1 and misfits[one, other] + misfits[other, one] < kept / 2
        # A marker is in some of the objects, so it cannot show many more than their own channel.
        shows_more = (
            first.finds
            and _is_marker(second)
            and not second.finds
            and found[other].cover > 1.5 * found[one].cover
            and misfits[one, other] < min(misfits[one, one], 0.5)
        )
        if fit_better or shows_more or _trade_colors(first, second, found[one], found[other]):
            return min(one, other), max(one, other)
    return None


def _trade_colors(first: Stain, second: Stain, one: Statistics, other: Statistics) -> bool:
    """Whether two channels of transmitted light have swapped contrasts. They share one texture."""
    if any(stain.dark_background or stain.levels for stain in (first, second)):
        return False
    ours, theirs = _octaves(first.contrast, second.contrast), _octaves(one.contrast, other.contrast)
    return abs(ours) > 0.3 and abs(ours + theirs) < abs(ours - theirs) / 4
