"""Generated images whose truth is exact: 1 is background, and 2 and up are objects."""

import numpy as np
from scipy import ndimage
from skimage.draw import ellipse

from napari_egsis.engine.compiled import Array

VOLUME_SPACING = (3.0, 1.0, 1.0)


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
    """Fluorescent nuclei of uneven brightness in a narrow uint16 range, and their centres."""
    rng, shape = np.random.default_rng(2), (400, 520)
    grid = np.mgrid[35:390:66, 35:510:64].reshape(2, -1).T
    centres = rng.permutation(grid)[:36] + rng.integers(-12, 13, (36, 2))
    glow = np.zeros(shape)
    for row, column in centres:
        radii, angle = rng.uniform((11, 15), (14, 19)), rng.uniform(-3, 3)
        glow[ellipse(row, column, *radii, shape, angle)] = rng.uniform(350, 800)
    light = ndimage.gaussian_filter(glow * (1 + 0.12 * _noise(rng, shape, 2)), 1.2)
    image = 33000 + light + 15 * _noise(rng, shape, 40) + rng.normal(0, 22, shape)
    return image.astype(np.uint16), (glow > 0).astype(np.uint8) + 1, centres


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
