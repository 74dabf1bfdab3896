"""Steps that label each tile from the pixels and the other sets near it.

The window and a run on files cut an image into the same tiles, so they give the same objects.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.instances.stitching import Pieces, stitch
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of
from napari_egsis.io.classifier_file import content_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.definitions import set_class_of
from napari_egsis.project.marks import changed_settings, usual_axes
from napari_egsis.project.options import SetOptions
from napari_egsis.workflows.fitting import TrainingImage, classifier_image_of, domain_for
from napari_egsis.workflows.inputs import input_labels, state_of_inputs
from napari_egsis.workflows.request import Request
from napari_egsis.workflows.step import Step

_TILES = {2: (1, 2048, 2048), 3: (64, 512, 512)}
_AROUND = (16, 128, 128)
"""A step learns from so many pixels around the painted parts of a slide too."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A window of a plane or a volume, with (z, y, x) arrays of it."""

    image: ClassifierImage
    """The whole plane or volume, which may be lazy."""
    window: Window
    seeds: Array
    """0 where nothing is painted, 1 for the background, and 2 for objects."""
    inputs: Mapping[str, Array]
    """The labels of the sets that the step reads, by name."""
    tick: Callable[[], None] = lambda: None

    @property
    def spacing(self) -> tuple[float, ...]:
        return spacing_of(self.image)

    def pixels(self, channels: Sequence[int] = ()) -> Array:
        return pixels_in(self.image, self.window, channels)


class Labeller(ABC):
    """What a tiled step has learned. It goes to workers, and its `repr` is its checksum."""

    @abstractmethod
    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        """How many pixels `label` has to see around a tile, along z, y and x."""

    @abstractmethod
    def label(self, tile: Tile) -> Array:
        """The tile's objects. Unless the step `keeps_ids`, their labels count from 1."""


@dataclass(frozen=True)
class TileModel:
    """A labeller, with what a run on files needs to know of any model."""

    labeller: Labeller
    domain: Domain
    ids: tuple[int, int]
    """The classes of the background and of the objects."""
    keeps_ids: bool
    class_names: tuple[str, ...] = ()

    @property
    def checksum(self) -> str:
        return checksum_of(self)

    @property
    def tile(self) -> tuple[int, ...]:
        return _TILES[self.domain.ndim]

    def label(
        self, image: ClassifierImage, window: Window, around: Callable[[Window], Tile]
    ) -> tuple[Array, Pieces | None]:
        """A window's objects under their parents' ids, or else with their pieces to stitch."""
        wide = window.grown(self.labeller.halo(spacing_of(image)), image.pixels.shape[1:])
        labels, inner = self.labeller.label(around(wide)), window.within(wide)
        return (labels[inner], None) if self.keeps_ids else Pieces.of(labels, inner)


