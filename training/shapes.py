"""Objects of many shapes, laid out alone, in clumps or as a sheet."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.draw import line

COMPACT = ("blob", "polygon", "spread")
"""The families that are not tubes. Spread cells are stretched, and have corners and bays."""
_TUBES = {"rod": (3, 0.06), "worm": (14, 0.35), "tree": (7, 0.25), "star": (5, 0.15)}


@dataclass(frozen=True)
class Body:
    window: tuple[slice, slice]
    depth: np.ndarray
    """The depth is 1 in the body's middle, 0 on its outline, and negative outside."""
    radius: float
    angle: float


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def lay_out(random, side, radius, family, cover, clumping, spread=None):
    """Place bodies at random. Return them, and labels that count them from 1.

    `spread` is the deviation of the radii's logarithms.
    """
    labels, deepest = np.zeros((side, side), np.int32), np.zeros((side, side), np.float32)
    bodies, areas, centres = [], [0], []
    largest, usual = 5 if spread else 2.6, 0.2 if family in ("rod", "worm") else 0.55
    spread, stretch = spread or log_uniform(random, 0.07, usual), log_uniform(random, 0.07, 0.9)
    roughness, overlap = log_uniform(random, 0.012, 0.13), random.uniform(0.05, 0.3)
    heading, disorder = random.uniform(0, np.pi), log_uniform(random, 0.3, 10)
    soma, bend = random.choice([0, random.uniform(1.5, 4)]), random.uniform(0, 1.3)
    for _ in range(int((6 if family == "rod" else 4) * cover * side**2 / radius**2 / np.pi) + 12):
        if sum(areas) > cover * side**2 and len(bodies) > 5:
            break
        own = radius * np.exp(spread * random.normal())
        own *= 0.5 if random.random() < 0.05 and family != "rod" else 1
        own, angle = np.clip(own, 1.5, largest * radius), heading + disorder * random.normal()
        centre = random.uniform(-0.3 * radius, side + 0.3 * radius, 2)
        if centres and random.random() < clumping:
            other, turn = random.integers(len(centres)), random.uniform(0, 2 * np.pi)
            apart = (own + bodies[other].radius) * random.uniform(0.75, 1.1)
            centre = centres[other] + apart * np.array([np.sin(turn), np.cos(turn)])
            if family in ("rod", "worm"):  # They lie side by side, or end to end.
                angle = bodies[other].angle + random.normal(0, random.choice([0.08, 0.25, 0.8]))
                along, aside = (
                    random.uniform(-3.5, 3.5),
                    random.choice([-1, 1]) * random.uniform(1, 1.2),
                )
                if random.random() < 0.3:
                    along, aside = (
                        random.choice([-1, 1]) * random.uniform(5, 8),
                        random.normal(0, 0.4),
                    )
                step = (along * own + 1j * aside * 2 * own) * np.exp(1j * angle)
                centre = centres[other] + [step.imag, step.real]
        if family == "spread":
            depth = _blob(
                random, own, angle, 0.3 + stretch / 2, 0.1 + roughness, random.random() < 0.7
            )
        elif family in COMPACT:
            depth = _blob(random, own, angle, stretch, roughness, family == "polygon")
        else:
            depth = _tube(random, own, angle, family, bend, soma)
        corner = np.round(centre).astype(int) - np.array(depth.shape) // 2
        window = tuple(
            slice(max(c, 0), max(c + n, 0)) for c, n in zip(corner, depth.shape, strict=True)
        )
        under, (top, left) = labels[window], np.maximum(-corner, 0)
        depth = depth[top : top + under.shape[0], left : left + under.shape[1]]
        inside = depth > 0
        taken = np.bincount(under[inside], minlength=len(areas))[1:]
        allowed = overlap if family in COMPACT else overlap / 2
        if family in ("tree", "star"):  # Where two such touched, nobody could tell them apart.
            taken, allowed = np.bincount(under[depth > -0.7], minlength=len(areas))[1:], 0
        if inside.sum() < 6 or taken.sum() > allowed * inside.sum():
            continue
        if (taken > allowed * np.array(areas[1:])).any():
            continue
        won = depth > deepest[window]
        under[won], deepest[window][won] = len(areas), depth[won]
        bodies.append(Body(window, depth, own, angle))
        areas.append(inside.sum())
        centres.append(centre)
    return bodies, labels


def _blob(random, radius, angle, stretch, roughness, cornered):
    ratio = np.exp(min(abs(random.normal(stretch / 2, stretch)), 1.5) / 2)
    reach = int(1.7 * radius * ratio + 4)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] + random.uniform(-0.5, 0.5, (2, 1, 1))
    along = (x * np.cos(angle) + y * np.sin(angle)) / (radius * ratio)
    across = (y * np.cos(angle) - x * np.sin(angle)) / (radius / ratio)
    across += random.normal(0, 2 * roughness) * (np.minimum(along**2, 2) - 0.4)  # A kidney's bend.
    turn, outline = np.arctan2(across, along), 1.0
    if cornered:
        sector = 2 * np.pi / random.integers(3, 7)
        outline = 1.2 * np.cos(sector / 2) / np.cos(turn % sector - sector / 2)
    for order in range(2, 7):
        size = random.normal(0, (0.5 if cornered else 2) * roughness / order)
        outline = outline * np.exp(size * np.cos(order * turn + random.uniform(0, 7)))
    return (1 - np.hypot(along, across) / outline).astype(np.float32)


def _tube(random, radius, angle, family, bend, soma):
    """Draw a rod, worm, tree or star. A star's middle may be a body of `soma` radii."""
    steps, turn = _TUBES[family]
    arms = random.integers(3, 7) if family in ("tree", "star") else 1
    points, pieces = [np.zeros(2)], []
    for _ in range(arms):
        point = points[random.integers(len(points)) if family == "tree" else 0]
        width = min(random.uniform(0.55, 1.4), 1)
        count, curl = random.integers(steps // 2 + 1, steps + 2), random.normal(0, 0.3)
        for step in range(count):
            angle += turn * bend * random.normal(curl * (family == "worm"), 1)
            points.append(point + 1.6 * radius * np.array([np.sin(angle), np.cos(angle)]))
            taper = min(0.45 + 0.22 * min(step, count - 1 - step), 1)
            pieces.append((point, points[-1], {"tree": width, "worm": taper}.get(family, 1)))
            point = points[-1]
        angle += 2 * np.pi / arms * random.uniform(0.7, 1.3)
    corner = np.min(points, axis=0) - 4 * radius - 3
    widths = np.zeros((np.ptp(points, axis=0) + 8 * radius + 7).astype(int))
    for start, end, width in pieces:
        widths[line(*(start - corner).astype(int), *(end - corner).astype(int))] = width
    distance, nearest = ndimage.distance_transform_edt(widths == 0, return_indices=True)
    widths = ndimage.gaussian_filter(widths[*nearest], radius / 2)
    inward = np.maximum(radius * widths, 1.3) - distance
    if family == "star":
        y, x = np.indices(widths.shape) + corner[:, None, None]
        inward = np.maximum(inward, soma * radius - np.hypot(y, x))
    return (inward / radius).clip(None, 1).astype(np.float32)


def contacts(labels):
    """A line of pixels between each two objects that touch."""
    lowest = ndimage.minimum_filter(np.where(labels, labels, labels.max() + 1), 3)
    return lowest < labels
