"""Paint solid grains, such as pebbles, seeds or particles, that lie on or in a rough ground."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from training.noise import field
from training.shapes import lay_out, log_uniform


def grains(random, bodies, labels, radius):
    side, count, inside = len(labels), len(bodies) + 1, labels > 0
    fines = lay_out(random, side // 2, max(radius / 4, 1.6), "blob", random.uniform(0, 0.3), 0.3)[1]
    fines = np.tile(fines, (3, 3))[:side, :side] * ~inside
    relief = _relief(random, bodies, labels, radius, fines)
    tint = random.uniform(0, 0.25)
    ground = random.uniform(-1.2, -0.3) + random.normal(0, tint, 3)
    usual = ground.mean() + random.normal(0, 0.3) + random.normal(0, tint / 2, 3)
    shades, hues = log_uniform(random, 0.08, 0.45), random.uniform(0.1, 0.6) * tint
    colors = usual + random.normal(0, shades, (count, 1)) + random.normal(0, hues, (count, 3))
    colors[0] = ground
    albedo = (
        colors[labels] + (random.normal(0, shades, fines.max() + 1)[fines] * (fines > 0))[..., None]
    )
    # Dust gives parts of the grains the ground's color.
    dust = expit(2 * field(random, side, radius / 2) + random.uniform(-6, 0))[..., None]
    albedo += dust * (ground - albedo) + hues / 2 * np.dstack(
        [field(random, side, radius) for _ in "rgb"]
    )
    mottle = log_uniform(random, 0.02, 0.12) * np.exp(random.normal(0, 0.5, count))
    mottle[0] = log_uniform(random, 0.03, 0.2)
    albedo += (mottle[labels] * _rough(random, side, radius, 0))[..., None]
    image = np.exp(albedo) * _lit(random, relief, radius)[..., None]
    image = image.clip(0, random.uniform(0.9, 2)) ** random.uniform(0.6, 1)
    return (
        image if random.random() < 0.7 else image.mean(axis=2),
        labels,
        np.zeros(labels.shape, bool),
    )


def _rough(random, side, radius, power):
    """Noise with grains of many sizes. A higher power favors the coarse ones."""
    scales = np.geomspace(0.6, radius, 4)
    return sum((s / radius) ** power * field(random, side, s) for s in scales) / 2


def _relief(random, bodies, labels, radius, fines):
    """The height in pixels. Grains are domes that stand more or less proud of the ground."""
    side, proud = len(labels), random.uniform(0.2, 0.9)
    relief = log_uniform(random, 0.05, 0.6) * radius * _rough(random, side, radius, 0.8)
    relief += ndimage.gaussian_filter(proud * radius / 4 * (fines > 0), 0.8)
    smooth, dents = ndimage.gaussian_filter(relief, radius), _rough(random, side, radius, 1)
    for number, body in enumerate(bodies, 1):
        inward, window = body.depth.clip(0, 1), body.window
        dome = (inward * (2 - inward)) ** random.uniform(0.25, 0.6) + random.uniform(0, 0.3)
        own = (
            smooth[window] + proud * random.uniform(0.5, 1.2) * min(body.radius, 2 * radius) * dome
        )
        own += random.uniform(0, 0.12) * radius * dents[window]
        np.copyto(relief[window], own, where=labels[window] == number)
    return relief


def _lit(random, relief, radius):
    """Light from one side, with soft shadows, and darkness in the crevices."""
    turn, slant = random.uniform(0, 2 * np.pi), random.uniform(0, 1.2)
    toward = np.array([np.sin(turn), np.cos(turn)])
    slopes = np.array(np.gradient(relief))
    direct = (1 - slant * np.tensordot(toward, slopes, 1)) / np.sqrt(
        1 + np.square(slopes).sum(axis=0)
    )
    over = np.max(
        [
            ndimage.shift(relief, -far * toward, order=0, mode="nearest") - far / (slant + 0.2)
            for far in np.linspace(1, radius, 5)
        ],
        axis=0,
    )
    direct = direct.clip(0) * ndimage.gaussian_filter(
        1.0 * (over < relief), log_uniform(random, 0.5, 3)
    )
    sunk = (ndimage.gaussian_filter(relief, radius / 3) - relief).clip(0) / radius
    sun = random.uniform(0.1, 0.7)
    return (sun * direct + 1 - sun) * np.exp(-random.uniform(0.5, 5) * sunk)
