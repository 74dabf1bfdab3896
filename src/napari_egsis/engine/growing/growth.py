"""Grow cells around nuclei: by a distance, or along the image's evidence."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

GrowthExample = tuple[ClassifierImage, Window, Array, Array | None]
"""An image, a window of it, and the nuclei and the seeds in that window."""
_REACH = 6


def expand(nuclei: Array, distance: float, spacing: Sequence[float]) -> Array:
    """Give each pixel within `distance` of a nucleus the id of the nearest one."""
    if not nuclei.any():
        return nuclei.copy()
    away, nearest = ndimage.distance_transform_edt(nuclei == 0, spacing, return_indices=True)
    return nuclei[*nearest] * (away <= distance * (1 + 1e-9))


@dataclass(frozen=True, eq=False)
class Growth:
    """What tells cells from the background, and how far they reach."""

    model: Model
    reach: float

    @classmethod
    def fit(
        cls,
        examples: Sequence[GrowthExample],
        domain: Domain,
        settings: Settings,
        progress: Progress = silent,
        classifier: Model | None = None,
        distance: float | None = None,
    ) -> Self:
        """Learn from the strokes, or use a `classifier`. `distance` limits the growth."""
        taught, radii = [], []
        for image, window, nuclei, seeds in examples:
            if not nuclei.any():
                continue
            areas = np.unique(nuclei[nuclei > 0], return_counts=True)[1]
            radii.append(radius := float(np.sqrt(np.median(areas) / np.pi)))
            away = ndimage.distance_transform_edt(nuclei == 0)
            marks = (away >= min(3 * radius, np.quantile(away, 0.95))).astype(np.uint8)
            marks[(away > 0) & (away <= max(radius / 3, 1))] = 2
            marks = marks if seeds is None else np.where(seeds > 0, np.minimum(seeds, 2), marks)
            taught.append(Example(image, marks, window.starts))
        if not taught:
            raise InputError("There are no nuclei to grow cells around. Find the nuclei first.")
        model = classifier or learn(taught, domain, settings, progress)
        step = min(model.domain.spacing or (1.0,))
        return cls(model, _REACH * float(np.mean(radii)) if distance is None else distance / step)

    @property
    def domain(self) -> Domain:
        return self.model.domain

    @property
    def halo(self) -> int:
        """The pixels along y and x that `cells` must see around a tile."""
        return int(np.ceil(2 * self.reach))

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(ascii(_plain(self)).encode()).hexdigest()[:16]

    def cells(
        self,
        image: ClassifierImage,
        window: Window,
        nuclei: Array,
        seeds: Array | None,
        tick: Callable[[], None] = lambda: None,
    ) -> Array:
        """The cells in a window, under the ids of their nuclei."""
        if not nuclei.any():
            return nuclei.copy()
        inside = image.prediction(self.model).tile(window, None, tick).classes > 0
        if seeds is not None:
            inside = np.where(seeds > 0, seeds > 1, inside)
        away = ndimage.distance_transform_edt(nuclei == 0)
        ids = np.union1d(nuclei, np.zeros(1, nuclei.dtype))
        mask = (inside & (away <= self.reach)) | (nuclei > 0)
        return ids[watershed(away, ids.searchsorted(nuclei), mask=mask)]


def _plain(value: Any) -> Any:
    """A model as nested lists of plain values, with a hash for each array."""
    if is_dataclass(value):
        return [_plain(getattr(value, one.name)) for one in fields(value) if one.repr]
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return _plain(sorted(value.items()))
    if isinstance(value, tuple | list):
        return [_plain(one) for one in value]
    return value.item() if isinstance(value, np.generic) else value
