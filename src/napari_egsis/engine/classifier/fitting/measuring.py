"""Measure the painted objects in a first result, assuming that strokes follow their middles."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.channel_statistics import stroke_numbers
from napari_egsis.engine.classifier.fitting.examples import inside
from napari_egsis.engine.classifier.fitting.samples import Samples, TrainingSet
from napari_egsis.engine.instances.distance_map import distance_map_of
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.morphology import FAINT, SADDLE, SLENDER, Morphology
from napari_egsis.engine.instances.scales import sizes_of
from napari_egsis.engine.network.planes import NetworkInputs

_THICKEST, _WIDEST = 48, 256
_THINNING = 3
"""Only one in this many background pixels is measured, for speed."""
_RIDGE = 0.005
"""Background variance is muted where it exceeds this share of an object's squared contrast."""
_REMEASURED, _AROUND = 6, 2.2
"""The network measures this many strokes, each within this many radii."""
_LONE = 2
"""A blob with less area than this many discs of its depth is one object."""
_SHRUNK, _CLUMP, _MOST_SHRINKING = 0.85, 0.72, 3
"""A new radius is checked below the first share, used below the second, and at least a third."""
_STANDS_OUT, _DIMMEST = 3, 0.03
"""The faintest object counts as at least so many spreads of the background, and so bright."""
_BLOB, _ROD = 1.1, 0.75
"""The radius per measured depth. Slender objects are shown larger, for the seams between them."""


class _Stroke(NamedTuple):
    samples: Samples
    scores: Array
    """The first result in the samples' training crop."""
    places: Array
    radius: float
    width: float
    length: float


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


def morphology(
    training: TrainingSet, depths: list[Array], scores: list[Array]
) -> tuple[Morphology, float]:
    """Measure the objects. A radius is its stroke's depth, and at least the stroke's own width.

    Touching objects are one blob in the `scores`, so the network measures some of them again.
    The second result is the radius of the smallest blobs if those differ in size, or else infinity.
    """
    strokes, mixtures = [], _mixtures(training)
    for samples, own, odds in zip(training.cropped, depths, scores, strict=True):
        places, numbers = samples.example.places(samples.image), samples.example.strokes[0]
        known = (samples.groups > 0) & ~np.isnan(own)
        for number in np.unique(numbers[known]):
            chosen = known & (numbers == number)
            narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(places[1:, chosen], ddof=0)).clip(0))
            width = min(2 * narrow, samples.example.shares[chosen].sum() / np.pi / (wide + 1))
            radius = float(np.clip(max(np.quantile(own[chosen], 0.95), width), 1, _WIDEST))
            strokes.append(_Stroke(samples, odds, places[:, chosen], radius, width, 4 * wide))
    strokes.sort(key=lambda stroke: stroke.radius)
    ranks = np.unique(np.linspace(0, len(strokes) - 1, _REMEASURED).round()).astype(int)
    ratios = np.ones(len(ranks))
    for n, rank in reversed(list(enumerate(ranks))):
        ratios[n] = _remeasured(strokes[rank], mixtures) / strokes[rank].radius
        if ratios[n : n + 2].tolist() == [1, 1]:  # Clumps are the deepest blobs, so none is left.
            break
    found = np.interp(range(len(strokes)), ranks, ratios) * [one.radius for one in strokes]
    radius, *larger = sizes_of(found := found.clip(1, _WIDEST))
    lengths = np.array([stroke.length for stroke in strokes])
    length = np.median(lengths / found) if larger else np.median(lengths) / radius
    blobs = sizes_of(np.array([stroke.radius for stroke in strokes]))
    measured = Morphology(
        radius,
        float(length),
        mixtures,
        larger=tuple(larger),
        faintest=_faintest(training, mixtures),
    )
    return measured, blobs[0] if blobs[1:] else np.inf


