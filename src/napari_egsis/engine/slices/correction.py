"""Correct a followed slice by the few marks that it has.

A mark is taken to lie in the middle of an error, which then reaches about as far beyond it as the
mark is from the outline. That gives an expected outline, and the object's template does the rest.
"""

import numpy as np
from scipy import ndimage

from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.slices.sections import bounds, depths, placed
from napari_egsis.engine.slices.template import Template

_TOUCHING = np.ones((3, 3), bool)
_KNOWN = 20.0
"""The log-odds of a mark."""
_ROUNDS = 3
"""An object that was missed altogether grows from its mark in so many cuts."""
_RIDGE = 0.8
"""A mark at this share of a part's greatest depth is in its middle, and speaks for all of it."""


def revised(template: Template, index: int, mask: Array, inside: Array, outside: Array) -> Array:
    """The `mask` of a slice, changed where that joins a mark of its `inside` or `outside`."""
    wrong = (inside & ~mask) | (outside & mask)
    pieces, _ = ndimage.label(mask | wrong, _TOUCHING)
    window = template.around(bounds(np.isin(pieces, pieces[wrong])).scaled(1 / template.width))
    area = template.native(window).slices
    own, plus, minus = (template.coarse(one[area]) for one in (mask, inside, outside))
    depth = depths(own)
    added = _reach(plus & ~own, np.minimum(-depth, template.radius))
    removed = _reach(_ridges(minus & own, depth), depth)
    expected = depths(((own | added) & ~removed) | plus)
    kept = own & ~_reach(removed, np.full(own.shape, template.radius / 2))
    known, found = _KNOWN * (1.0 * (plus | kept) - minus), np.zeros_like(mask)
    for _ in range(_ROUNDS if (depth[plus] < -template.radius / 2).any() else 1):
        if not (match := template.match(index, window, expected, template.examples, known)):
            break
        section, expected = template.section(index, window, match), match.depth
        found = placed(section.mask, section.window, Window.whole(mask.shape))
    changed = ((found | inside) & ~outside)[area] != mask[area]
    out = mask.copy()
    for side in (mask[area], ~mask[area]):
        changes, _ = ndimage.label(changed & side, _TOUCHING)
        out[area] ^= (changes > 0) & np.isin(changes, changes[wrong[area]])
    return out


def with_surroundings(marks: Array, labels: Array, background: int) -> Array:
    """Seeds for a new class: the marks, the objects that they leave alone, and the frame."""
    seeds = np.where(labels == background, 0, labels)
    seeds *= ~np.isin(labels, labels[(marks > 0) & (marks != labels)])
    seeds[[0, -1]] = seeds[:, [0, -1]] = background
    return np.where(marks > 0, marks, seeds)


def _reach(marks: Array, radii: Array) -> Array:
    """What lies within the radius of the nearest mark."""
    if not marks.any():
        return marks
    distances, nearest = ndimage.distance_transform_edt(~marks, return_indices=True)
    return np.asarray(distances <= radii[*nearest])


def _ridges(marks: Array, depth: Array) -> Array:
    """The marks, and the middles of the parts in whose middle they lie."""
    deepest = depth[marks].max(initial=0)
    parts, count = ndimage.label(depth > _RIDGE * deepest, _TOUCHING)
    peaks = np.append(np.inf, ndimage.maximum(depth, parts, np.arange(1, count + 1)))
    return np.asarray(marks | (np.isin(parts, parts[marks]) & (_RIDGE * peaks[parts] <= deepest)))
