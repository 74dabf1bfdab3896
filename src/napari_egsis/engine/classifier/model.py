"""All that a classifier has learned, and whether an image fits it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.cutting import Smoothing
from napari_egsis.engine.classifier.features.filters import COUNT
from napari_egsis.engine.classifier.features.normalisation import ChannelStatistics
from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.classifier.features.tokens import Tokens
from napari_egsis.engine.classifier.regression import LinearWeights
from napari_egsis.engine.instances.morphology import Morphology
from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

MAX_CLASSES, MAX_CHANNELS = 32, 64
_SAME_SIZE, _FARTHEST = 1.05, 8
"""Pixel sizes within the first ratio count as equal, and those beyond the second are refused."""


@dataclass(frozen=True)
class Domain:
    """The images that a classifier is for."""

    ndim: int
    channels: int
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    channel_names: tuple[str, ...] = ()
    channel_axis: int | None = None
    """The axis that held the channels in the arrays of the fit."""
    used: tuple[int, ...] = ()
    """The channels that the classifier looks at, if not all."""

    def scene(self, pixels: Any, spacing: tuple[float, ...] | None) -> ResampledImage:
        """Resample (channel, z, y, x) `pixels` to the fit's spacing, if both spacings are known."""
        if len(pixels) != self.channels:
            raise InputError(
                f"The classifier is for images of {self.describe_channels()}, and this one has "
                f"{len(pixels)}. Give it the same channels (--channels in the command), say "
                "which axis holds them, or fit a classifier on images like this."
            )
        zoom, own = np.ones(3), np.array(self.spacing or (1.0,) * self.ndim)
        if spacing and self.spacing:
            ratios = np.divide(spacing, own)
            if np.abs(np.log(ratios)).max() > np.log(_FARTHEST * _SAME_SIZE):
                raise InputError(
                    f"The classifier is for pixels of {self._size(self.spacing)}, and this image "
                    f"has {self._size(spacing)}: more than {_FARTHEST} times apart. Check the "
                    "pixel size and its unit, or fit a classifier on images like this."
                )
            zoom[-self.ndim :] = np.where(np.abs(np.log(ratios)) < np.log(_SAME_SIZE), 1, ratios)
        relative = (np.inf,) * (3 - self.ndim) + tuple((own / own.min()).round(4).tolist())
        used = self.used or tuple(range(self.channels))
        return ResampledImage(pixels, Pyramid.of(relative), tuple(zoom.tolist()), used)

    def check_ndim(self, ndim: int) -> None:
        if ndim < self.ndim:
            raise InputError(
                "The classifier is for volumes, and this image is a plane or a series of planes. "
                "Fit one on images like this, or say which axis is Z."
            )

    def channel_name(self, used: int) -> str:
        """The name, or else the number from 1, of one of the channels that are used."""
        channel = self.used[used] if self.used else used
        return self.channel_names[channel] if self.channel_names else str(channel + 1)

    def describe_channels(self) -> str:
        names = f" ({', '.join(self.channel_names)})" * bool(self.channel_names)
        return f"{self.channels} channel{'s' * (self.channels > 1)}{names}"

    def _size(self, spacing: tuple[float, ...]) -> str:
        return " × ".join(f"{step:.4g}" for step in spacing) + f" {self.unit}" * bool(self.unit)


@dataclass(frozen=True, eq=False)
class Model:
    domain: Domain
    ids: tuple[int, ...]
    """The class ids, ascending. The first is the background."""
    channel_stats: tuple[ChannelStatistics, ...]
    """The statistics of each channel that is used."""
    filters: LinearWeights
    """The regression for the classes or, with `class_filters`, for objects against background."""
    smoothing: Smoothing
    morphology: Morphology
    dinov2: tuple[Tokens, LinearWeights] | None = None
    class_names: tuple[str, ...] = ()
    class_filters: LinearWeights | None = None
    """The regression that tells classes of objects apart. Dim negatives are its first class."""
    trained: TrainedNetwork | None = None
    """A network that finds the objects or the classes in place of the regression."""

    @property
    def trained_for_objects(self) -> TrainedNetwork | None:
        return self.trained if self.trained and self.trained.finds_objects else None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(self.ids[-1])

    @property
    def id_array(self) -> Array:
        return np.array(self.ids, self.dtype)

    @property
    def allows_mending(self) -> bool:
        """Whether a time-lapse's masks may be mended. Not if a cell that fades is negative."""
        return not self.has_dim_negatives

    @property
    def has_dim_negatives(self) -> bool:
        """Whether dimmer objects of the painted kind count as background."""
        return bool(self.class_filters and self.class_filters.classes[-1] + 1 == len(self.ids))

    @property
    def by_brightness(self) -> bool:
        """Whether the stored brightness alone tells the classes of objects apart."""
        usual = COUNT * len(self.channel_stats)
        return bool(self.class_filters and not self.class_filters.weights[:, :usual].any())

    def with_split_settings(self, settings: Settings) -> Self:
        """The model with the settings `parting` and `min_size`, which need no new fit."""
        own = replace(self.morphology, parting=settings.parting, min_size=settings.min_size)
        return self if own == self.morphology else replace(self, morphology=own)

    def marks(self, seeds: Array) -> Array:
        """Convert seeds to marks: 1 + the class index of each painted pixel, and 0 elsewhere."""
        marks, painted = np.zeros(seeds.shape, np.uint8), seeds > 0
        ids, numbers = np.unique(seeds[painted], return_inverse=True)
        if unknown := sorted(set(ids.tolist()) - set(self.ids)):
            raise InputError(
                f"The seeds have the class {unknown[0]}, and the classifier knows only "
                f"{', '.join(map(str, self.ids))}. Fit or train it again with these seeds."
            )
        marks[painted] = np.array([self.ids.index(i) + 1 for i in ids.tolist()], np.uint8)[numbers]
        return marks
