"""Generated stacks of slices, in which bodies drift, swell, fork and end among other tissue."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from training.noise import field
from training.shapes import log_uniform

DEPTH, _SIDE, _SHEET = 6, 152, 384
_SCALES = (0.6, 0.9, 1.3, 2, 3, 5, 8, 13, 20)
_Y, _X = np.mgrid[:_SIDE, :_SIDE].astype(np.float32)


@cache
def _sheets(scale, stretch):
    random = np.random.default_rng([int(10 * scale), stretch])
    return [np.float32(field(random, _SHEET, scale, stretch)) for _ in range(8)]


def noise(random, scale, stretch=1, shape=(_SIDE, _SIDE)):
    """Noise of deviation 1 with grains of about that scale, cut from a few stored sheets."""
    sheet = _sheets(min(_SCALES, key=lambda s: abs(np.log(s / scale))), stretch)[random.integers(8)]
    y, x = random.integers(_SHEET - np.array(shape))
    return sheet[y : y + shape[0], x : x + shape[1]] * (-1) ** int(random.integers(2))


def _evolving(random, scale, pace, stretch=1):
    """Noise for each slice, of which the share `pace` is new."""
    planes, pace = [noise(random, scale, stretch)], min(float(pace), 1)
    for _ in range(DEPTH - 1):
        planes.append((1 - pace**2) ** 0.5 * planes[-1] + pace * noise(random, scale, stretch))
    return np.array(planes)


def _walk(random, step):
    """A (slice, 1, 1) path that is 0 near the middle of the stack."""
    path = (random.normal(0, step) + random.normal(0, 0.6 * step, DEPTH)).cumsum()
    return np.float32(path - path[DEPTH // 2])[:, None, None]


def _mix(image, cover, paint):
    image += np.clip(cover, 0, 1) * (paint - image)


@dataclass(frozen=True)
class _Style:
    radius: float
    pace: float
    """How much changes from slice to slice. It is near 1 for thick slices."""
    grain: float
    """The strength of the textures."""
    membranes: float
    """The half width of the dark lines around cells and bodies, or 0."""
    ys: np.ndarray
    xs: np.ndarray
    """Each voxel's place in the tissue, which shifts and bends between slices."""


def _depth(random, style, centre, radius, *, compact=False):
    """A body's signed distance, the share of each slice that it fills, and its endless course."""
    half = max(log_uniform(random, 1.2, 4.5) / style.pace, 1.6)
    along = (np.arange(DEPTH) - random.uniform(0, DEPTH) - random.uniform(-0.7, 0.7) * half) / half
    along *= random.random() < (0.6 if compact else 0.8)
    sizes = np.sqrt(np.maximum(1 - abs(along) ** random.choice([2, 2, 4, 12]), 0))
    present, sizes = (np.float32(one)[:, None, None] for one in (sizes > 0.4, sizes.clip(0.4)))
    filled = np.float32(np.clip((1 - abs(along)) * half + 0.7, 0, 1))[:, None, None]
    step = style.pace * radius * (0.08 if compact else log_uniform(random, 0.06, 0.6))
    y, x = (
        own - float(middle) + _walk(random, step)
        for own, middle in zip((style.ys, style.xs), centre, strict=True)
    )
    angle = random.uniform(0, 7) + _walk(random, 0.2 * style.pace)
    long = random.normal(0, 0.08 if compact else 0.3) + _walk(random, 0.07 * style.pace)
    long = np.exp(long.clip(-0.9, 0.9))
    u, v = (x * np.cos(angle) + y * np.sin(angle)), (y * np.cos(angle) - x * np.sin(angle))
    if not compact and random.random() < 0.3:
        v = v + u * u * float(random.normal(0, 0.25) / radius)
    u, v = u / long, v * long
    distance = np.sqrt(u * u + v * v) + 1e-3
    slope = np.sqrt((u / long) ** 2 + (v * long) ** 2 + 1e-6) / distance
    depth = (radius * sizes * np.exp(_walk(random, 0.05 * style.pace)) - distance) / slope
    rough = log_uniform(random, 0.02, 0.07 if compact else 0.22)
    depth += float(rough * radius) * _evolving(random, 0.6 * radius, 0.7 * style.pace)
    return np.where(present > 0, depth, np.float32(-99)), filled, depth


