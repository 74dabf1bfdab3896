"""Generated images whose truth is exact. In a truth of classes, 1 is background."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_egsis.core.arrays import Array
from napari_egsis.plugin.contributions.colony import colony

VOLUME_SPACING = (3.0, 1.0, 1.0)
_CLUMPS = (
    *((70, 150, 2), (205, 60, 1), (225, 290, 1), (60, 330, 1), (45, 50, 1), (62, 245, 3)),
    *((75, 440, 5), (215, 170, 4), (200, 375, 2), (190, 478, 1), (320, 70, 3), (345, 180, 2)),
    *((325, 285, 4), (310, 440, 6), (105, 45, 1), (368, 365, 1), (283, 205, 1), (172, 255, 1)),
)
"""Each clump's row, column and number of nuclei."""


def _noise(
    rng: np.random.Generator, shape: tuple[int, ...], sigma: float | tuple[float, ...]
) -> Array:
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return field / field.std()


def textured_scene() -> tuple[Array, Array]:
    """A striped five-lobed leaf on mottled ground."""
    rng, shape = np.random.default_rng(1), (320, 420)
    y, x = np.indices(shape) - np.array([160, 210])[:, None, None]
    inside = np.hypot(y, x / 1.2) < 95 + 26 * np.cos(5 * np.arctan2(y, x)) + 4 * _noise(
        rng, shape, 7
    )
    ground = np.add((112, 104, 78), _noise(rng, shape, 3)[..., None] * (20, 17, 13))
    leaf = np.add((88, 128, 70), np.sin((x + y) / 2.5)[..., None] * (20, 24, 12))
    image = np.where(inside[..., None], leaf, ground) + rng.normal(0, 5, (*shape, 3))
    return image.clip(0, 255).astype(np.uint8), inside.astype(np.uint8) + 1


def nuclei_scene() -> tuple[Array, Array, Array]:
    """Fluorescent nuclei in a narrow uint16 range; an id for each, from 1; and their centres.

    They lie alone, in pairs and in clumps, and are flattened where they press on each other.
    """
    rng, shape = np.random.default_rng(2), (400, 520)
    centres = _nuclear_centres(rng)
    truth = _ellipses(rng, shape, centres)
    light = _stained(rng, truth, len(centres))
    image = 33000 + light + 12 * _noise(rng, shape, 40) + rng.normal(0, np.sqrt(300 + light))
    return image.astype(np.uint16), truth, centres


def marker_scene() -> tuple[Array, Array, Array, Array]:
    """A channel of nuclei and one of a marker; their ids and centres; and which have the marker."""
    rng, shape = np.random.default_rng(4), (300, 400)
    centres = np.rint(_scattered(rng, (5, 7), shape, 11)).astype(int)
    positive = rng.permutation(len(centres)) < 14
    truth = _ellipses(rng, shape, centres)
    amounts = np.where(positive, rng.uniform(450, 800, len(centres)), 25)
    marker = np.append(0, amounts)[truth] * (1 + 0.15 * _noise(rng, shape, 2))
    light = np.stack([_stained(rng, truth, len(centres)), ndimage.gaussian_filter(marker, 1.1)])
    return _recorded(rng, light), truth, centres, positive


def time_lapse_scene() -> tuple[Array, Array, dict[int, int]]:
    """Frames of nuclei that move and divide; an id for each track; and each daughter's mother."""
    light, truth, mothers = colony()
    return _recorded(np.random.default_rng(5), light), truth, mothers


def _scattered(
    rng: np.random.Generator, counts: tuple[int, int], shape: tuple[int, int], jitter: float
) -> Array:
    """Places on a grid of `counts` rows and columns, each moved by up to `jitter` pixels."""
    places = (np.indices(counts).reshape(2, -1).T + 0.5) * np.divide(shape, counts)
    return np.asarray(places + rng.uniform(-jitter, jitter, places.shape))


def _ellipses(rng: np.random.Generator, shape: tuple[int, int], centres: Array) -> Array:
    """An uneven ellipse around each centre, with ids from 1."""
    pixels = np.indices(shape) + 0.7 * np.array([_noise(rng, shape, 7) for _ in shape])
    radius, truth = np.ones(shape), np.zeros(shape, np.uint8)
    for label, centre in enumerate(centres, 1):
        near = tuple(slice(max(n - 30, 0), n + 30) for n in centre)
        y, x = pixels[:, *near] - centre[:, None, None]
        turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
        own = np.hypot(turned.real / rng.uniform(16, 20), turned.imag / rng.uniform(12.5, 15))
        truth[near][own < radius[near]] = label
        radius[near] = np.minimum(radius[near], own)
    return truth


def _stained(rng: np.random.Generator, truth: Array, count: int) -> Array:
    """The light of a DNA stain in `count` nuclei, with dark nucleoli and a faint halo."""
    depth = ndimage.distance_transform_edt(~find_boundaries(truth, mode="inner"))
    thickness = (truth > 0) * (1 - 0.45 * np.exp(-depth / 2.5))
    nucleoli = np.clip(_noise(rng, truth.shape, 2.5) - 1.3, 0, 1) * (depth > 3)
    chromatin = 1 + 0.1 * _noise(rng, truth.shape, 1.3) - 0.45 * nucleoli
    glow = rng.uniform(450, 850, count + 1)[truth] * thickness * chromatin
    return np.asarray(ndimage.gaussian_filter(glow, 1.1) + 0.1 * ndimage.gaussian_filter(glow, 8))


def _recorded(rng: np.random.Generator, light: Array) -> Array:
    """What a camera records: the light with an offset and noise."""
    return np.asarray(200 + light + rng.normal(0, np.sqrt(300 + light)), np.uint16)


def _nuclear_centres(rng: np.random.Generator) -> Array:
    """The nuclei's centres, clump by clump. Each nucleus touches an earlier one of its clump."""
    centres = []
    for row, column, count in _CLUMPS:
        clump = [complex(row, column)]
        while len(clump) < count:
            place = rng.choice(clump) + 26 * np.exp(2j * np.pi * rng.random())
            if np.abs(np.subtract(clump, place)).min() > 25:
                clump.append(place)
        centres += list(np.add(clump, clump[0] - np.mean(clump)))
    return np.rint([np.real(centres), np.imag(centres)]).astype(int).T


def volume_scene() -> tuple[Array, Array]:
    """A chamber (4) inside a wall (3), with a second chamber (2) beside it, in thick slices."""
    rng, shape = np.random.default_rng(3), (24, 112, 128)
    z, y, x = np.indices(shape)
    z = (z - 12) * VOLUME_SPACING[0]
    radius = np.sqrt((z / 1.1) ** 2 + (y - 56) ** 2 + (x - 76) ** 2)
    beside = (z / 27) ** 2 + ((y - 56) / 33) ** 2 + ((x - 44) / 24) ** 2 < 1
    truth = np.select([radius < 19, radius < 29, beside], [4, 3, 2], 1).astype(np.uint8)
    tissue = np.array([0, 0.42, 0.72, 0.15, 0.85])[truth] + 0.04 * _noise(rng, shape, (1, 5, 5))
    image = ndimage.gaussian_filter(tissue, (0, 0.8, 0.8)) + rng.normal(0, 0.035, shape)
    return image.astype(np.float32), truth
