"""Generated wells of one experiment: soft nuclei at random places, under a camera's noise."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Well(NamedTuple):
    image: np.ndarray
    seeds: np.ndarray
    truth: np.ndarray
    centres: np.ndarray


def well(seed=0, shape=(192, 224), count=10, radius=11.0, spacing=None, noise=4.0):
    """Nuclei about 100 above a background of 200. Three have dabs, and a line lies between."""
    random, steps = np.random.default_rng(seed), np.array(spacing or (1,) * len(shape), float)
    grid = np.ogrid[tuple(map(slice, shape))]
    signal, centres = np.zeros(shape, np.float32), []
    margins = np.minimum(1.3 * radius, (np.array(shape) - 1) * steps / 2)
    while len(centres) < count:
        centre = random.uniform(margins, (np.array(shape) - 1) * steps - margins)
        if all(np.linalg.norm(centre - other) > 2.7 * radius for other in centres):
            centres.append(centre)
            squares = sum((g * s - c) ** 2 for g, s, c in zip(grid, steps, centre, strict=True))
            signal[squares < radius**2] = random.uniform(80, 120)
    inside, seeds = signal > 0, np.zeros(shape, np.uint8)
    centres = np.round(np.reshape(centres, (-1, len(shape))) / steps).astype(int)
    plane = tuple(centres[0, :-2]) if count else (0,) * (len(shape) - 2)
    seeds[plane][shape[-2] // 2 : shape[-2] // 2 + 2] = seeds[plane][:, 3:5] = 1
    seeds[ndimage.maximum_filter(inside, 5)] = 0
    for *z, y, x in centres[:3]:
        seeds[(*z, slice(y - 1, y + 2), slice(x - 4, x + 5))] = 2
    image = 200 + ndimage.gaussian_filter(signal, 1 / steps) + random.normal(0, noise, shape)
    return Well(image.astype(np.uint16), seeds, inside.astype(np.uint8) + 1, centres)
