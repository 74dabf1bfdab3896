"""Generated fluorescence wells, with a DNA channel, a marker channel and known phenotypes."""

import numpy as np
from scipy import ndimage

PHENOTYPES = ("marker", "nuclear", "punctate", "elongated")
_CELL = 44


def well(phenotype, classes, seed, *, exposure=1.0):
    """The (y, x, 2) uint16 image and its nuclei. Nucleus n has the class `classes[n - 1]`.

    Class 0 is a plain cell, and class 1 has the phenotype. Size, brightness and shading vary.
    """
    random = np.random.default_rng(seed)
    side = int(np.ceil(np.sqrt(len(classes))))
    objects, light = np.zeros((side * _CELL,) * 2, int), np.zeros((2, side * _CELL, side * _CELL))
    for number, own in enumerate(classes):
        box = tuple(slice(n * _CELL, (n + 1) * _CELL) for n in divmod(number, side))
        mask, light[:, *box] = _cell(phenotype if own else None, phenotype, random)
        objects[box][mask] = number + 1
    shading = 1 + 0.15 * np.sin(np.arange(side * _CELL) / 90 + random.uniform(0, 6))
    light = (ndimage.gaussian_filter(light, (0, 1, 1)) + 30) * shading * exposure
    return np.moveaxis(random.poisson(light) + 100, 0, -1).astype(np.uint16), objects


def _cell(shown, assay, random):
    y, x = np.indices((_CELL, _CELL)) - _CELL / 2 - random.uniform(-3, 3, (2, 1, 1))
    angle, radius = random.uniform(0, np.pi), 7 * random.lognormal(0, 0.15)
    aspect = random.uniform(1.8, 2.6) if shown == "elongated" else random.uniform(1, 1.4)
    along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
    distance = np.sqrt(along**2 / aspect + across**2 * aspect) / radius
    nucleus, cytoplasm = distance < 1, (distance >= 1) & (distance < 2)
    grain = 1 + 0.4 * ndimage.gaussian_filter(random.normal(size=(2, _CELL, _CELL)), (0, 1.5, 1.5))
    marker = nucleus + 0.3 * cytoplasm
    if assay == "marker":
        marker = marker * (1 if shown else 0.12)
    elif assay == "nuclear":
        marker = nucleus + 0.6 * cytoplasm if shown else 0.7 * nucleus + cytoplasm
    elif shown == "punctate":
        foci = random.choice(np.flatnonzero(distance < 0.8), random.integers(2, 7))
        marker.flat[foci] += 8
        marker *= nucleus.sum() / marker[nucleus].sum()
    levels = random.lognormal(np.log([400, 200]), [0.25, 0.35])
    return nucleus, np.array([nucleus, marker]) * grain * levels[:, None, None]