def _texture(random, kind, pace):
    scale, stretch, strength, streaks = kind
    values = _evolving(random, scale, 2 * pace, stretch)
    return strength * (1.5 * np.maximum(values - 0.4, 0) - 0.3 if streaks else values)


def _material(random, style):
    scale, stretch = log_uniform(random, 0.6, 2.2), int(random.choice([1, 1, 4]))
    strength = float(style.grain * random.uniform(0.4, 1.5) * random.choice([1, 1, 1, -1]))
    return scale, stretch, strength, random.random() < 0.5


def _line(random, style, depth, width):
    """The cover of a membrane, which is blurred or missing where the slice cuts it obliquely."""
    oblique = np.clip(_evolving(random, 13, style.pace) + random.normal(-0.4, 0.5), 0, 2)
    return np.exp(-np.minimum((depth / (width * (1 + 1.5 * oblique))) ** 2, 30)) / (1 + oblique)


def _tissue(random, style):
    """A background of cells or organs, with specks and smudges."""
    count, bend = int(random.integers(4, 16)), float(random.uniform(2, 9))
    ys, xs = (own + bend * _evolving(random, 13, 0.5 * style.pace) for own in (style.ys, style.xs))
    best, second = np.full((2, *ys.shape), 1e6, np.float32)
    image = np.zeros_like(ys)
    spread = random.uniform(0, 0.1) if style.membranes else random.uniform(0.1, 0.45)
    level = random.uniform(0.6, 0.85) if style.membranes else random.uniform(0.1, 0.5)
    for y, x in random.uniform(-10, _SIDE + 10, (count, 2)).tolist():
        y, x = (own + _walk(random, 3 * style.pace) for own in (y, x))
        distance = np.sqrt((ys - y) ** 2 + (xs - x) ** 2)
        image[distance < best] = np.clip(random.normal(level, spread), 0.03, 1)
        second, best = np.minimum(second, np.maximum(best, distance)), np.minimum(best, distance)
    image += _texture(random, _material(random, style), style.pace) * 0.7
    if style.membranes:
        specks = _evolving(random, log_uniform(random, 1.2, 3), 2 * style.pace)
        dense = np.clip(_evolving(random, 13, style.pace) + random.normal(0, 0.7), 0, 1)
        _mix(image, dense * np.clip(1 - 2 * abs(specks - 1), 0, 1) * random.uniform(0.3, 1), 0.25)
        width = style.membranes * float(random.uniform(1, 2.5))
        _mix(image, 1.2 * _line(random, style, (second - best) / 2, width), 0.12)
    elif random.random() < 0.7:
        seams = random.uniform(0.5, 4) + 2 * _evolving(random, 13, 0.5 * style.pace)
        _mix(image, seams - (second - best) / 2, random.choice([0.05, 0.9, random.random()]))
    smudges = _evolving(random, log_uniform(random, 3, 10), style.pace) - random.uniform(1, 2.6)
    _mix(image, smudges * log_uniform(random, 0.5, 3), random.uniform(0.1, 0.7))
    return image, level


def _paint_host(random, style, image, course, level):
    """The cell that a body lies in, with vesicles. Its membrane runs close to the body."""
    gap = style.radius * np.exp(random.normal(-0.5, 0.5) + 0.7 * _evolving(random, 20, 0.5))
    depth = course + np.minimum(gap, 50) + 3
    paint = level + _texture(random, _material(random, style), style.pace)
    paint += np.float32(random.normal(0, 0.04, (DEPTH, 1, 1)))
    specks = _evolving(random, log_uniform(random, 1.2, 3), 1)
    dense = np.clip(_evolving(random, 13, style.pace) + random.normal(0.3, 0.7), 0, 1)
    _mix(paint, dense * np.clip(1 - 1.5 * abs(specks - 0.8), 0, 1) * random.uniform(0.3, 1), 0.25)
    _mix(image, depth, paint)
    _mix(image, 1.2 * _line(random, style, depth, style.membranes * random.uniform(1, 2.5)), 0.12)