def _remeasured(stroke: _Stroke, mixtures: tuple[tuple[float, ...], ...]) -> float:
    """The radius by the network, if that shows the stroke's blob to be a clump."""
    if stroke.width >= _CLUMP * stroke.radius:
        return stroke.radius
    window, odds = _surroundings(stroke)
    blobs = label(odds > 0, connectivity=1)
    if _object_under(stroke, blobs, window).sum() < _LONE * np.pi * stroke.radius**2:
        return stroke.radius
    depth, slender = _by_network(stroke, mixtures)
    if depth < _SHRUNK * stroke.radius:  # That may still be a clump.
        depth, slender = min((depth, slender), _by_network(stroke._replace(radius=depth), mixtures))
    radius = max(
        depth * (_ROD if slender else _BLOB), stroke.width, stroke.radius / _MOST_SHRINKING, 1
    )
    return radius if radius < _CLUMP * stroke.radius else stroke.radius


def _by_network(stroke: _Stroke, mixtures: tuple[tuple[float, ...], ...]) -> tuple[float, bool]:
    """The depth of the object under a stroke, and whether it is slender, at twice the usual zoom.

    Objects that are shown too large are still found, whereas those shown too small run together.
    """
    (window, odds), samples = _surroundings(stroke), stroke.samples
    channels = [norm.apply(samples.image.read(k, window)) for k, norm in enumerate(samples.norms)]
    brightness = np.tensordot(np.array(mixtures, np.float32), channels, 1).max(axis=0)
    radii, length = stroke.radius * np.array([0, 0.5, 0.5]), stroke.length / stroke.radius
    distances = distance_map_of(
        NetworkInputs(Window.whole(window.shape), brightness, radii, length, odds=odds)
    )
    labels, _ = basins(distances.height, distances.foreground > 0, SADDLE)
    if not (mask := _object_under(stroke, labels, window)).any():
        return stroke.radius, False
    depth = float(ndimage.distance_transform_edt(np.pad(mask, 1)).max())
    return depth, bool(mask.sum() > SLENDER * depth**2)


def _surroundings(stroke: _Stroke) -> tuple[Window, Array]:
    """A window of one plane around a stroke's middle, and the log-odds of any object in it."""
    places, crop = stroke.places, stroke.samples.crop
    assert crop
    middle = places[:, np.abs(places.T - np.median(places, axis=1)).sum(axis=1).argmin()]
    margin = np.ceil(_AROUND * stroke.radius * np.array([0, 1, 1]))
    window = Window.of(middle, middle + 1).grown(margin, stroke.samples.image.shape)
    window = window.common(crop.window) or window
    scores = stroke.scores[:, *window.within(crop.window)]
    return window, scores[1:].max(axis=0) - scores[0]


def _object_under(stroke: _Stroke, labels: Array, window: Window) -> Array:
    """The mask of the label under most of a stroke. It is empty if that is the background."""
    under = labels[*(stroke.places[:, inside(stroke.places, window)].T - window.starts).T]
    return (labels[0] == np.bincount(under).argmax()) & (labels[0] > 0)


def _colors(training: TrainingSet) -> Array:
    """The normalised values of the samples, in the channels that find objects."""
    parts = []
    for samples in training:
        zero, contrast = np.array([(e.background, e.contrast) for e in samples.norms]).T
        finds = [norm.finds for norm in samples.norms]
        parts.append(np.nan_to_num((samples.painted.values - zero) / contrast) * finds)
    return np.concatenate(parts)


def _faintest(training: TrainingSet, mixtures: tuple[tuple[float, ...], ...]) -> float:
    """The brightness under the faintest stroke on an object, but no less than stands out, or 1."""
    brightness, groups = (_colors(training) @ np.transpose(mixtures)).max(axis=1), training.groups
    strokes = stroke_numbers([samples.painted for samples in training])[groups > 0]
    low, level, high = np.quantile(brightness[groups == 0], (0.16, 0.5, 0.84))
    heights = ndimage.median(brightness[groups > 0], strokes, np.unique(strokes)) - level
    faintest = max(heights.min(), _STANDS_OUT * (high - low) / 2, _DIMMEST)
    return round(float(faintest), 3) if faintest < FAINT else 1.0


def _mixtures(training: TrainingSet) -> tuple[tuple[float, ...], ...]:
    """A matched filter for each class's color, which mutes what varies in the background.

    The class stands out in it as far as in a plain mean of the channels that show it.
    """
    colors, classes = _colors(training), training.groups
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
