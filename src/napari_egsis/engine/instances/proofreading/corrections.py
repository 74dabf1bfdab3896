"""Corrections that change only the objects that they touch.

`objects` is (z, y, x), with 0 for the background. Places are pixels, as (3,) or (3, count).
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label as connected

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.classifier.prediction import Prediction
from napari_egsis.engine.instances.distance_map import distance_map_of
from napari_egsis.engine.instances.finding import min_pixels
from napari_egsis.engine.instances.inputs import inputs_of, radii_of, surroundings
from napari_egsis.engine.instances.proofreading import suspects
from napari_egsis.engine.instances.proofreading.adding import object_at
from napari_egsis.engine.instances.proofreading.suspects import SuspectedError
from napari_egsis.engine.instances.splitting import divided
from napari_egsis.engine.network.planes import NetworkInputs, plane_at
from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

_EXAMPLES = 60
"""The proofreader learns from about this many objects."""
_CROP_PLANE, _CROP_VOLUME = (0, 384, 384), (16, 80, 80)


@dataclass(frozen=True, eq=False)
class Change:
    window: Window
    labels: Array
    """All the objects in the window, after the change."""


def delete(objects: Array, place: Any) -> Change:
    number = objects[*_places(objects, place)][0]
    if not number:
        raise InputError("There is no object here to delete.")
    window = _bounds(objects == number)
    labels = objects[window.slices]
    return Change(window, labels * (labels != number))


def merge(objects: Array, stroke: Any) -> Change:
    """The objects under a stroke take the largest one's id, and thin gaps between them close."""
    numbers = np.setdiff1d(objects[*_places(objects, stroke)], [0])
    if len(numbers) < 2:
        raise InputError("To merge objects, draw one stroke through all of them.")
    mask = np.isin(objects, numbers)
    window = _bounds(mask)
    labels, mask = objects[window.slices].copy(), mask[window.slices]
    present, sizes = np.unique(labels[mask], return_counts=True)
    block = np.ones((1, 3, 3))
    near = sum(ndimage.binary_dilation(labels == number, block).astype(int) for number in numbers)
    seam = (near > 1) & ndimage.binary_closing(mask, block) & (labels == 0)
    labels[mask | seam] = present[sizes.argmax()]
    return Change(window, labels)


@dataclass(frozen=True, eq=False)
class Proofreader:
    """Corrects objects from any program, using a trained model or one that is fitted to them."""

    prediction: Prediction

    @classmethod
    def of(cls, image: ClassifierImage, objects: Array) -> Self:
        """Fit to `objects`, which cover the whole image."""
        if not objects.any() or objects.all():
            raise InputError(
                "Proofreading learns from the objects and the background that there are. Paint a "
                "few objects first, or import some."
            )
        ndim = 2 + (objects.shape[0] > 1)
        spacing = image.spacing and image.spacing[-ndim:]
        image = image if spacing == image.spacing else ClassifierImage(image.pixels, spacing)
        domain = Domain(ndim, len(image.pixels), spacing)
        resampled = domain.scene(image.pixels, spacing)
        window = _central_window(objects)
        seeds, radius, length = _examples(objects[window.slices], resampled.pyramid.spacing)
        model = learn([Example(image, seeds, window.starts)], domain, Settings())
        morphology = replace(model.morphology, radius=radius, length=length, larger=())
        return cls(image.prediction(replace(model, morphology=morphology)))

    def add(self, objects: Array, place: Any, new_id: int) -> Change:
        """Add the object around a click, on pixels that belong to no other."""
        places = _places(objects, place)[:, :1]
        if objects[*places][0]:
            raise InputError("There is an object here already.")
        inputs = self._inputs(Window.of(places[:, 0], places[:, 0] + 1), places)
        at, free = tuple(places[:, 0] - inputs.window.starts), objects[inputs.window.slices] == 0
        return _with(objects, inputs.window, object_at(inputs, self._network, at, free) * new_id)

    def split(self, objects: Array, dabs: Any, new_id: int) -> Change:
        """Split an object into one part for each dab. The largest keeps the id."""
        places = np.unique(_places(objects, dabs), axis=1)
        numbers = np.unique(objects[*places])
        if len(numbers) != 1 or not numbers[0] or places.shape[1] < 2:
            raise InputError("To split an object, put a dab in each of its parts.")
        inputs = self._inputs(_bounds(objects == numbers[0]), places)
        markers = np.zeros(inputs.window.shape, np.int32)
        markers[*(places.T - inputs.window.starts).T] = 1 + np.arange(places.shape[1])
        return _divide(objects, numbers[0], markers, inputs, self._network, new_id)

    def cut(self, objects: Array, line: Any, new_id: int) -> Change:
        """Split the object that most of a line runs through, along the edge nearest to the line.

        A line that stops short is extended. In a volume, the other slices are split too.
        """
        places = _places(objects, line)
        numbers, counts = np.unique(under := objects[*places], return_counts=True)
        if not numbers.any() or np.count_nonzero(under) < 2:
            raise InputError("To split an object, draw a line across it.")
        number = numbers[(counts * (numbers > 0)).argmax()]
        inputs = self._inputs(_bounds(objects == number), None)
        mask = objects[inputs.window.slices] == number
        markers = _sides(mask, (places.T - inputs.window.starts).T, inputs.radii)
        return _divide(objects, number, markers, inputs, self._network, new_id)

    def suspected_errors(self, objects: Array, progress: Progress = silent) -> list[SuspectedError]:
        """List the suspected errors, the likeliest first."""
        found: list[SuspectedError] = []
        least = min_pixels(self.prediction)
        tiles = list(Window.whole(objects.shape).tiles(self.prediction.scene.tile))
        for number, tile in enumerate(tiles):
            progress("Looking for uncertain objects", number / len(tiles))
            inputs = self._inputs(tile, None)
            found += suspects.in_tile(
                objects[inputs.window.slices],
                distance_map_of(inputs, self._network),
                inputs.window,
                tile,
                least,
            )
        return suspects.ranked(found)

    @property
    def _network(self) -> TrainedNetwork | None:
        return self.prediction.model.trained_for_objects

    def _inputs(self, window: Window, dabs: Array | None) -> NetworkInputs:
        wide, marks = surroundings(self.prediction, window), None
        if dabs is not None:
            marks = np.zeros(wide.shape, np.uint8)
            marks[*(dabs.T - wide.starts).T] = 2
            size = 2 * (radii_of(self.prediction) / 5).astype(int) + 1
            marks = ndimage.maximum_filter(marks, size)
        return inputs_of(self.prediction, wide, marks, lambda: None)[0]