def _paint_bodies(random, style, image, labels, level):
    """Bodies that mostly look alike. The first is in the middle, and others may touch it."""
    tone = random.uniform(0.2, level - 0.05) if style.membranes else random.uniform(0, 1.1)
    if not style.membranes and abs(tone - level) < 0.15:
        tone = level + 0.4
    material, radius, taken = _material(random, style), style.radius, np.full_like(image, -99)
    inset = random.uniform(1, 2.2)
    for number in range(2, random.integers(3, 8)):
        own = radius * (1 if number == 2 else log_uniform(random, 0.5, 1.5))
        turn, gap = random.uniform(0, 7), (radius + own) * log_uniform(random, 0.85, 2.2)
        centre = _SIDE / 2 + (number > 2) * gap * np.array([np.sin(turn), np.cos(turn)])
        depth, filled, course = _depth(random, style, centre, own)
        if number == 2 and style.membranes and random.random() < 0.6:
            _paint_host(random, style, image, course, level)
        if style.grain and random.random() < 0.6:  # A slice that grazes a body shows a smudge.
            edge = course / own + random.uniform(0.2, 0.8) + 0.2 * _evolving(random, 0.4 * own, 1)
            shade = np.clip(2 * filled, 0, 1) * (filled < 1) * random.uniform(0.2, 0.8)
            shade *= 1 if style.membranes else 0.5
            _mix(image, np.clip(edge * random.uniform(1, 2.5), 0, 1) * shade * (taken < 0), tone)
        lobe = np.full_like(depth, -99)
        if random.random() < 0.25:
            lobe = _depth(random, style, centre + random.normal(0, own, 2), 0.8 * own)[0]
        seam = np.abs(depth - lobe) / 2 if style.membranes and random.random() < 0.6 else 99
        filled = np.where(lobe > depth, 1, filled.clip(0.8))
        depth = np.minimum(np.maximum(depth, lobe), seam)
        if number == 2 and random.random() < 0.08:
            depth = np.minimum(depth, float(random.uniform(0.25, 0.6) * own) - depth)
        elif number == 2 and not style.membranes and random.random() < 0.15:
            folds = _evolving(random, 0.5 * own, 0.4 * style.pace)  # A branched, folded body.
            folds = 0.6 - abs(folds) if random.random() < 0.5 else folds + 0.4
            depth = np.minimum(depth + 1.2 * own, 0.6 * own * folds)
        depth = np.minimum(depth, -taken - float(random.uniform(-1, 2)))
        taken = np.maximum(taken, depth)
        alike = random.random() < 0.75 or number == 2
        paint = _texture(random, material if alike else _material(random, style), style.pace)
        paint += random.normal(tone, 0.04) if alike else random.random()
        paint += np.float32(random.normal(0, 0.3 * style.grain, (DEPTH, 1, 1)))
        paint += 0.4 * style.grain * _evolving(random, 0.4 * own, style.pace)
        soft = 1 + np.maximum(_evolving(random, own, style.pace), 0) * random.exponential(
            8 * style.grain * style.pace
        )
        _mix(image, np.clip(depth / soft + 0.5, 0, 1) * filled, paint)
        if style.membranes:
            rim = _line(random, style, depth - inset * style.membranes, style.membranes)
            _mix(image, rim * filled * random.uniform(0.6, 1.3), 0.12)
        labels[depth > 0] = number


