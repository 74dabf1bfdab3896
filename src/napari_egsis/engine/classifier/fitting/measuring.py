"""Measure the painted objects in a first result, assuming that strokes follow their middles."""

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.fitting.examples import inside
from napari_egsis.engine.classifier.fitting.samples import Samples, TrainingSet
from napari_egsis.engine.instances.morphology import Morphology
from napari_egsis.engine.instances.scales import sizes_of

_THICKEST, _WIDEST = 48, 256
_THINNING = 3
"""Only one in this many background pixels is measured, for speed."""
_RIDGE = 0.005
"""Background variance is muted where it exceeds this share of an object's squared contrast."""


def stroke_depths(samples: Samples, scores: Array, *, pooled: bool = False) -> Array:
    """How far each painted sample lies inside its class, or NaN where that is not measured.

    `pooled` takes all classes of objects for one, since they may look alike.
    """
    assert samples.crop
    classes = samples.groups
    if pooled:
        classes, scores = np.minimum(classes, 1), np.stack([scores[0], scores[1:].max(axis=0)])
    window, places = samples.crop.window, samples.example.places(samples.image)
    within, depths = inside(places, window), np.full(places.shape[1], np.nan)
    places = places - np.array(window.starts)[:, None]
    for z in np.unique(places[0, within]):
        plane, leads = within & (places[0] == z), _around(scores[1:, z] - scores[0, z], np.add)
        best = leads.max(axis=0)
        for c in np.unique(classes[plane]):
            chosen = np.flatnonzero(plane & (classes == c))
            every = 1 if c else _THINNING
            chosen = chosen[::every]
            mask = (leads[c - 1] == best) & (best > 0) if c else best <= 0
            depths[chosen] = _depths(mask, places[1:, chosen], every)
    return depths


def thickness(cropped: list[Samples], depths: list[Array]) -> float:
    """The thinnest class's depth. Background strokes often hug objects, so deeper ones count."""
    classes, found = np.concatenate([one.groups for one in cropped]), np.concatenate(depths)
    classes, found = classes[~np.isnan(found)], found[~np.isnan(found)]
    each = (np.quantile(found[classes == c], 0.5 if c else 0.75) for c in np.unique(classes))
    return float(np.clip(min(each), 1, _THICKEST))


def morphology(training: TrainingSet, depths: list[Array]) -> Morphology:
    """Measure the objects. A radius is its stroke's depth, and at least the stroke's own width."""
    radii, lengths = [], []
    for samples, own in zip(training.cropped, depths, strict=True):
        places, strokes = samples.example.places(samples.image), samples.example.strokes[0]
        known = (samples.groups > 0) & ~np.isnan(own)
        for stroke in np.unique(strokes[known]):
            chosen = known & (strokes == stroke)
            narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(places[1:, chosen], ddof=0)).clip(0))
            area = samples.example.shares[chosen].sum() / np.pi
            radii.append(max(np.quantile(own[chosen], 0.95), min(2 * narrow, area / (wide + 1))))
            lengths.append(4 * wide)
    found = np.clip(radii, 1, _WIDEST)
    radius, *larger = sizes_of(found)
    length = np.median(lengths / found) if larger else np.median(lengths) / radius
    return Morphology(radius, float(length), _mixtures(training), larger=tuple(larger))


def _mixtures(training: TrainingSet) -> tuple[tuple[float, ...], ...]:
    """A matched filter for each class's color, which mutes what varies in the background.

    The class stands out in it as far as in a plain mean of the channels that show it.
    """
    parts = []
    for samples in training:
        zero, contrast = np.array([(e.background, e.contrast) for e in samples.norms]).T
        finds = [norm.finds for norm in samples.norms]
        parts.append(np.nan_to_num((samples.painted.values - zero) / contrast) * finds)
    colors, classes = np.concatenate(parts), training.groups
    background, *objects = (colors[classes == c].clip(-3, 3) for c in np.unique(classes))
    scatter, found = np.atleast_2d(np.cov(background.T, ddof=0)), []
    for step in (own.mean(axis=0) - background.mean(axis=0) + 1e-9 for own in objects):
        weights = np.linalg.solve(scatter + (_RIDGE * step @ step + 1e-9) * np.eye(len(step)), step)
        weights *= step @ step / np.abs(step).sum() / (weights @ step)
        found.append(tuple(weights.round(6).tolist()))
    return tuple(found)


def _depths(mask: Array, places: Array, every: int) -> Array:
    """How far (2, place) pixels lie from the nearest one outside the mask, which is 0 for those."""
    rim = np.flatnonzero(~mask & _around(mask, np.maximum))[::every]
    rim = np.column_stack(divmod(rim, mask.shape[1]))
    if not len(rim):
        return np.full(places.shape[1], _THICKEST * mask.all())
    tree = KDTree(rim, 32, compact_nodes=False, balanced_tree=False)
    return tree.query(places.T)[0] * mask[*places]


def _around(planes: Array, join: np.ufunc) -> Array:
    """Reduce each 3 × 3 neighborhood with `join`. This is several times faster than scipy."""
    wide = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, "edge")
    wide = join(join(wide[..., :-2, :], wide[..., 1:-1, :]), wide[..., 2:, :])
    return join(join(wide[..., :-2], wide[..., 1:-1]), wide[..., 2:])
