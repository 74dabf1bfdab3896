"""Generated spots with known places, dabs on a few of them, and the score of a detection."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


@dataclass(frozen=True)
class Spots:
    image: np.ndarray
    seeds: np.ndarray
    places: np.ndarray
    sigma: np.ndarray

    def f1(self, found):
        """Found places match true ones one to one, within two sigmas or two pixels."""
        if not len(found):
            return 0.0
        reach = np.maximum(2 * self.sigma, 2)
        near = cdist(self.places / reach, np.asarray(found) / reach) <= 1
        return 2 * near[linear_sum_assignment(~near)].sum() / sum(near.shape)


def centers(labels):
    return np.array(ndimage.center_of_mass(labels > 0, labels, range(1, int(labels.max()) + 1)))


def _field(random, shape, sigma):
    field = ndimage.gaussian_filter(random.normal(size=shape), sigma, mode="wrap")
    return (field - field.mean()) / field.std()


def _nuclei(random, shape, sigma):
    """Ellipses on a loose grid, each with its own brightness, and with sharp edges."""
    found, grid, pitch = np.zeros(shape), np.indices(shape), 64 * sigma[-1] ** 0.5
    for corner in np.ndindex(*(int(n // pitch) for n in shape[-2:])):
        middle = [shape[0] / 2] * (len(shape) - 2) + [*(np.add(corner, 0.5) * pitch)]
        radii = [shape[0] * 0.4] * (len(shape) - 2) + [*random.uniform(0.3, 0.46, 2) * pitch]
        inside = (((grid.T - middle) / radii) ** 2).sum(axis=-1).T < 1
        found[inside] = random.uniform(0.6, 1.4)
    return found


def spots(
    seed,
    shape=(256, 256),
    sigma=1.5,
    count=80,
    *,
    peak=5.0,
    spread=1.0,
    sizes=1.0,
    apart=4.0,
    pairs=None,
    haze=0.0,
    nuclei=0.0,
    texture=0.04,
    rim=3.0,
    level=100.0,
    grain=0.0,
    brush=2,
):
    """Gaussian spots under Poisson noise, with dabs on five from their brighter half.

    A spot's peak is `peak` to `peak * spread` times the noise at its place, and its size is up to
    `sizes` times larger or smaller than `sigma`. Spots are `apart` sigmas from each other or more,
    but with `pairs`, each second one is that many sigmas from the one before. `haze` and `nuclei`
    are brightnesses as multiples of `level`. Spots keep `rim` sigmas from a nucleus's edge, and
    `grain` is a blur of the noise.
    """
    random, sigma = np.random.default_rng(seed), np.broadcast_to(sigma, len(shape)).astype(float)
    light, allowed = np.full(shape, level), np.ones(shape, bool)
    if haze:
        light += level * haze * np.exp(0.5 * _field(random, shape, 25))
    if nuclei:
        bodies = _nuclei(random, shape, sigma)
        allowed = ndimage.binary_erosion(bodies > 0, iterations=round(rim * sigma[-1]))
        bodies *= 1 + texture * _field(random, shape, 2.5 * sigma)
        light += level * nuclei * ndimage.gaussian_filter(bodies, sigma)
    places, free = np.zeros((0, len(shape))), np.argwhere(allowed)
    for _ in range(50 * count):
        if len(places) >= count:
            break
        new = free[random.integers(len(free))] + random.uniform(-0.5, 0.5, (1, len(shape)))
        if pairs:
            step = random.normal(size=len(shape))
            new = np.vstack([new, new + pairs * sigma * step / np.linalg.norm(step)])
        within = ((new >= 0) & (new <= np.subtract(shape, 1))).all()
        if within and (cdist(new / sigma, places / sigma) >= apart).all():
            places = np.vstack([places, new])
    pixels, heights = np.rint(places).astype(int), peak * spread ** random.random(len(places))
    for place, height in zip(places, heights * np.sqrt(light[*pixels.T]), strict=True):
        spot, widths = height, sigma * sizes ** random.uniform(-1, 1)
        for length, middle, width in zip(shape, place, widths, strict=True):
            spot = np.multiply.outer(
                spot, np.exp(-0.5 * ((np.arange(length) - middle) / width) ** 2)
            )
        light += spot
    noise = (
        _field(random, shape, grain) * np.sqrt(light) if grain else random.poisson(light) - light
    )
    seeds, grid = np.zeros(shape, np.uint8), np.indices(shape[-2:])
    brighter = np.argsort(-heights, kind="stable")[: max(len(places) // 2, 5)]
    for *plane, y, x in pixels[random.permutation(brighter)[:5]]:
        y, x = np.clip(np.add((y, x), random.integers(-1, 2, 2)), 0, np.subtract(shape[-2:], 1))
        seeds[*plane][np.hypot(grid[0] - y, grid[1] - x) <= brush] = 2
    return Spots((light + noise).astype(np.float32), seeds, places, sigma)