def _paint_vessel(random, style, image, labels):
    """A wall around a lumen with lumps in it, and often a second chamber that hugs the wall."""
    radius, pace, middle = min(style.radius, 24), style.pace, np.full(2, _SIDE / 2)
    lumen, filled, _ = _depth(random, style, middle, radius, compact=True)
    thickness = max(radius * log_uniform(random, 0.17, 0.7), 2.5)
    uneven = random.uniform(0.03, 0.2) * _evolving(random, radius, 0.6 * pace)
    wall = lumen + thickness * np.exp(uneven + _walk(random, 0.06 * pace))
    dark, bright = random.uniform(0.1, 0.35), random.uniform(0.55, 1)
    if random.random() < 0.15:
        dark, bright = bright, dark
    turn, chamber = random.uniform(0, 7), np.full_like(wall, -99)
    if random.random() < 0.75:
        centre = middle + radius * random.uniform(0.6, 1.5) * np.array([np.sin(turn), np.cos(turn)])
        chamber = _depth(random, style, centre, (radius + thickness) * random.uniform(0.8, 1.3))[0]
    outer = np.maximum(wall, chamber + float(random.uniform(0.7, 3)))
    padding = random.normal(0, 3) + random.uniform(1, 5) * _evolving(random, 13, 0.5 * pace)
    _mix(image, outer + padding, random.uniform(0.4, 1))
    _mix(image, outer + 0.5, dark + 0.04 * _evolving(random, 5, pace))
    chamber = np.minimum(chamber, -wall)
    for number, depth, tone in (
        (11, chamber, dark + (bright - dark) * random.uniform(0.35, 1.05)),
        (12, lumen, bright),
    ):
        paint = tone + random.uniform(0.01, 0.08) * _evolving(random, random.uniform(2, 8), pace)
        paint += _walk(random, 0.04 * pace) + random.uniform(0, 0.08) * _evolving(random, 13, pace)
        lumps = _evolving(random, log_uniform(random, 1.2, 4.5), 1.3 * pace)
        lumps -= random.uniform(-0.5, 1.2) + _walk(random, 0.2) + np.maximum(depth, 0) * 3 / radius
        _mix(paint, lumps * random.uniform(0.7, 3), dark)
        soft = 1 + np.maximum(_evolving(random, radius, pace), 0) * random.uniform(0, 4) * pace
        _mix(image, np.clip(depth / soft + 0.5, 0, 1) * filled, paint)
        labels[depth > 0] = number
    labels[(wall > 0) & (lumen <= 0)] = 10
    labels[(outer > 0) & (labels < 10)] = 1


def stack(random):
    """A (slice, y, x) image, and its labels: 1 on the background, and an id for each body."""
    kind = random.choice(["plain", "cells", "organs", "vessel"], p=[0.15, 0.48, 0.11, 0.26])
    radius = log_uniform(random, *{"plain": (2.5, 26), "cells": (11, 36)}.get(kind, (8, 28)))
    pace = log_uniform(random, {"plain": 0.1, "cells": 0.5}.get(kind, 0.35), 1.0)
    jolt, bend = pace * radius * log_uniform(random, 0.02, 0.2), pace * random.uniform(0, 2)
    slip = np.float32(np.arange(DEPTH) >= random.integers(1, 16))[:, None, None] * 0.35 * radius
    ys, xs = (
        own + slip * random.normal() + _walk(random, jolt) + bend * _evolving(random, 20, 1)
        for own in (_Y, _X)
    )
    grain = random.uniform(0.04, 0.17) if kind == "cells" else log_uniform(random, 0.01, 0.08)
    membranes = random.uniform(0.8, 2) if kind == "cells" else 0
    style = _Style(float(radius), float(pace), grain * (kind != "plain"), membranes, ys, xs)
    image, level = (np.zeros_like(ys), 0) if kind == "plain" else _tissue(random, style)
    labels = np.ones(image.shape, np.uint8)
    _paint_bodies(random, style, image, labels, level)
    if kind == "vessel":
        _paint_vessel(random, style, image, labels)
    image = _photographed(random, image, kind)
    if random.random() < 0.25:  # The image's border cuts the bodies.
        cut = int(_SIDE / 2 + random.uniform(-0.5, 1.2) * radius)
        image, labels = image[..., :cut], labels[..., :cut]
    return image, labels


def _photographed(random, image, kind):
    blur, unsteady = random.uniform(0, 1.1), random.uniform(0, {"cells": 0.16}.get(kind, 0.07))
    level = log_uniform(
        random, *{"plain": (0.01, 0.35), "cells": (0.03, 0.12)}.get(kind, (0.008, 0.06))
    )
    image = image * np.exp(random.uniform(0, 0.2) * _evolving(random, 20, 0.4))
    for plane in image:
        plane[:] = ndimage.gaussian_filter(plane, blur * np.exp(random.normal(0, 2 * unsteady)))
        plane[:] = (plane - 0.5) * np.exp(random.normal(0, unsteady)) + random.normal(
            0, unsteady / 2
        )
        white = kind != "cells" or random.random() < 0.2
        plane += level * (random.standard_normal(plane.shape) if white else noise(random, 0.7))
    return -image if random.random() < (0.4 if kind == "plain" else 0.1) else image
