"""Name an image that is far from those of the fit, since its result cannot be trusted."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from napari_egsis.engine.classifier.features.exposure import Stain
from napari_egsis.engine.classifier.features.statistics import Statistics
from napari_egsis.engine.classifier.model import Model

_UNLIKE = 0.4
"""Textures that are so far apart are of two kinds. The fit's polarity is added, since sparse and
crowded wells of distinct objects differ by more."""
_OPPOSITE, _LEAST_POLARITY = -0.6, 0.17
"""An inverted image's polarities have at most this cosine with the fit's, if of this norm."""
_LEEWAY = 2
"""Staining varies by up to this factor between the wells of a plate."""
_DISTINCT = 4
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
    if not any(_alike(stain, own) for stain, own in filled):
        return "It does not look like the painted images, and may be of another kind."
    if model.class_filters and all(_excess(stain, own) for stain, own in filled):
        return (
            "Its exposure differs much from that of the painted images, so classes that differ in "
            "brightness may be miscounted."
        )
    return ""


def _distance(stain: Stain, found: Statistics) -> float:
    """From the nearest painted image's texture, in units of what counts as another kind."""
    if not (texture := found.texture):
        return 0.0
    return min(
        (one.distance(texture) / (_UNLIKE + abs(one.polarity)) for one in stain.textures),
        default=0.0,
    )


def _shows_objects(stain: Stain, found: Statistics) -> bool:
    """Whether it has a texture like the fit's, and well above its noise."""
    return found.contrast > _DISTINCT * found.quiet and _distance(stain, found) < 0.5


def _alike(stain: Stain, found: Statistics) -> bool:
    return _distance(stain, found) < 1


def _inverted(stain: Stain, found: Statistics) -> bool:
    if not (found.texture and stain.textures):
        return False
    ours, theirs = np.array([one.polarities for one in stain.textures]), found.texture.polarities
    lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs)
    plain = np.minimum(lengths[0], 2 * lengths[1]) > _LEAST_POLARITY
    return bool((plain & (ours @ theirs < _OPPOSITE * lengths[0] * lengths[1])).all())


def _excess(stain: Stain, found: Statistics) -> float:
    """By how many octaves the contrast lies outside what the painted classes could give."""
    contrast, (low, high) = found.contrast / stain.gain(found), stain.span
    return abs(_octaves(contrast, np.clip(contrast, low / _LEEWAY, high * _LEEWAY)))


def _octaves(value: float, other: float) -> float:
    return float(np.log2((value + 1e-30) / (other + 1e-30)))


def _misfit(stain: Stain, found: Statistics) -> float:
    """The texture of a channel that shows only some classes says little."""
    steady = found.clarity > 2 and not (stain.levels and stain.finds)
    return min(_excess(stain, found), 3) + _distance(stain, found) * steady


def _swapped(stains: Sequence[Stain], found: Sequence[Statistics]) -> tuple[int, int] | None:
    """Two channels that would fit the painted images far better in each other's place."""
    misfits = np.array([[_misfit(stain, own) for own in found] for stain in stains])
    for one, other in combinations(range(len(stains)), 2):
        kept = misfits[one, one] + misfits[other, other]
        if kept > 1 and misfits[one, other] + misfits[other, one] < kept / 2:
            return one, other
        # In transmitted light all channels show one texture, and only the color tells.
        if not (stains[one].dark_background or stains[other].dark_background):
            ours = _octaves(stains[one].contrast, stains[other].contrast)
            theirs = _octaves(found[one].contrast, found[other].contrast)
            if abs(ours) > 0.3 and abs(ours + theirs) < abs(ours - theirs) / 4:
                return one, other
    return None
