"""Correct a followed slice by the few marks that it has.

A mark is taken to lie in the middle of an error, which then reaches about as far beyond it as the
mark is from the outline. That gives an expected outline, and the object's template does the rest.
"""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.propagation.filters import smooth
from napari_egsis.engine.propagation.sections import bounds, depths
from napari_egsis.engine.propagation.template import Template

_TOUCHING = np.ones((3, 3), bool)
_KNOWN = 20.0
"""The log-odds of a mark."""
_MISSED = 0.7
"""In radii: the most that a mark of the object is expected to add around itself."""
_ROUNDS = 3
"""An object that was missed altogether grows from its mark in so many cuts."""
_RIDGE = 0.8
"""A mark at this share of a part's greatest depth is in its middle, and speaks for all of it."""
_LIKER = 1.0
"""What looks more like the object than a mark against it, by these log-odds, is spared."""
_DENIED = 3.0
"""The log-odds against the rest of what that mark reaches."""
_UNLIKE = 1.5
"""In deviations of the colors under a mark: what differs more is another thing."""
_PLAIN = 0.9
"""Color alone tells a thing if it gets this share of it right."""


def revised(template: Template, index: int, mask: Array, inside: Array, outside: Array) -> Array:
    """The `mask` of a slice, changed where that joins a mark of its `inside` or `outside`."""
    wrong = (inside & ~mask) | (outside & mask)
    window = template.around(bounds(joined(mask | wrong, wrong)).scaled(1 / template.width))
    area = template.native(window).slices
    own, plus, minus = (template.coarse(one[area]) for one in (mask, inside, outside))
    depth = depths(own)
    added = _reach(plus & ~own, np.minimum(-depth, _MISSED * template.radius))
    removed = reached = _spoken_for(minus & own, own)
    if reached.any():
        likeness = template.likeness(index, window)
        removed = reached & (likeness < likeness[minus & own].mean() + _LIKER)
    expected = depths(((own | added) & ~removed) | plus)
    kept = own & ~_reach(reached, np.full(own.shape, template.radius / 2))
    known = _KNOWN * (1.0 * (plus | kept) - minus) - _DENIED * removed
    found = np.zeros_like(mask)
    for _ in range(_ROUNDS if (depth[plus] < -template.radius / 2).any() else 1):
        if not (match := template.match(index, window, expected, template.examples, known)):
            break
        section, expected = template.section(index, window, match), match.depth
        found = placed(section.mask, section.window, Window.whole(mask.shape))
    changed = ((found | inside) & ~outside)[area] != mask[area]
    out = mask.copy()
    for side in (mask[area], ~mask[area]):
        out[area] ^= joined(changed & side, wrong[area])
    return out


def with_surroundings(marks: Array, labels: Array, background: int, colors: Array) -> Array:
    """Seeds for new objects: their `marks`, the frame, and the objects that are there.

    Of an object that they lie on, they get what they reach and what looks like them.
    """
    seeds = np.where(labels == background, 0, labels)
    pieces, lying = label(seeds), ~np.isin(marks, (0, background)) & (seeds > 0) & (marks != seeds)
    for number in np.unique(pieces[lying]):
        area = bounds(pieces == number).grown(1, labels.shape).slices
        host = pieces[area] == number
        on = lying[area] & host
        pixels = colors[(..., *area)]
        noise = np.linalg.norm(pixels[:, ndimage.binary_dilation(on, _TOUCHING)].std(axis=1))
        unlike = _gaps(pixels, on) > _UNLIKE * noise + 1
        free = _spoken_for(on, host) & ~ndimage.binary_opening(unlike, _TOUCHING)
        seeds[area][host & ~ndimage.binary_erosion(host & ~free, _TOUCHING)] = 0
        if len(own := np.unique(marks[area][on])) == 1:
            seeds[area][joined(depths(free & host) > 2, on)] = own[0]
    seeds[_frame(seeds.shape)] = background
    return np.where(marks > 0, marks, seeds)


def joined(mask: Array, seeds: Array) -> Array:
    """The pieces of the `mask` that have one of the `seeds`."""
    pieces, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    return np.asarray(mask & np.isin(pieces, pieces[seeds]))


def _reach(marks: Array, radii: Array) -> Array:
    """What lies within the radius of the nearest mark."""
    if not marks.any():
        return marks
    distances, nearest = ndimage.distance_transform_edt(~marks, return_indices=True)
    return np.asarray(distances <= radii[*nearest])


def _spoken_for(marks: Array, mask: Array) -> Array:
    """What marks on a `mask` reach, with the parts of it in whose middle they lie."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    deepest = depth[marks].max(initial=0)
    parts, count = ndimage.label(depth > _RIDGE * deepest, _TOUCHING)
    peaks = np.append(np.inf, ndimage.maximum(depth, parts, np.arange(1, count + 1)))
    ridges = np.isin(parts, parts[marks]) & (_RIDGE * peaks[parts] <= deepest)
    return _reach(marks | ridges, depth)


def overruled(marks: Array, labels: Array, background: int, colors: Array) -> Array:
    """The background around strokes that have not pushed an object back from them.

    Such a stroke has won only its own pixels, or lies on a look-alike that the object still shares.
    """
    ground = labels == background
    found = ground & ~joined(ground, ground & (marks == 0) | _frame(ground.shape))
    strokes, _ = ndimage.label(marks == background, _TOUCHING)
    for number in np.unique(strokes[ndimage.binary_dilation(~ground) & (strokes > 0) & ~found]):
        stroke = strokes == number
        beside = ndimage.maximum_filter(stroke, 9) & ~ground
        gaps = _gaps(colors, beside)
        alike = gaps < np.median(gaps[ground]) / 2
        if min(alike[stroke].mean(), alike[beside].mean()) > _PLAIN:
            found |= joined(ground & alike | stroke, stroke)
    return np.asarray(found)


def _gaps(colors: Array, sample: Array) -> Array:
    """How far each pixel's smoothed color is from that of the `sample`."""
    near = np.array([smooth(channel, 1) for channel in colors])
    middle = np.median(near[:, sample], axis=1)[:, None, None]
    return np.asarray(np.linalg.norm(near - middle, axis=0))


def _frame(shape: tuple[int, ...]) -> Array:
    return np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=True)
