"""Generated wells of nine cells, each with a nucleus, cytoplasm and a known number of foci."""

import numpy as np
import tifffile
from scipy import ndimage

SHAPE = (168, 168)
PLACES = [(28 + 56 * row, 28 + 56 * column) for row in range(3) for column in range(3)]
CENTRES = tuple(np.transpose(PLACES))
Y, X = np.indices(SHAPE)
NUCLEI, CELLS = (
    sum(n * (np.hypot(Y - y, X - x) < radius) for n, (y, x) in enumerate(PLACES, 1))
    for radius in (13, 22)
)
FOCI = np.array([0, 1, 2, 3, 4, 0, 1, 2, 3])
"""The number of foci in each nucleus. One more lies outside all cells."""
STRAY = (56, 56)
_OFFSETS = ((-5, -5), (5, 5), (-5, 5), (5, -5))


def foci_of(counts=FOCI):
    own = zip(PLACES, counts, strict=True)
    return [(y + dy, x + dx) for (y, x), count in own for dy, dx in _OFFSETS[:count]]


def field(ratios=2.0, counts=FOCI, seed=0):
    """The channels DNA, protein and foci. The protein is `ratios` times brighter in the nuclei."""
    random, spots = np.random.default_rng(seed), np.zeros(SHAPE)
    spots[*np.transpose([*foci_of(counts), STRAY])] = 6000
    protein = np.where(NUCLEI, np.append(0, np.broadcast_to(ratios, 9))[NUCLEI], CELLS > 0) * 600
    planes = [1000.0 * (NUCLEI > 0), protein, spots]
    blurred = [ndimage.gaussian_filter(x, s) for x, s in zip(planes, (0.7, 0.7, 1.3), strict=True)]
    return (np.array(blurred) + random.normal(40, 6, (3, *SHAPE))).astype(np.uint16)


def write(path, *arguments, **options):
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    metadata["Channel"] = {"Name": ["dna", "protein", "foci"]}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(
        path, field(*arguments, **options), ome=True, photometric="minisblack", metadata=metadata
    )


def nucleus_dabs():
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[55:58, 5:160] = seeds[27:30, 43:49] = 1
    for y, x in PLACES[:5]:
        seeds[y - 4 : y + 5, x - 4 : x + 5] = 2
    return seeds


def focus_dabs(label):
    seeds = np.zeros(SHAPE, np.uint8)
    for y, x in foci_of()[:5]:
        seeds[y - 1 : y + 2, x - 1 : x + 2] = label
    return seeds
