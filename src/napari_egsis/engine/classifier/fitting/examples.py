"""Painted images and the features at their strokes, cached so that a new stroke costs little."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.filters import Feature, all_features
from napari_egsis.engine.classifier.features.normalisation import Normalisation
from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.classifier.features.statistics import ImageStatistics
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Prediction
from napari_egsis.engine.seeded.superpixels.connectivity import components

_PER_CLASS = 2000
_SMALLEST_DAB = 0.1
"""A stroke on an object counts at least this share of the largest one of its class."""
_UNPAINTED = 4000
_CELL = 8
"""Painted pixels within a cell of this width count as one observation."""
_EMPTY_NOISE = (0, 0.01, 0.04, 0.12)
"""The noise levels of the generated empty images, in units of the usual contrast."""
_CROP_PLANE, _CROP_VOLUME = (1, 1024, 1024), (32, 160, 160)
_AROUND = (12, 32, 32)
"""The halo that the fine features need around a painted pixel."""
_Value = TypeVar("_Value")


@dataclass(eq=False)
class _Caching:
    _cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False, repr=False)

    def _cached(self, name: str, key: Hashable, make: Callable[[], _Value]) -> _Value:
        kept = self._cache.get(name)
        if kept is None or kept[0] != key:
            kept = self._cache[name] = key, make()
        return kept[1]


@dataclass(frozen=True)
class TrainingCrop:
    """A window around strokes with all its features, on which a first classifier is tried."""

    window: Window
    features: list[Feature]
    colors: Array
    unpainted: Array
    """Random (3, sample) places in the window."""
    unpainted_rows: Array


@dataclass(eq=False)
class ClassifierImage(_Caching):
    """A plane or a volume, with a cache of its statistics and its training crop."""

    pixels: Any
    """The (channel, z, y, x) array, which may be lazy."""
    spacing: tuple[float, ...] | None

    def statistics(self, image: ResampledImage, has_gaps: Sequence[bool]) -> list[ImageStatistics]:
        def measured(channel: int, flag: bool) -> ImageStatistics:
            name = f"statistics {image.channels[channel]} {flag}"
            make = partial(ImageStatistics.of, image, channel, has_gaps=flag)
            return self._cached(name, (image.pyramid, image.zoom), make)

        return [measured(channel, flag) for channel, flag in enumerate(has_gaps)]

    def crop(
        self, image: ResampledImage, norms: tuple[Normalisation, ...], window: Window
    ) -> TrainingCrop:
        def make() -> TrainingCrop:
            colors: list[Array] = []
            features = list(all_features(image, norms, window, colors))
            places = np.random.default_rng(0).integers(window.shape, size=(_UNPAINTED, 3)).T
            rows = sampled(features, image.pyramid, places)
            return TrainingCrop(window, features, np.array(colors), places, rows)

        return self._cached("crop", (image.sampling, norms, window), make)

    def prediction(self, model: Model) -> Prediction:
        """Prepare a prediction, reusing the fit's features if they cover the whole image."""
        image = model.domain.scene(self.pixels, self.spacing)
        found = self.statistics(image, [stats.has_gaps for stats in model.channel_stats])
        prediction, whole = Prediction.of(model, image, found), Window.whole(image.shape)
        key, crop = self._cache.get("crop", (None, None))
        if crop and key == (image.sampling, prediction.norms, whole):
            return replace(prediction, known=(crop.features, crop.colors))
        return prediction

    def drop_crop(self) -> None:
        self._cache.pop("crop", None)


