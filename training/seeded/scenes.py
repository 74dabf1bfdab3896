"""Cluttered pictures of one figure. Its surfaces are cut from scikit-image's sample images."""

from functools import cache

import cv2
import numpy as np
from skimage import data

from training.seeded.figures import blob, figure, roughened, wandering
from training.shapes import log_uniform

SIDE = 176
"""The side of a picture. Its masks are drawn twice as large, which smooths their edges."""


@cache
def _photographs():
    """Pyramids of the sample images, the color photographs first."""
    colored = [data.astronaut(), data.stereo_motorcycle()[0], data.coffee(), data.chelsea()]
    colored += [data.rocket(), data.immunohistochemistry()]
    greys = [data.camera(), data.grass(), data.gravel(), data.brick(), data.text()]
    images = colored + [np.dstack([one] * 3) for one in greys]
    return [
        [
            cv2.resize(one, None, None, s, s, cv2.INTER_AREA) / np.float32(255)
            for s in (1, 0.5, 0.25)
        ]
        for one in images
    ]


def scene(random, figures=1, *, tricky=False):
    """A (y, x, rgb) picture from 0 to 1, and the mask of its figures at twice the size.

    A `tricky` scene may have look-alikes that touch a figure, or darkness that hides its outline.
    """
    plain = random.random() < (0.25 if tricky else 0.1)
    twins = random.choice([1, 1, 2, 3]) if tricky and random.random() < 0.2 + 0.55 * plain else 0
    colors = [_color(random) for _ in range(random.integers(3, 12))]
    busy = 0.1 * random.random() if plain else log_uniform(random, 0.4, 2)

    def surface(among):
        return _surface(random, among[random.integers(len(among))], busy)

    picture = surface(colors)
    for _ in range(0 if plain else random.choice([0, 1, 2, 3])):
        place, radius = random.uniform(0, 2 * SIDE, 2), log_uniform(random, 25, 220)
        _draw(random, picture, figure(random, 2 * SIDE, place, radius), surface(colors), colors)
    for _ in range(0 if plain else random.choice([0, 1, 2])):
        _decorate(random, picture, colors)
    if random.random() < 0.35:
        picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(random, 0.4, 2))
    masks = [
        _add_figure(random, picture, colors, surface, plain, figures, twins) for _ in range(figures)
    ]
    mask = np.any(masks, axis=0)
    if not plain and random.random() < 0.15:
        front = figure(random, 2 * SIDE, random.uniform(0, 2 * SIDE, 2), random.uniform(20, 80))
        _draw(random, picture, front, surface(colors), colors)
        mask &= front == 0
    if tricky and not plain and random.random() < 0.5:
        darkness = np.clip(2 * wandering(random, SIDE, random.uniform(20, 50)) - 0.5, 0, 1)
        picture *= 1 - random.uniform(0.8, 1) * darkness[..., None]
    return _photographed(random, picture, plain), mask


def _add_figure(random, picture, colors, surface, plain, figures, twins):
    """Draw one of so many figures, with its shadow, and return its mask."""
    centre = random.normal(SIDE, SIDE / 5 * min(figures, 2.5), 2)
    radius = log_uniform(random, 45, 150) / figures**0.7
    is_round = twins and plain and random.random() < 0.7
    shape = blob if is_round else figure
    parts = roughened(random, shape(random, 2 * SIDE, centre, radius / (1 + 0.5 * is_round)))
    if not plain and random.random() < 0.45:
        picture *= 1 - random.uniform(0.2, 0.9) * _shadow(random, parts > 0)[..., None]
    shared = 0 if plain else random.choice([0, 0.25, 0.6])
    own = [
        colors[random.integers(len(colors))] if random.random() < shared else _color(random)
        for _ in range(1 if plain else random.choice([1, 2, 3, 5]))
    ]
    coat = surface(own)
    for _ in range(0 if plain else random.choice([0, 1, 2])):
        _decorate(random, coat, own + colors[:1])
    whole = parts.copy()
    for _ in range(twins if parts.any() else 0):
        rim = np.argwhere(cv2.dilate(parts, None) > 255 * (parts > 0))[:, ::-1]
        at, size = random.choice(rim) if len(rim) else centre, radius * random.uniform(0.25, 0.7)
        away = (at - centre) / (np.linalg.norm(at - centre) + 1)
        twin = shape(random, 2 * SIDE, at + random.uniform(0.6, 1) * size * away, size)
        whole = np.where(whole, whole, twin)
    _draw(random, picture, whole, coat, own)
    return parts > 0


