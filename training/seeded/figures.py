"""Silhouettes that are put together from bodies, boxes, limbs and sticks."""

import cv2
import numpy as np

from training.shapes import log_uniform


def wandering(random, side, scale):
    """Smooth noise with a deviation of about 1, whose knots are `scale` pixels apart."""
    knots = int(np.clip(side / scale, 2, side))
    noise = random.standard_normal((knots, knots), np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)


def figure(random, side, centre, radius):
    """An image that numbers the figure's parts from 1, with the later ones in front."""
    parts, outlines = np.zeros((side, side), np.uint8), []
    boxy, limbs = random.choice([0, 0.3, 0.9]), random.choice([0, 0.4, 0.6, 0.8])
    tilt = random.normal(0, random.choice([0.03, 0.3, 2]))
    for number in range(1, random.choice([1, 3, 6, 10, 16], p=[0.07, 0.15, 0.28, 0.3, 0.2]) + 1):
        size, at = radius * random.uniform(1 - limbs / 1.3, 1), centre
        if outlines:
            host = outlines[int(len(outlines) * random.random() ** 2)]
            size = radius * log_uniform(random, 0.08, 0.7)
            at = host.mean(axis=0) + random.uniform(0.6, 1) * (random.choice(host) - host.mean(0))
        if outlines and random.random() < limbs:
            outline = _limb(random, at, at - centre, radius)
        else:
            outline = _body(random, at, size, tilt if random.random() < boxy else None)
        is_hole = len(outlines) > 1 and size < radius / 3 and random.random() < 0.08
        cv2.fillPoly(parts, [np.int32(outline * 16)], 0 if is_hole else number, shift=4)
        outlines.append(outline)
    return parts


def blob(random, side, centre, radius):
    """A figure that is only a body, like a cell."""
    outline = np.int32(16 * _body(random, centre, radius, None))
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [outline], 1, shift=4)


def roughened(random, parts):
    """Bend the outlines of a figure, and make them shaggy, or round their corners."""
    side, shifts = len(parts), np.indices(parts.shape, np.float32)[::-1].copy()
    for scale, most in ((60, 5), (18, 1.8), (6, 1.5)):
        if strength := most * max(random.uniform(-0.7, 1), 0) ** 2:
            shifts += [strength * wandering(random, side, scale) for _ in range(2)]
    parts = cv2.remap(parts, *shifts, cv2.INTER_NEAREST)
    return cv2.medianBlur(parts, 5) if random.random() < 0.6 else parts


def _body(random, at, size, tilt):
    """The (point, xy) outline of a rounded blob or a polygon, or with a `tilt` of a box."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    if tilt is not None:
        power = random.choice([3, 6, 30])
        radii = (np.abs(np.cos(turns)) ** power + np.abs(np.sin(turns)) ** power) ** (-1 / power)
    elif random.random() < 0.25:
        corners = random.integers(3, 9)
        turns = (np.arange(corners) + random.uniform(0, 0.8, corners)) * 2 * np.pi / corners
        radii = random.uniform(0.6, 1.25, corners)
    else:
        waves = np.arange(2, 8)[:, None]
        heights = random.normal(0, random.uniform(0, 0.3), waves.shape) / waves
        radii = np.exp((heights * np.cos(waves * turns + random.uniform(0, 7, waves.shape))).sum(0))
    stretch = np.exp(random.normal(0, 0.35))
    points = size * radii * (stretch * np.cos(turns) + 1j * np.sin(turns) / stretch)
    points *= np.exp(1j * (random.uniform(0, 7) if tilt is None else tilt))
    return np.column_stack([points.real, points.imag]) + at


def _limb(random, at, away, radius):
    """The outline of a tube that tapers, bends and has a joint."""
    along = np.linspace(0, 1, 16)
    headings = np.arctan2(*away[::-1]) + random.normal(0, 0.8) + random.normal(0, 0.5) * along
    headings += random.normal(0, 0.7) * (along > random.uniform(0.3, 1.3))
    steps = np.exp(1j * headings)
    spine = np.cumsum(steps) * radius * log_uniform(random, 0.3, 1.6) / len(along)
    widths = max(radius * log_uniform(random, 0.02, 0.28), 1) * np.interp(
        along,
        [0, 0.4, 0.8, 0.95, 1],
        random.uniform([0.9, 0.6, 0.3, 0.2, 0.1], [1.4, 1, 1, 1, 0.5]),
    )
    points = np.append(spine + 1j * steps * widths, (spine - 1j * steps * widths)[::-1])
    return np.column_stack([points.real, points.imag]) + at