def _places(objects: Array, places: Any) -> Array:
    """Round places to (3, count) pixels, and drop those outside the image."""
    places = np.round(np.asarray(places, float)).astype(np.intp).reshape(3, -1)
    places = places[:, ((places.T >= 0) & (objects.shape > places.T)).all(axis=1)]
    if not places.size:
        raise InputError("That is outside the image.")
    return places


def _bounds(mask: Array) -> Window:
    return window_of(*ndimage.find_objects(mask.view(np.uint8)))


def _with(objects: Array, window: Window, ids: Array) -> Change:
    """The change that writes the nonzero `ids` of a window over the objects."""
    box = _bounds(ids > 0)
    window, ids = box.moved(window.starts), ids[box.slices]
    wide = np.result_type(objects, np.min_scalar_type(int(ids.max())))
    return Change(window, np.where(ids > 0, ids.astype(wide), objects[window.slices]))


def _divide(
    objects: Array,
    number: int,
    markers: Array,
    inputs: NetworkInputs,
    network: TrainedNetwork | None,
    new_id: int,
) -> Change:
    mask = objects[inputs.window.slices] == number
    box = _bounds(mask)
    height, brightness = (
        distance_map_of(inputs, network).height[box.slices],
        inputs.brightness[box.slices],
    )
    mask = mask[box.slices]
    parts = divided(mask, markers[box.slices], height, brightness, inputs.radii)
    ids = np.zeros(parts.max() + 1, np.uint64)
    by_size = 1 + np.argsort(-np.bincount(parts[mask])[1:])
    ids[by_size] = [number, *range(new_id, new_id + len(ids) - 2)]
    return _with(objects, box.moved(inputs.window.starts), ids[parts])


def _sides(mask: Array, line: Array, radii: Array) -> Array:
    """Markers 1 and 2 on the object's pixels that lie clearly on either side of a line."""
    across = int(np.ptp(line, axis=1).argmin())
    plane = plane_at(across, int(np.median(line[across])))
    line, pixels = np.delete(line, across, axis=0).T.astype(float), np.argwhere(mask[plane])
    step = max(len(line) // 8, 1)
    headings = np.pad(line, ((0, step), (0, 0)), "edge")[step:]
    headings = headings - np.pad(line, ((step, 0), (0, 0)), "edge")[:-step]
    headings /= np.linalg.norm(headings, axis=1, keepdims=True) + 1e-9

    nearest = KDTree(line).query(pixels)[1]
    offsets = pixels - line[nearest]
    beside = offsets[:, 0] * headings[nearest, 1] - offsets[:, 1] * headings[nearest, 0]
    if not (beside > 0).any() or not (beside < 0).any():
        raise InputError("To split an object, draw the line across it, not along its edge.")
    markers, leeway = np.zeros(mask.shape, np.int32), radii[2] / 3
    for marker, depths in enumerate((beside, -beside), 1):
        markers[plane][*pixels[depths >= min(leeway, depths.max() / 2)].T] = marker
    return markers


def _central_window(objects: Array) -> Window:
    """A window that is small enough to learn from, and holds objects."""
    pixels = np.flatnonzero(objects)
    middle = np.array(np.unravel_index(pixels[len(pixels) // 2], objects.shape))
    reach = np.array(_CROP_VOLUME if objects.shape[0] > 1 else _CROP_PLANE)
    start = np.clip(middle - reach, 0, np.maximum(objects.shape - 2 * reach - 1, 0))
    return Window.of(start, np.minimum(start + 2 * reach + 1, objects.shape))


def _examples(objects: Array, spacing: tuple[float, ...]) -> tuple[Array, float, float]:
    """Seeds on some objects' cores and on the background, and the objects' radius and length."""
    labels = connected(objects, connectivity=1)
    boxes = ndimage.find_objects(labels)
    seeds, radii, lengths = np.zeros(labels.shape, np.uint8), [], []
    for number in range(0, len(boxes), len(boxes) // _EXAMPLES + 1):
        mask = np.pad(labels[boxes[number]] == number + 1, ((0, 0), (1, 1), (1, 1)))
        depth = ndimage.distance_transform_edt(mask, (1e6, *spacing[1:]))[:, 1:-1, 1:-1]
        seeds[boxes[number]][depth >= 0.35 * depth.max()] = 2
        radii.append(depth.max())
        lengths.append(np.hypot(*depth.shape[1:]) / 2)
    radius = float(np.clip(np.median(radii), 1, 256))
    near = ndimage.maximum_filter(labels > 0, (1, 5, 5))
    seeds[~near if not near.all() else labels == 0] = 1
    if not (seeds == 1).any():
        raise InputError("Proofreading needs some background among the objects to learn from.")
    return seeds, radius, float(np.median(lengths)) / radius