def halved(values):
    return cv2.resize(np.float32(values), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _color(random):
    tint = random.normal(0, [1, 0.4, 1]) + random.normal(0.3, 1) * np.array([1, 0.2, -1])
    color = random.uniform(0.03, 0.95) * np.exp(log_uniform(random, 0.02, 0.5) * tint)
    return np.float32(color.clip(0, 1))


def _surface(random, color, busy):
    """A crop of a photograph, moved to this color, or noise around the color."""
    if random.random() < 0.15:
        grains = sum(wandering(random, SIDE, log_uniform(random, 1, 25)) for _ in range(2))
        return color + np.float32(0.12 * busy * random.random()) * grains[..., None] * (color + 0.3)
    chances = np.array([5, 8, 2, 2, 2, 1, 2, 2, 1.5, 1, 0.5])
    source = _photographs()[random.choice(len(chances), p=chances / chances.sum())]
    source = source[random.choice(3, p=[0.4, 0.45, 0.15])]
    angle = random.uniform(0, 360) if random.random() < 0.6 else 90 * random.integers(4)
    move = cv2.getRotationMatrix2D((0, 0), angle, random.uniform(0.8, 1.5))
    move[:, 2] = -move[:, :2] @ random.uniform(0, source.shape[1::-1]) + SIDE / 2
    crop = cv2.warpAffine(source, move, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    turn = cv2.Rodrigues(np.ones(3) * random.normal(0, 0.5))[0] * random.uniform(0.2, 1.1)
    mixing = turn + np.outer(0.6 + 0.8 * color - turn.sum(axis=1), np.ones(3) / 3)
    mixing *= min(busy * log_uniform(random, 0.3, 1.6), 1.2) * random.choice([1, 1, 1, -1])
    offset = color - mixing @ cv2.mean(crop)[:3]
    return cv2.transform(crop, np.column_stack([mixing, offset]))


def _decorate(random, picture, colors):
    """Add lines, patches or spots, whose edges are as sharp as an outline."""
    marked, kind, tilt = np.uint8(255 * picture.clip(0, 1)), random.integers(3), random.normal(0, 9)
    size, disorder = log_uniform(random, 3, 25), random.choice([0, 10, 90])
    for _ in range(int(log_uniform(random, 60, 500) / size)):
        color = colors[random.integers(len(colors))] * random.choice([0.15, 0.6, 1, 1.5])
        lengths = size * np.exp(random.normal(0, 0.5, 2)) * ([9, 0.15] if kind == 0 else 1)
        angle = tilt + 90 * random.integers(2) + disorder * random.normal()
        box, color = (random.uniform(0, SIDE, 2), lengths, angle), (255 * color).tolist()
        if kind == 2:
            cv2.ellipse(marked, box, color, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(marked, np.int32(16 * cv2.boxPoints(box)), color, cv2.LINE_AA, 4)
    picture += np.float32(random.uniform(0.4, 1)) * (marked / np.float32(255) - picture)


def _draw(random, picture, parts, surface, colors):
    """Paint a figure over the picture. Its parts differ in color, and it is shaded as a solid."""
    if not parts.any():
        return
    tints = np.float32(colors)[random.integers(len(colors), size=256)] - cv2.mean(surface)[:3]
    tints *= random.random((256, 1)) < random.choice([0, 0.4, 0.9])
    tints += random.normal(0, random.uniform(0, 0.07), (256, 1))
    tints[0] = 0
    cover = halved(parts > 0)
    tinted = halved(cv2.LUT(cv2.merge([parts] * 3), np.float32(tints)[None]))
    surface = surface * cover[..., None] + tinted
    if random.random() < 0.2:  # A stripe runs along part of the outline, on its inside.
        depth = halved(cv2.distanceTransform(np.uint8(parts > 0), cv2.DIST_L2, 3))
        stripe = np.clip(log_uniform(random, 1, 7) - np.abs(depth - random.uniform(0, 14)), 0, 1)
        stripe *= wandering(random, SIDE, 40).clip(0, 1)
        surface += stripe[..., None] * (_color(random) * cover[..., None] - surface)
    if random.random() < 0.7:
        height = cv2.GaussianBlur(cover, (0, 0), width := log_uniform(random, 0.8, 7))
        slopes = sum(random.normal(0, 0.6) * width * one for one in np.gradient(height))
        surface *= np.exp(slopes + random.normal(-0.3, 0.6) * (1 - height))[..., None]
    picture += surface - picture * cover[..., None]


def _shadow(random, mask):
    """The figure's cast shadow: its silhouette, sheared and moved."""
    shear = np.eye(2) + random.normal(0, random.choice([0.02, 0.2]), (2, 2))
    shift = (np.eye(2) - shear).sum(axis=1) * SIDE / 2 + random.normal(0, 5, 2)
    shadow = cv2.warpAffine(halved(mask), np.column_stack([shear, shift]), (SIDE, SIDE))
    return cv2.GaussianBlur(shadow, (0, 0), log_uniform(random, 0.5, 5))


def _photographed(random, picture, plain):
    """Add uneven light, and a camera's blur, sharpening, smeared hues and noise."""
    picture *= np.exp(random.uniform(0, 0.35) * wandering(random, SIDE, 50))[..., None]
    blurred = cv2.GaussianBlur(picture, (0, 0), log_uniform(random, 0.4, 2.5 if plain else 1.2))
    picture += np.float32(random.uniform(-0.4, 1)) * (blurred - picture)
    grey = picture.mean(axis=2, keepdims=True)
    hues = cv2.GaussianBlur(picture - grey, (0, 0), log_uniform(random, 0.3, 1.2))
    is_grey = random.random() < (0.6 if plain else 0.1)
    noise = random.standard_normal((SIDE, SIDE, 1 if is_grey else random.choice([1, 3])), "f")
    strength = log_uniform(random, 0.001, 0.15 if plain or random.random() < 0.1 else 0.02)
    return np.clip(grey + hues * (not is_grey) + np.float32(strength) * noise, 0, 1)
