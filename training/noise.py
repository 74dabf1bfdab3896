"""Random fields, from which the scenes take their textures."""

import numpy as np
from scipy import fft, ndimage

from training.shapes import log_uniform


def field(random, side, scale, stretch=1.0):
    """Noise of deviation 1, with grains of that scale."""
    y, x, angle = fft.fftfreq(side)[:, None], fft.rfftfreq(side), random.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    gains = np.exp(-2 * (np.pi * scale) ** 2 * ((stretch * along) ** 2 + across**2))
    gains[0, 0] = 0
    spectrum = fft.rfft2(random.standard_normal((side, side), np.float32)) * gains
    values = fft.irfft2(spectrum, (side, side))
    return values / (values.std() + 1e-20)


def fibres(random, side, radius):
    values = field(random, side, log_uniform(random, 0.07, 0.4) * radius, random.uniform(2, 9))
    bends = [random.uniform(0, 2) * radius * field(random, side, 3 * radius) for _ in range(2)]
    return ndimage.map_coordinates(values, np.indices(values.shape) + bends, order=1, mode="wrap")


def debris(random, side, radius):
    specks = np.zeros((side, side))
    count = random.poisson(random.choice([0, 4, 30]))
    specks[*random.integers(side, size=(2, count))] = random.exponential(0.5, count)
    width = max(random.uniform(0.04, 0.13) * radius, 0.5)
    return ndimage.gaussian_filter(specks, width) * 2 * np.pi * width**2
