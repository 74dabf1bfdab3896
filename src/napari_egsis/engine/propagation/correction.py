"""Correct a propagated slice by the few marks that it has.

A mark is assumed to lie in the middle of an error, which then reaches about as far beyond it as the
mark is from the outline. That gives an expected outline, which the object's model refines.
"""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.image.masks import bounds, joined
from napari_egsis.engine.propagation.filters import smooth
from napari_egsis.engine.propagation.object_model import ObjectModel
from napari_egsis.engine.propagation.sections import signed_distance

_TOUCHING = np.ones((3, 3), bool)
_MARK_ODDS = 20.0
_MAX_ADDED = 0.7
"""A mark of the object is expected to add at most this many object radii around itself."""
_ROUNDS = 3
"""An object that was missed altogether grows from its mark in this many rounds."""
_RIDGE = 0.8
"""A mark at this share of a part's greatest depth is in its middle, and applies to all of it."""
_SPARED_ODDS = 1.0
"""A background mark spares what looks more like the object than it does, by these log-odds."""
_MAX_DEVIATIONS = 1.5
"""A color this many standard deviations from the colors under a mark belongs to something else."""
_COLOR_ACCURACY = 0.9
"""Color alone identifies a region if it gets this share of the region right."""


def corrected(
    model: ObjectModel, index: int, mask: Array, others: Array, inside: Array, outside: Array
) -> Array:
    """Correct an object's `mask` around the marks of its `inside` and `outside` that it violates.

    `others` masks the other objects on the slice.
    """
    wrong = (inside & ~mask) | (outside & mask)
    window = model.around(bounds(joined(mask | wrong, wrong)).scaled(1 / model.width))
    area = model.native(window).slices
    own, beside, plus, minus = (model.coarse(one[area]) for one in (mask, others, inside, outside))
    depth = signed_distance(own)
    added = _reach(plus & ~own, np.minimum(-depth, _MAX_ADDED * model.radius))
    removed = reached = _area_of_marks(minus & own, own)
    if reached.any():
        appearance_odds = model.appearance_odds(index, window)
        removed = reached & (appearance_odds < appearance_odds[minus & own].mean() + _SPARED_ODDS)
        slivers = own & ~ndimage.binary_opening(own & ~removed, iterations=2)
        removed |= slivers & ndimage.maximum_filter(removed, 7)
    expected = ((own | added) & ~removed) | plus
    kept = own & ~_reach(reached, np.full(own.shape, model.radius / 2))
    gone = minus | removed & ~ndimage.maximum_filter(expected, 5)
    known = _MARK_ODDS * (1.0 * (plus | kept) - gone)
    found = np.zeros_like(mask)
    for _ in range(_ROUNDS if (depth[plus] < -model.radius / 2).any() else int(expected.any())):
        odds = model.redrawn(index, window, expected, beside & ~expected, 1 * plus - minus) + known
        if not (section := model.section(index, window, odds)):
            break
        expected = odds > 0
        found = placed(section.mask, section.window, Window.whole(mask.shape))
    changed = ((found | inside) & ~outside)[area] != mask[area]
    out = mask.copy()
    for side in (mask[area], ~mask[area]):
        out[area] ^= joined(changed & side, wrong[area])
    return out


def new_object_seeds(marks: Array, labels: Array, background: int, colors: Array) -> Array:
    """Seeds for new objects: their `marks`, background on the border, and the existing objects.

    Where new marks lie on an existing object, they get the nearby part of it that has their color.
    """
    seeds = np.where(labels == background, 0, labels)
    pieces, lying = label(seeds), ~np.isin(marks, (0, background)) & (seeds > 0) & (marks != seeds)
    for number in np.unique(pieces[lying]):
        area = bounds(pieces == number).grown(1, labels.shape).slices
        host = pieces[area] == number
        on = lying[area] & host
        pixels = colors[(..., *area)]
        noise = np.linalg.norm(pixels[:, ndimage.binary_dilation(on, _TOUCHING)].std(axis=1))
        unlike = _color_distances(pixels, on) > _MAX_DEVIATIONS * noise + 1
        free = _area_of_marks(on, host) & ~ndimage.binary_opening(unlike, _TOUCHING)
        seeds[area][host & ~ndimage.binary_erosion(host & ~free, _TOUCHING)] = 0
        if len(own := np.unique(marks[area][on])) == 1:
            seeds[area][joined(signed_distance(free & host) > 2, on)] = own[0]
    seeds[_border(seeds.shape)] = background
    return np.where(marks > 0, marks, seeds)


def lasting_background(strokes: Array, then: Array, now: Array, new: Array) -> Array:
    """The background `strokes` of another slice that still hold on a slice with `new` marks.

    They do not hold near those marks, or where the color has changed to that under the marks.
    """
    change = np.linalg.norm([smooth(one, 1) for one in now.astype(np.float32) - then], axis=0)
    covered = 2 * _color_distances(now, new) < change
    return np.asarray(
        strokes & ~ndimage.maximum_filter(covered, 5) & ~ndimage.maximum_filter(new, 9)
    )


def _reach(marks: Array, radii: Array) -> Array:
    """The pixels that lie within the radius of their nearest mark."""
    if not marks.any():
        return marks
    distances, nearest = ndimage.distance_transform_edt(~marks, return_indices=True)
    return np.asarray(distances <= radii[*nearest])


def _area_of_marks(marks: Array, mask: Array) -> Array:
    """The area that marks on a `mask` apply to, with the whole of any part they are central in."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    deepest = depth[marks].max(initial=0)
    parts, count = ndimage.label(depth > _RIDGE * deepest, _TOUCHING)
    peaks = np.append(np.inf, ndimage.maximum(depth, parts, np.arange(1, count + 1)))
    ridges = np.isin(parts, parts[marks]) & (_RIDGE * peaks[parts] <= deepest)
    return _reach(marks | ridges, depth)


def overruled_background(marks: Array, labels: Array, background: int, colors: Array) -> Array:
    """The background around strokes that have failed to push an object back.

    Such a stroke has won only its own pixels, or lies on a distractor that the object still shares.
    """
    ground = labels == background
    found = ground & ~joined(ground, ground & (marks == 0) | _border(ground.shape))
    strokes, _ = ndimage.label(marks == background, _TOUCHING)
    for number in np.unique(strokes[ndimage.binary_dilation(~ground) & (strokes > 0) & ~found]):
        stroke = strokes == number
        beside = ndimage.maximum_filter(stroke, 9) & ~ground
        gaps = _color_distances(colors, beside)
        alike = gaps < np.median(gaps[ground]) / 2
        if min(alike[stroke].mean(), alike[beside].mean()) > _COLOR_ACCURACY:
            found |= joined(ground & alike | stroke, stroke)
    return np.asarray(found)


def _color_distances(colors: Array, sample: Array) -> Array:
    """How far each pixel's smoothed color is from that of the `sample`."""
    near = np.array([smooth(channel, 1) for channel in colors])
    middle = np.median(near[:, sample], axis=1)[:, None, None]
    return np.asarray(np.linalg.norm(near - middle, axis=0))


def _border(shape: tuple[int, ...]) -> Array:
    return np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=True)
