"""Make the spots obey the strokes, and give each one its pixels."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.spots.filters import Filtered, values_at
from napari_egsis.engine.spots.peaks import Peaks

_DAB = np.array([6, 24, 24])
"""A stroke up to this many pixels across is one dab. A longer one counts as several."""
_REACH = 4.0
"""A spot ends this many sigmas from its peak at the latest."""
_VOXELS = 2**20
"""Spots are outlined in batches whose boxes have about this many voxels."""


def halo(sigma: Array) -> Array:
    """How many pixels along each axis a dab or a peak can be from a pixel whose label it sways."""
    return _DAB + np.ceil(slack(sigma)).astype(int) + np.ceil(_REACH * sigma).astype(int)


def dabs_of(seeds: Array) -> list[Array]:
    """The (n, 3) indices of each dab."""
    dabs = label(np.where(seeds > BACKGROUND, seeds, 0))
    found = ndimage.value_indices(dabs, ignore_value=0)
    return [np.transpose(indices) for indices in found.values()]


def slack(sigma: Array) -> Array:
    """How many pixels along each axis a dab may lie from its spot's peak."""
    return np.maximum(sigma * (2, 1.5, 1.5), (2.1, 3.1, 3.1))


def near(marked: Array, sigma: Array) -> Array:
    """The pixels at which a peak can belong to the marked ones."""
    return ndimage.maximum_filter(marked, 2 * slack(sigma).astype(int) + 1)


def owners(places: Array, dabs: list[Array], sigma: Array) -> Array:
    """The index of the dab that each place lies under or beside, or -1."""
    pixels, reach = np.vstack(dabs), slack(sigma)
    found = np.full(len(places), -1)
    dab_of = np.repeat(np.arange(len(dabs)), [len(dab) for dab in dabs])
    for n, near in enumerate(KDTree(pixels / reach).query_ball_point(places / reach, 1 + 1e-6)):
        if near:  # Whole-number offsets break ties in the same way in each tile.
            distances = (((pixels[near] - places[n]) / reach) ** 2).sum(axis=1)
            found[n] = dab_of[near][distances == distances.min()].min()
    return found


def obeying(filtered: Filtered, peaks: Peaks, accepted: Array, seeds: Array) -> Array:
    """The spots' places: none under a background stroke, and at least one for each dab."""
    free = seeds[*peaks.places.T] != BACKGROUND
    places, accepted, height = peaks.places[free], accepted[free], peaks.height[free]
    if not (dabs := dabs_of(seeds)):
        return places[accepted]
    found, owner = [places[accepted]], owners(places, dabs, filtered.sigma)
    for number, dab in enumerate(dabs):
        # An accepted peak ranks first, then any other peak, and then the dab's own pixels.
        own = owner == number
        choices = np.vstack([dab, places[own]])
        tier = np.append(np.zeros(len(dab)), 1 + accepted[own])
        rank = np.lexsort((np.append(filtered.smooth[*dab.T], height[own]), tier)).argsort() + 1
        inside = choices - choices.min(axis=0)
        ranks = np.zeros(inside.max(axis=0) + 1, int)
        np.maximum.at(ranks, tuple(inside.T), rank)
        found.append(choices[ndimage.maximum_filter(ranks, 2 * _DAB + 1)[*inside.T] == rank])
    return np.unique(np.vstack(found), axis=0)


def outline(filtered: Filtered, places: Array, seeds: Array | None) -> Array:
    """Label the pixels that are above half of a spot's height, joined to it, and nearest to it."""
    shape, half = filtered.smooth.shape, np.ceil(_REACH * filtered.sigma).astype(int)
    half = np.where(np.array(shape) > 1, half, 0)
    box = np.moveaxis(np.indices(2 * half + 1), 0, -1) - half
    distance = np.linalg.norm(box / filtered.sigma, axis=-1)
    toward = np.rint(box / np.maximum(np.abs(box).max(axis=-1, keepdims=True), 1)).astype(int)
    inward = np.moveaxis(box + half - toward, -1, 0)
    labels, nearest = np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32)
    joins = np.zeros((3, 3, 3, 3), bool)
    joins[1] = ndimage.generate_binary_structure(3, 1)
    step = max(_VOXELS // distance.size, 1)
    for start in range(0, len(places), step):
        batch = places[start : start + step, None, None, None]
        pixels, top = batch + box, values_at(filtered.smooth, batch)
        values = values_at(filtered.smooth, pixels)
        rise = top - values_at(filtered.background, batch)
        mask = (values > top - rise / 2) & (distance <= _REACH)
        # The flank of a brighter neighbor is no part of the spot.
        climbs = values > np.minimum(values[:, *inward] + 0.02 * rise, top + 0.1 * rise)
        mask &= ~climbs | (distance <= 1.5)
        mask &= ((pixels >= 0) & (pixels < shape)).all(axis=-1)
        if seeds is not None:
            mask &= values_at(seeds, pixels) != BACKGROUND
        mask[:, *half] = True
        parts = ndimage.label(mask, joins)[0]
        spot, *within = np.nonzero(parts == parts[:, *half][:, None, None, None])
        where, far = tuple(pixels[spot, *within].T), distance[*within].astype(np.float32)
        np.minimum.at(nearest, where, far)
        won = far == nearest[where]
        np.maximum.at(labels, tuple(axis[won] for axis in where), spot[won] + start + 1)
    return labels
