"""Images with dabs and true objects, and the textbook way to count them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

import napari_egsis as egsis
from benchmarks.sets import DATA
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.io.labels import open_image, open_labels

KINDS = ("bacteria", "cornea", "hela", "pebbles", "worms")


@dataclass(frozen=True)
class Field:
    image: np.ndarray
    seeds: np.ndarray | None
    truth: np.ndarray


@cache
def fields(name):
    found = []
    for path in sorted((DATA / name / "images").iterdir()):
        seeds, truth = (DATA / name / role / f"{path.stem}.tif" for role in ("seeds", "instances"))
        seeds = open_labels(seeds).read() if seeds.exists() else None
        found.append(Field(open_image(path).read(), seeds, open_labels(truth).read()))
    return found


def grey(image):
    return image.mean(axis=-1) if image.ndim == 3 else image


def textbook(image, bright, radius):
    """Otsu's threshold, the distance map, its peaks and a watershed."""
    mask = (image > threshold_otsu(image)) == bright
    depth, markers = ndimage.distance_transform_edt(mask), np.zeros(mask.shape, np.int32)
    peaks = peak_local_max(depth, max(round(radius), 1), labels=mask, exclude_border=False)
    markers[*peaks.T] = 1 + np.arange(len(peaks))
    return watershed(-depth, markers, mask=mask)


def textbook_for(field):
    """It is told the objects' side, and the largest radius that `fit` takes from the dabs."""
    image = grey(field.image)
    bright = image[field.seeds > 1].mean() > image[field.seeds == 1].mean()
    sizes = model_of(egsis.fit([field.image], [field.seeds])).morphology
    radius = max(sizes.larger, default=sizes.radius)
    return lambda other: textbook(grey(other), bright, 0.8 * radius)