@dataclass(eq=False)
class Example(_Caching):
    """Strokes on an image, or on the part of it that starts at `corner`."""

    image: ClassifierImage
    seeds: Array
    """The (z, y, x) class ids."""
    corner: tuple[int, ...] = (0, 0, 0)

    @cached_property
    def _painted(self) -> tuple[Array, Array, Array]:
        """Sample the painted pixels: their native places, ids, and how many each stands for."""
        flat = np.flatnonzero(self.seeds)
        ids = self.seeds[np.unravel_index(flat, self.seeds.shape)]
        chosen, shares = [np.zeros(0, np.intp)], [np.zeros(0)]
        for label in np.unique(ids):
            own = np.flatnonzero(ids == label)
            count = min(len(own), _PER_CLASS)
            chosen.append(own[np.random.default_rng(0).choice(len(own), count, replace=False)])
            shares.append(np.full(count, len(own) / count))
        order = np.concatenate(chosen)
        places = np.array(np.unravel_index(flat[order], self.seeds.shape))
        return places + np.array(self.corner)[:, None], ids[order], np.concatenate(shares)

    @property
    def ids(self) -> Array:
        return self._painted[1]

    @property
    def shares(self) -> Array:
        """How many painted pixels each sample stands for."""
        return self._painted[2]

    @property
    def weights(self) -> Array:
        """Each sample's weight. A class weighs the root of its area, so that corrections count.

        A dab on a small object is small too, and must not be lost among those on large ones.
        """
        (_, ids, shares), strokes = self._painted, self.strokes[0]
        _, classes = np.unique(ids, return_inverse=True)
        areas = np.bincount(strokes, shares)[strokes]
        largest = ndimage.maximum(areas, classes, np.arange(classes.max() + 1))[classes]
        own = shares * np.maximum(_SMALLEST_DAB * largest * (classes > 0) / areas, 1)
        return own * (np.sqrt(np.bincount(classes, shares)) / np.bincount(classes, own))[classes]

    @cached_property
    def strokes(self) -> tuple[Array, int]:
        """The stroke of each sample, and the count of cells that the strokes cross."""
        places, ids, _ = self._painted
        return connected(places, np.unique(ids, return_inverse=True)[1])

    def places(self, image: ResampledImage) -> Array:
        """The (3, sample) places of the samples on the working grid."""
        return ((self._painted[0] + 0.5) * np.array(image.zoom)[:, None]).astype(np.intp)

    def values(self, image: ResampledImage) -> Array:
        """The (sample, channel) pixel values of the samples."""

        def read(window: Window, inner: Array) -> Array:
            channels = range(len(image.channels))
            return np.array([image.read(c, window)[*inner] for c in channels], float).T

        make = partial(_by_tile, self.places(image), image, read)
        return self._cached("values", image.sampling, make)

    def surroundings(self, image: ResampledImage, objects: Array) -> Array:
        """Every fourth pixel of the `busiest_window`, as (z, y, x, channel)."""
        channels = range(len(image.channels))
        if not objects.any():
            return np.zeros((0, 0, 0, len(channels)))
        window = self.busiest_window(image, objects)

        def make() -> Array:
            thinned = [image.read(c, window)[::4, ::4, ::4].astype(float) for c in channels]
            return np.stack(thinned, axis=-1)

        return self._cached("surroundings", (image.sampling, window), make)

    def rows(
        self,
        image: ResampledImage,
        norms: tuple[Normalisation, ...],
        crop: TrainingCrop | None,
        name: str = "",
    ) -> Array:
        """The (sample, feature) rows of the samples. The last result is cached under `name`."""

        def read(window: Window, inner: Array) -> Array:
            return sampled(all_features(image, norms, window, []), image.pyramid, inner)

        def make() -> Array:
            if crop and crop.window.shape == image.shape:
                return sampled(crop.features, image.pyramid, self.places(image))
            return _by_tile(self.places(image), image, read)

        return self._cached(f"rows {name}", (image.sampling, norms), make)

    def busiest_window(self, image: ResampledImage, objects: Array) -> Window:
        """The window of a training crop's size that holds the most samples on `objects`."""
        size = np.array(_CROP_VOLUME if image.shape[0] > 1 else _CROP_PLANE)
        size[1:] = size[1:] / np.sqrt(max(len(image.channels) / 3, 1))
        size = np.minimum(size, image.shape)
        if tuple(size) == image.shape:
            return Window.whole(image.shape)
        places = self.places(image)[:, objects]
        starts = (places.T[:: places.shape[1] // 40 + 1] - size // 2).clip(0, image.shape - size)
        windows = (Window.of(start, start + size) for start in starts)
        best = max(windows, key=lambda window: inside(places, window).sum())
        return best.grown(0, image.shape, image.pyramid.blocks[3])


@cache
def empty_rows(pyramid: Pyramid, channels: int) -> Array:
    """The (sample, feature) rows of generated empty images, at several levels of noise."""
    random, rows = np.random.default_rng(0), []
    shape = (1 if np.isinf(pyramid.spacing[0]) else 8, 48, 48)
    norm = Normalisation(0, 1, 0, 1)
    for noise in _EMPTY_NOISE:
        image = ResampledImage(random.normal(0, noise, (1, *shape)), pyramid)
        features = all_features(image, [norm], Window.whole(shape), [])
        rows.append(sampled(features, pyramid, random.integers(shape, size=(50, 3)).T))
    return np.hstack([np.concatenate(list(map(random.permutation, rows))) for _ in range(channels)])


def connected(places: Array, classes: Array) -> tuple[Array, int]:
    """Number the connected groups of (3, sample) places in each class, and count their cells."""
    cells = np.vstack([places // _CELL, 2 * classes])  # Doubling keeps the classes from touching.
    flat = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
    _, firsts, owners = np.unique(flat, return_index=True, return_inverse=True)
    cells = cells.T[firsts]
    pairs = KDTree(cells).query_pairs(1, np.inf, output_type="ndarray")
    return components(pairs.T, len(cells))[owners], len(cells)


def inside(places: Array, window: Window) -> Array:
    return np.asarray(((window.starts <= places.T) & (window.stops > places.T)).all(axis=1))


def sampled(features: Iterable[Feature], pyramid: Pyramid, places: Array) -> Array:
    """The (place, feature) rows, interpolated at (3, place) pixels of level 0."""
    taps: dict[int, tuple[Array, Array]] = {}
    columns = []
    for level, values in features:
        if level not in taps:
            taps[level] = _taps(places, pyramid.blocks[level], values.shape)
        index, shares = taps[level]
        columns.append((values.take(index) * shares).sum(axis=0))
    return np.array(columns).T


def _taps(places: Array, block: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The (corner, place) flat indices and weights for linear interpolation."""
    index, shares = np.zeros((1, places.shape[1]), np.intp), np.ones(1, np.float32)
    for along, size, length in zip(places, block, shape, strict=True):
        at = ((along + 0.5) / size - 0.5).clip(0, length - 1)
        before, index = at.astype(np.intp), index * length
        if size == 1 or length == 1:
            index += before
            continue
        beyond = (at - before).astype(np.float32)
        index = np.vstack([index + before, index + np.minimum(before + 1, length - 1)])
        shares = np.vstack([shares * (1 - beyond), shares * beyond])
    return index, shares


def _by_tile(places: Array, image: ResampledImage, read: Callable[[Window, Array], Array]) -> Array:
    """Collect a row per place, calling `read` on one window around the places of each tile."""
    tiles = np.ravel_multi_index(places // np.array(image.tile)[:, None], image.shape)
    order, parts = np.argsort(tiles, kind="stable"), []
    for own in np.split(places[:, order], np.flatnonzero(np.diff(tiles[order])) + 1, axis=1):
        window = Window.of(own.min(axis=1), own.max(axis=1) + 1)
        window = window.grown(_AROUND, image.shape, image.pyramid.blocks[3])
        parts.append(read(window, own - np.array(window.starts)[:, None]))
    return np.concatenate(parts)[np.argsort(order)]
