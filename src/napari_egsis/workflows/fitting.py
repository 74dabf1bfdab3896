"""Training sets: the painted planes or volumes that a classifier is fitted to."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.instances.finding import Fit
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.frames import Frame, classifier_image, domain_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import usual_axes
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class TrainingImage:
    """An annotation as a classifier sees it, for fitting and for predicting."""

    annotation: Annotation
    image: LazyImage
    bounds: Grid
    """What the classifier takes for the whole image."""
    axes: list[int]
    """The axes of one plane or volume."""

    @classmethod
    def of(cls, annotation: Annotation, axes: list[int] | None = None) -> Self:
        """A shared classifier sees the image around a region, and any other only the region."""
        whole = annotation.image.whole(0, annotation.grid.channel_axis)
        bounds = whole if annotation.step.shared else annotation.grid
        return cls(annotation, LazyImage.of(annotation), bounds, axes or usual_axes(annotation))

    def around(self, part: Grid) -> Grid:
        """The whole plane or volume that a part of the annotation lies in."""
        held = set(self.bounds.space) - set(self.axes)
        return self.bounds.at({a: part.window[a][0] for a in held})

    def window_of(self, part: Grid) -> Window:
        """A part as a (z, y, x) window of its plane or volume."""
        spans = np.array([np.subtract(part.window[a], self.bounds.window[a][0]) for a in self.axes])
        return Window.of([0, *spans[:, 0]][-3:], [1, *spans[:, 1]][-3:])

    def frame(self, whole: Grid) -> Frame:
        name, shared = self.image.name, self.annotation.step.shared
        if self.annotation.grid.level != self.bounds.level:
            raise InputError(
                f"The work on '{name}' is on a coarser level, and a classifier learns at full "
                "resolution. Under 'Image options', start new seeds on level 0."
            )
        if shared and any(one.pixels.partial for one in self.image.channels):
            raise InputError(
                f"Only parts of '{name}' were stored, and a classifier needs it whole. Give its "
                "layer the array again in the console, with layer.data = array."
            )
        try:
            return self.image.frame(whole, in_memory=not shared)
        except InputError as error:
            if all(one.pixels.levels for one in self.image.channels):
                raise
            raise InputError(
                f"The strokes on '{name}' teach the classifier, but its image is missing. Go to "
                f"it, and find or remove it. {error}"
            ) from error

    def painted(self) -> Iterator[tuple[Grid, Window, Array]]:
        """Each painted plane or volume, with a (z, y, x) window of it and the seeds in that."""
        seeds = self.annotation.seeds
        beyond = self.annotation.step.shared and self.annotation.is_region
        for block in seeds.blocks() if beyond else [seeds.window]:
            piece, labels = self.bounds.holding(block), seeds.read(block)
            for part in piece.parts(self.axes):
                if (own := labels[piece.index(part)]).any():
                    there = self.window_of(part)
                    yield self.around(part), there, own.reshape(there.shape)

    @property
    def seeds_key(self) -> Hashable:
        return self.annotation.id, self.bounds, *self.axes, self.annotation.seeds.checksum

    def key(self, whole: Grid, *, exact: bool = False) -> Hashable:
        """What the features of a plane or volume depend on. Reading its checksum is not cheap."""
        checked = exact or not self.annotation.step.shared
        pixels = checked and self.image.checksum(whole)
        return self.image.revision, self.image.geometry, whole, pixels


class Trainer:
    """It keeps the last fit and the features of its images, so that a stroke costs only its own."""

    def __init__(self) -> None:
        self._last: tuple[Hashable, Fit] | None = None
        self._painted: dict[Hashable, list[tuple[Grid, Window, Array]]] = {}
        self._examples: dict[Hashable, Example] = {}
        self._images: dict[Hashable, ClassifierImage] = {}
        self._shown: dict[Hashable, ClassifierImage] = {}

    def fit(
        self, images: Sequence[TrainingImage], settings: Settings, progress: Progress, *, dabs: bool
    ) -> Fit:
        """With `dabs`, ids that each mark a single object are pooled into one class."""
        by_seeds = {image.seeds_key: image for image in images}
        self._painted = {name: self.painted(image) for name, image in by_seeds.items()}
        painted = {
            (name, by_seeds[name].key(whole), window): (by_seeds[name], whole, seeds)
            for name, own in self._painted.items()
            for whole, window, seeds in own
        }
        fitting = replace(settings, parting=0, min_size=0)
        key = tuple(painted), fitting, dabs
        if not self._last or self._last[0] != key:
            frames = {name: image.frame(whole) for name, (image, whole, _) in painted.items()}
            domain = domain_for(list(frames.values()), settings)
            known, self._images = self._images | self._shown, {}
            examples: dict[Hashable, Example] = {}
            for name, (_, _, seeds) in painted.items():
                place = name[1], domain
                image = known[place] = known.get(place) or classifier_image_of(frames[name], domain)
                self._images[place], old = image, self._examples.get((name, domain))
                examples[name, domain] = old or Example(image, seeds, name[2].starts)
            self._examples, chosen = examples, (list(examples.values()), domain, fitting, progress)
            self._last = key, Fit.to_dabs(*chosen) if dabs else Fit(learn(*chosen))
        self._last = (
            key,
            replace(self._last[1], model=self._last[1].model.with_split_settings(settings)),
        )
        return self._last[1]

    def painted(self, image: TrainingImage) -> list[tuple[Grid, Window, Array]]:
        return self._painted.get(image.seeds_key) or list(image.painted())

    def image(self, own: TrainingImage, whole: Grid, domain: Domain) -> ClassifierImage:
        """A plane or volume to predict on, with any features that are known of it."""
        place = own.key(whole, exact=own.bounds == own.annotation.grid), replace(domain, used=())
        known = self._images.get(place) or self._shown.get(place)
        self._shown = {place: known or classifier_image_of(own.frame(whole), domain)}
        return self._shown[place]


def domain_for(frames: list[Frame], settings: Settings) -> Domain:
    """Three equal channels count as one, unless the user has chosen among them."""
    domain, first = domain_of(frames), frames[0]
    if settings.channels and domain.channels == 1:
        return replace(domain, channels=len(first.pixels), channel_names=first.names)
    return domain


def classifier_image_of(frame: Frame, domain: Domain) -> ClassifierImage:
    try:
        return classifier_image(frame, domain)[0]
    except InputError as error:
        raise InputError(f"{frame.name}: {error}") from error
