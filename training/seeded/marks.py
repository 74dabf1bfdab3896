"""Trimaps, boxes, strokes and corrections, as a hand or a program would draw them."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.seeded.sides import INNER, OUTER
from training.seeded.figures import wandering
from training.shapes import log_uniform

_BANDS = {"wandering": 0.32, "independent": 0.17, "steady": 0.12, "drawn": 0.29, "loop": 0.1}
"""The chance of each kind. The outline wanders across a band, or each side wanders by itself."""


def trimap(random, mask):
    """An image of sides whose band holds the mask's outline."""
    width = log_uniform(random, 17, 42) if random.random() < 0.9 else log_uniform(random, 5, 17)

    def noise(low, high):
        return wandering(random, len(mask), log_uniform(random, low, high))

    kind = random.choice(list(_BANDS), p=list(_BANDS.values()))
    lean = random.uniform(-0.85, 0.85) if random.random() < 0.6 else random.normal(0, 0.12)
    if kind == "wandering":
        lean = random.uniform(0.6, 0.93) * np.tanh(random.uniform(1, 2.5) * noise(55, 150))
    elif kind == "drawn":
        lean = np.tanh(random.normal(-0.1, 0.25) + random.uniform(0.05, 0.35) * noise(20, 90))
    inward, outward = width / 2 * (1 + lean), width / 2 * (1 - lean)
    if kind in ("independent", "loop"):
        spread = random.uniform(0.2, 0.9) if kind == "independent" else random.uniform(0, 0.4)
        inward, outward = (width / 2 * (1 + spread * np.tanh(noise(40, 130))) for _ in range(2))

    hull, by_hand = mask, kind == "drawn" or random.random() < 0.1
    if kind == "loop":
        hull, outward = _hull(mask), 0.6 * outward
    depth = _depth(mask)
    inner = depth > np.minimum(inward, random.uniform(0.45, 0.8) * depth.max())
    outer = _depth(~hull) > outward
    if by_hand:  # A hand cuts corners, and draws a line along each limb.
        outer = _smoothed(random, outer, noise(10, 30)) & (_depth(~mask) > 1.5)
        inner = _smoothed(random, inner, noise(10, 30)) & (depth > 1.5)
        if random.random() < 0.75:
            bones = skeletonize(_smoothed(random, mask, 0)[::2, ::2]).repeat(2, 0).repeat(2, 1)
            bones = _depth(~(bones & (depth > random.uniform(2, 7)))) < random.uniform(0.5, 3.5)
            inner |= bones & (depth > 1) & (noise(30, 80) > random.uniform(-2.5, 0))
    for _ in range(random.choice([0, 0, 0, 0, 0, 2, 6])):
        x, y = random.permutation(np.argwhere(~inner[::4, ::4] & ~outer[::4, ::4]))[0, ::-1] * 4
        dab = cv2.circle(np.zeros(mask.shape, np.uint8), (x, y), random.integers(2, 7), 1) > 0
        inner, outer = inner | dab & mask & mask[y, x], outer | dab & ~mask & ~mask[y, x]
    return np.uint8(INNER) * inner + np.uint8(OUTER) * outer


def nearly_painted(random, mask):
    """An image of sides that is painted all over, but for gaps that need not hold an outline."""
    gaps, side = np.zeros(mask.shape, np.uint8), len(mask)
    for _ in range(random.integers(1, 4)):
        middle, turn = (
            random.uniform(0.1, 0.9, 2) * side,
            random.choice([0, 90, random.uniform(0, 180)]),
        )
        size = log_uniform(random, 0.2, 3) * side, log_uniform(random, 15, 45)
        if random.random() < 0.6:
            cv2.fillConvexPoly(gaps, np.int32(cv2.boxPoints((middle, size, turn))), 1)
        else:
            cv2.ellipse(gaps, (middle, (size[0] / 3, 1.3 * size[1]), turn), 1, -1)
    rim = random.choice([0, 0, random.uniform(1, 8)])
    return (np.uint8(INNER) * (_depth(mask) > rim) + np.uint8(OUTER) * (_depth(~mask) > rim)) * (
        1 - gaps
    )


def box(random, mask):
    """A mask of a tight or loose box around a mask, or of a loop."""
    window, inside = bounds(mask), np.zeros(mask.shape, bool)
    share = random.choice([0.02, 0.1, 0.2, 0.6], p=[0.25, 0.35, 0.32, 0.08])
    room = share * random.uniform(0.4, 1.1, (2, 2)) * window.shape
    if random.random() < 0.2:
        away = (2 + room.mean()) * (1 + 0.6 * np.tanh(wandering(random, len(mask), 35)))
        return _depth(~(_hull(mask) if random.random() < 0.6 else mask)) < away
    low, high = np.int64(np.maximum(window.starts - room[0], 0)), np.int64(window.stops + room[1])
    inside[low[0] : high[0], low[1] : high[1]] = True
    return inside


def strokes(random, truth):
    """Seeds with a few strokes on the classes 1 and 2."""
    seeds = np.zeros_like(truth)
    for label, counts, longest in ((2, [1, 1, 2], 90), (1, [2, 3, 3, 4], 180)):
        for _ in range(random.choice(counts)):
            seeds[stroke_on(random, truth == label, log_uniform(random, 25, longest))] = label
    return seeds


def stroke_on(random, mask, length):
    depth = _depth(mask)
    deep = np.flatnonzero(depth >= min(random.uniform(0.3, 0.8) * depth.max(), 12))
    return _line(random, depth, random.choice(deep), length, 1)


def correction(random, truth, wrong):
    """Seeds with one correct dab or short stroke that starts on a `wrong` pixel."""
    chances = np.float64(_depth(wrong)[wrong]) ** random.choice([0, 0, 2])
    start = random.choice(np.flatnonzero(wrong), p=chances / chances.sum())
    label, length = truth.flat[start], 0 if random.random() < 0.7 else log_uniform(random, 3, 30)
    radius = random.choice([0, 0, 1, 1, 2, 3])
    return label * _line(random, _depth(truth == label), start, length, radius)


def _line(random, depth, start, length, radius):
    """A mask of a wavy line through the flat pixel `start`, which keeps where `depth` is large."""
    line, first = np.zeros(depth.shape, np.uint8), np.array(divmod(start, len(depth)))
    line[*first], heading, room = 1, random.uniform(0, 7), min(depth.flat[start] * 0.7, 5)
    for backward in range(2):
        place, direction = first.astype(float), heading + backward * np.pi
        for _ in range(int(length / 2)):
            turns = direction + random.normal(0, 0.08) + np.array([0, 0.3, -0.3, 0.7, -0.7])
            steps = np.column_stack([np.sin(turns), np.cos(turns)])
            ahead = np.int64(place + 3 * steps).clip(0, len(depth) - 1)
            if not (free := np.flatnonzero(depth[*ahead.T] >= room)).size:
                break
            direction, place = turns[free[0]], (place + steps[free[0]]).clip(0, len(depth) - 1)
            line[*np.int64(place)] = 1
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return (cv2.dilate(line, brush) > 0) & (depth > 0)


def _hull(mask):
    corners = cv2.convexHull(cv2.findNonZero(np.uint8(mask)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1) > 0


def _depth(mask):
    return cv2.distanceTransform(np.uint8(mask), cv2.DIST_L2, cv2.DIST_MASK_5)


def _smoothed(random, mask, tremor):
    blurred = cv2.GaussianBlur(np.float32(mask), (0, 0), random.uniform(1.5, 6))
    return blurred > 0.55 + 0.3 * np.tanh(random.uniform(0, 0.6) * tremor)