class TiledStep(Step):
    """A subclass writes `labeller`, and says in `controls` which options that depends on."""

    shared, tools = True, ("brush", "eraser", "points")

    def __init__(self) -> None:
        self._last: tuple[Any, TileModel] | None = None

    def labeller(
        self, options: SetOptions, examples: list[Tile], request: Request, domain: Domain
    ) -> Labeller:
        """If the step `learns`, `examples` are the painted places of all the set's images."""
        raise NotImplementedError

    @classmethod
    def is_ready(cls, options: SetOptions, painted: frozenset[int]) -> bool:
        """Whether the options and the painted classes are enough for a result."""
        return bool(options.parent)

    @classmethod
    def training_set(cls, annotation: Annotation, project: Snapshot) -> list[Annotation]:
        return [one for one in project.sharing(annotation.set_name) if one.seeds and cls.learns]

    @classmethod
    def painted_ids(cls, annotation: Annotation, project: Snapshot) -> frozenset[int]:
        return frozenset().union(*(one.seeds.ids for one in cls.training_set(annotation, project)))

    @classmethod
    def checksums(
        cls, annotation: Annotation, parts: Sequence[Grid], project: Snapshot
    ) -> dict[Grid, str]:
        options = project.definitions.of(annotation.set_name)
        if not cls.is_ready(options, cls.painted_ids(annotation, project)):
            return {}
        examples = [
            (
                one.seeds.checksum,
                usual_axes(one),
                one.image.geometry().spacing,
                cls.keeps_ids and state_of_inputs(one, project),
            )
            for one in cls.training_set(annotation, project)
        ]
        chosen = [getattr(options, name) for name in cls.controls if hasattr(options, name)]
        own = changed_settings(annotation.settings), _class_of(annotation, project)
        model = annotation.classifier and content_of(annotation.classifier)
        return dict.fromkeys(parts, checksum_of(cls.key, examples, chosen, own, model))

    def fit(self, request: Request, progress: Progress) -> TileModel:
        annotation, project, present = request.annotation, request.project, request.present
        if not (checksums := self.checksums(annotation, [present], project)):
            raise InputError(f"The set '{annotation.set_name}' has no result yet. {self.advice[0]}")
        images = list(map(TrainingImage.of, self.training_set(annotation, project)))
        painted = [(own, *place) for own in images for place in own.painted()]
        places = [(own, whole) for own, whole, *_ in painted]
        places = places or [(own := TrainingImage.of(annotation), own.around(present))]
        key = checksums[present], [own.key(whole) for own, whole in places]
        if not self._last or self._last[0] != key:
            progress("Learning from the strokes", 0.0)
            domain = domain_for([own.frame(whole) for own, whole in places], request.settings)
            examples = [
                _example(own, whole, window, domain, project) for own, whole, window, _ in painted
            ]
            options = project.definitions.of(annotation.set_name)
            labeller = self.labeller(options, examples, request, domain)
            ids = BACKGROUND, _class_of(annotation, project)
            self._last = key, TileModel(labeller, domain, ids, self.keeps_ids)
        return self._last[1]

    def predict(
        self, model: TileModel, request: Request, part: Grid, progress: Progress
    ) -> Detections:
        own = TrainingImage.of(request.annotation, part.space)
        whole, window = own.around(part), own.window_of(part)
        image, reader = _opened(own, whole, model.domain, request.project)
        labels, tiles = np.zeros(window.shape, np.uint32), dict[Window, Pieces]()
        windows = list(_tiles_in(window, image.pixels.shape[1:], model.tile))
        for number, one in enumerate(windows):
            (tick := partial(progress, "Finding the objects", number / len(windows)))()
            found, pieces = model.label(image, one, partial(reader, tick=tick))
            labels = labels.astype(np.result_type(labels, found), copy=False)
            labels[one.within(window)] = found
            tiles |= {one: pieces} if pieces else {}
        if model.keeps_ids:
            return Detections.of(labels, model.ids[1], keep_ids=True)
        for one, lookup in stitch(tiles, 0).lookups.items():
            labels[one.within(window)] = lookup.take(labels[one.within(window)])
        return Detections.of(labels, model.ids[1], reader(window).seeds > BACKGROUND)


def as_marks(seeds: Array) -> Array:
    """Seeds in which all classes of objects are one."""
    return np.minimum(seeds, BACKGROUND + 1).astype(np.uint8)


def _class_of(annotation: Annotation, project: Snapshot) -> int:
    return set_class_of(project.definitions.classes, annotation.set_name)


def _tiles_in(window: Window, shape: Sequence[int], size: Sequence[int]) -> Iterator[Window]:
    """The parts of a window that lie in each of the whole image's tiles."""
    return filter(None, map(window.common, window.grown(0, shape, size).tiles(size)))


def sized(image: ClassifierImage, domain: Domain) -> ClassifierImage:
    """An image without a pixel size is taken to have that of the painted ones."""
    return image if image.spacing else ClassifierImage(image.pixels, domain.spacing)


def pixels_in(image: ClassifierImage, window: Window, channels: Sequence[int] = ()) -> Array:
    """Some or all channels of a window, as (channel, z, y, x)."""
    pixels = image.pixels
    return np.stack([pixels[(n, *window.slices)] for n in channels or range(len(pixels))])


def spacing_of(image: ClassifierImage) -> tuple[float, ...]:
    """The pixel size along z, y and x. A plane is as thick as its pixels are wide."""
    steps = image.spacing or (1.0,) * 3
    return (steps[-1], *steps)[-3:]


def _opened(
    own: TrainingImage, whole: Grid, domain: Domain, project: Snapshot
) -> tuple[ClassifierImage, Callable[..., Tile]]:
    """A plane or a volume, and a function that gives any window of it as a tile."""
    image = sized(classifier_image_of(own.frame(whole), domain), domain)
    sets = input_labels(own.annotation, project) if own.annotation.step.keeps_ids else {}

    def read(window: Window, tick: Callable[[], None] = lambda: None) -> Tile:
        spans = list(whole.window)
        for a, start, stop in zip(
            own.axes[::-1], window.starts[::-1], window.stops[::-1], strict=False
        ):
            spans[a] = start, stop
        grid = replace(whole, window=tuple(spans))
        seeds = own.annotation.seeds.read(grid.labels_window).reshape(window.shape)
        inputs = {n: one.under(own.image, grid).reshape(window.shape) for n, one in sets.items()}
        return Tile(image, window, as_marks(seeds), inputs, tick)

    return image, read


def _example(
    own: TrainingImage, whole: Grid, painted: Window, domain: Domain, project: Snapshot
) -> Tile:
    image, read = _opened(own, whole, domain, project)
    return read(painted.grown(_AROUND, image.pixels.shape[1:]))
