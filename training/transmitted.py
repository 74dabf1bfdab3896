"""Paint unstained cells, bacteria and worms, in phase contrast, DIC or bright field."""

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.segmentation import expand_labels

from training.noise import debris, field
from training.shapes import contacts, log_uniform


def transmitted(random, bodies, labels, radius):
    side, slender = len(labels), np.median([max(b.depth.shape) / b.radius for b in bodies]) > 9
    light, labels = _light(random, labels)
    if random.random() < 0.65:  # Neighbors spread into the gaps between them.
        closed = ndimage.distance_transform_edt(expand_labels(labels, radius / 2)) > radius / 2
        labels = np.where(closed, expand_labels(labels, radius / 2), labels)
    thickness = _thickness(random, bodies, labels, radius, slender)
    thickness += debris(random, side, 1.5 * radius)
    thickness += log_uniform(random, 0.002, 0.04) * field(
        random, side, log_uniform(random, 1, radius)
    )
    shares = [0.45, 0.1, 0.45] if slender else [0.5, 0.25, 0.25]
    optics = [_phase_contrast, _dic, _bright_field][random.choice(3, p=shares)]
    contrast = optics(
        random, thickness, radius * (1.6 if slender and optics is _phase_contrast else 1)
    )
    contrast *= log_uniform(random, 0.25, 0.9) / np.quantile(np.abs(contrast), 0.99)
    return light * np.exp(contrast), labels, np.zeros(labels.shape, bool)


def _light(random, labels):
    """Uneven light, perhaps with the shadow of the well's wall, and the objects inside the well."""
    side = len(labels)
    light = np.exp(log_uniform(random, 0.01, 0.25) * field(random, side, side / 4))
    if random.random() > 0.25:
        return light, labels
    centre, reach = random.uniform(0.25, 0.75, (2, 1, 1)) * side, random.uniform(0.5, 0.8) * side
    beyond = np.hypot(*(np.indices(labels.shape) - centre)) - reach
    wall = expit(-beyond / log_uniform(random, 0.7, 6)) * expit(0.3 - 8 * beyond / side)
    return light * (0.1 + 0.9 * wall), labels * ~np.isin(labels, labels[beyond > 0])


def _thickness(random, bodies, labels, radius, slender):
    """The optical thickness: a dome with a flat rim, a nucleus and granules in each cell."""
    side = len(labels)
    depth = ndimage.distance_transform_edt((labels > 0) & ~contacts(labels))
    radii = np.array([1, *(body.radius for body in bodies)])[labels]
    inward = (depth / radii).clip(0, 1)
    flat = 0 if slender else random.choice([0, random.uniform(0.2, 0.85)], p=[0.3, 0.7])
    flatness = (flat * random.uniform(0.4, 1.3, len(bodies) + 1)).clip(0, 0.93)[labels]
    shift = 0.15 * field(random, side, radius / 2)
    body = expit((inward + shift - random.uniform(0.25, 0.6)) / random.uniform(0.05, 0.2))
    dome = np.sqrt(inward * (2 - inward)) ** random.uniform(0.4, 1.5)
    thickness = (1 - flatness) * dome + flatness * body * (labels > 0)
    if not slender and random.random() < 0.7:
        spots = expit(8 * (field(random, side, 0.1 * radius) - 1.2))
        nuclei = expit((inward - random.uniform(0.5, 0.75)) / 0.03)
        thickness += nuclei * (random.uniform(-0.3, 0.15) + random.uniform(0, 0.5) * spots)
    grain = field(random, side, max(log_uniform(random, 0.03, 0.15) * radius, 0.5))
    grain += field(random, side, 0.35 * radius) * random.uniform(0, 1.5)
    thickness += log_uniform(random, 0.01, 0.16) * grain * (labels > 0) * (0.4 + thickness)
    if random.random() < 0.5:  # A wall, or the ruffled edge of a spreading cell.
        rim = np.exp(-(((depth - 1) / max(0.07 * radius, 0.8)) ** 2)) * (labels > 0)
        thickness += random.uniform(0, 0.3) * rim * np.exp(0.6 * field(random, side, radius / 3))
    thickness *= np.exp(random.normal(0, random.uniform(0.05, 0.3), len(bodies) + 1))[labels]
    # Where cells press on each other, the dip between them is shallow in places.
    pressed = expit(random.normal(-0.7, 1) + field(random, side, radius))
    closed = ndimage.grey_closing(thickness, int(radius) | 1)
    between = ndimage.gaussian_filter(contacts(labels).astype(float), max(radius / 5, 1))
    return thickness + pressed * (closed - thickness) * (4 * between / (between.max() + 1e-9)).clip(
        0, 1
    )


def _phase_contrast(random, thickness, radius):
    """Thick parts are dark and have a bright halo. The thickest ones may turn bright."""
    halo = ndimage.gaussian_filter(thickness, log_uniform(random, 0.1, 0.9) * radius + 0.6)
    phase = ndimage.gaussian_filter(thickness, 0.5) - random.uniform(0.75, 1) * halo
    phase /= np.abs(phase).max()
    return -phase + random.choice([0, 0.5, 1.5]) * phase**2


def _dic(random, thickness, radius):
    """A relief that is lit from one side."""
    turn, blur = random.uniform(0, 2 * np.pi), max(random.uniform(0.02, 0.1) * radius, 0.6)
    y, x = np.gradient(ndimage.gaussian_filter(thickness, blur))
    return y * np.sin(turn) + x * np.cos(turn) + random.normal(0, 0.2) * thickness / radius


def _bright_field(random, thickness, radius):
    """Thick parts absorb, and edges out of focus have a bright and a dark fringe."""
    fringe = ndimage.gaussian_laplace(thickness, max(random.uniform(0.05, 0.25) * radius, 0.7))
    absorbed = random.choice([0.1, 0.5, 1]) * thickness
    return random.normal(0, 0.6) * fringe / np.abs(fringe).max() - absorbed
