"""Seeded films of cells that drift, deform, touch and fade, with their true ids."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import tifffile
from scipy import ndimage
from skimage.io import imread
from skimage.measure import regionprops
from skimage.segmentation import clear_border

from benchmarks.sets import DATA


@dataclass(frozen=True)
class Kind:
    cells: int = 10
    side: int = 192
    radius: float = 9.0
    speed: float = 0.25
    """In radii per frame."""
    turning: float = 0.25
    """Of a cell's heading in one frame, in radians."""
    squeeze: float = 0.9
    """Cells push each other apart from this share of the sum of their radii."""
    noise: float = 0.06
    texture: float = 0.1
    bleaching: float = 0.6
    """The share of the light that is left at the end."""
    stage: float = 0.0
    """Of the stage's jumps, in radii. It jumps every fifth frame, and creeps in between."""
    vanishing: int = 2
    """So many vanish beside a neighbor. Every other one of them fades over five frames."""
    walls: bool = True
    real: bool = False
    """Whether the cells are nuclei that are cut from micrographs."""


KINDS = {
    "plain": Kind(),
    "fast": Kind(speed=0.9, turning=0.15),
    "jittering": Kind(speed=0.45, turning=2.0),
    "crowded": Kind(cells=22, side=144, squeeze=0.8),
    "noisy, bleached": Kind(noise=0.15, bleaching=0.35),
    "textured": Kind(texture=0.35, radius=12, side=224),
    "stage drift": Kind(stage=1.5, walls=False, speed=0.1),
    "leaving, entering": Kind(walls=False, speed=0.35, cells=12),
    "real nuclei": Kind(real=True, radius=11, side=224, speed=0.35, noise=0.04),
}


def film(kind: Kind, seed: int, frames: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """The images, and the ids from 1. A cell that leaves comes back as another."""
    rng, side, count = np.random.default_rng(seed), kind.side, kind.cells
    radii = kind.radius * rng.uniform(0.8, 1.2, count)
    cells = [(_nucleus if kind.real else _drawn)(rng, radius, kind, seed) for radius in radii]
    places = rng.uniform(2 * kind.radius, side - 2 * kind.radius, (count, 2))
    places = _pushed(places, 1.3 * radii, side, rounds=60)
    headings, speeds = (
        rng.uniform(0, 2 * np.pi, count),
        kind.speed * radii * rng.uniform(0.6, 1.1, count),
    )
    ids, light, fading = np.arange(1, count + 1), np.ones(count), np.zeros(count)
    due = list(np.linspace(0, frames, kind.vanishing + 2)[1:-1].astype(int))
    ground = 0.1 + kind.texture * 0.3 * _field(rng, (side, side), 6)
    stage = np.zeros(2)
    images, truth = (
        np.zeros((frames, side, side), np.float32),
        np.zeros((frames, side, side), np.uint16),
    )
    for time in range(frames):
        if time in due:
            gaps = np.linalg.norm(places[:, None] - places, axis=2) + side * np.eye(count)
            gaps[light < 1], gaps[:, light < 1] = np.inf, np.inf
            fading[gaps.min(axis=1).argmin()] = 0.2 if due.index(time) % 2 else 1.0
        light = np.maximum(light - fading, 0).round(3)
        glow, inmost = np.zeros((side, side)), np.zeros((side, side))
        for n in np.flatnonzero(light):
            low = np.clip(places[n] - 2.2 * radii[n], 0, side).astype(int)
            high = np.clip(places[n] + 2.2 * radii[n], 0, side).astype(int)
            box = np.s_[low[0] : high[0], low[1] : high[1]]
            depth, values = cells[n](np.mgrid[box] - places[n][:, None, None], time)
            own = depth > inmost[box]
            glow[box][own], inmost[box][own] = light[n] * values[own], depth[own]
            truth[time][box][own] = ids[n]
        shown = ndimage.gaussian_filter(glow, 0.8) + np.roll(
            ground, np.rint(stage).astype(int), (0, 1)
        )
        images[time] = shown * kind.bleaching ** (time / frames) + rng.normal(
            0, kind.noise, shown.shape
        )
        headings += rng.normal(0, kind.turning, count)
        creep = (
            kind.stage
            * kind.radius
            * (rng.normal(0, 0.7, 2) if time % 5 == 4 else np.full(2, 0.03))
        )
        stage += creep
        places += creep + speeds[:, None] * np.column_stack([np.sin(headings), np.cos(headings)])
        alive = light > 0
        places[alive] = _pushed(places[alive], kind.squeeze * radii[alive], side * kind.walls)
        out = np.abs(places - side / 2) - side / 2
        if kind.walls:
            outward = (out > -1.01 * radii[:, None]) & (
                np.column_stack([np.sin(headings), np.cos(headings)]) * (places - side / 2) > 0
            )
            headings = np.where(outward[:, 0], -headings, headings)
            headings = np.where(outward[:, 1], np.pi - headings, headings)
        else:
            gone = out > 1.5 * radii[:, None]
            places = np.where(
                gone,
                np.where(places > 0, -1.4 * radii[:, None], side + 1.4 * radii[:, None]),
                places,
            )
            ids[gone.any(axis=1)] = ids.max() + 1 + np.arange(gone.any(axis=1).sum())
    return images, truth


def strokes(truth: np.ndarray, marked, one_id: bool = False) -> np.ndarray:
    """For one frame: a dab in each marked cell, and two lines on the background."""
    seeds = np.zeros(truth.shape, np.uint16)
    seeds[len(seeds) // 3], seeds[:, 2 * len(seeds) // 3] = 1, 1
    seeds[ndimage.binary_dilation(truth > 0, iterations=4)] = 0
    for cell in marked:
        depth = ndimage.distance_transform_edt(np.pad(truth == cell, 1))[1:-1, 1:-1]
        seeds[depth > 0.65 * depth.max()] = 2 if one_id else cell + 1
    return seeds


def _field(rng, shape, scale):
    field = ndimage.gaussian_filter(rng.normal(size=shape), scale, mode="wrap")
    return field / field.std()


def _turned(offsets, angle):
    return np.tensordot(
        [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], offsets, 1
    )


def _drawn(rng, radius, kind, _seed):
    """A function of offsets and time, which gives the depth in the cell and its brightness."""
    sizes, phases, rates = (
        rng.uniform(0, [0.2, 0.1, 0.05]),
        rng.uniform(0, 7, 3),
        rng.normal(0, 0.2, 3),
    )
    inside = rng.uniform(0.55, 1) * (1 + kind.texture * _field(rng, (64, 64), 1.5))
    spin = rng.normal(0, 0.05)

    def at(offsets, time):
        y, x = _turned(offsets, spin * time)
        waves = np.multiply.outer(np.arctan2(y, x), [2, 3, 4]) + phases + rates * time
        edge = radius * (1 + np.cos(waves) @ sizes + 0.06 * np.sin(phases[0] + time / 5))
        return 1 - np.hypot(y, x) / edge, ndimage.map_coordinates(
            inside, [y, x], order=1, mode="grid-wrap"
        )

    return at


def _nucleus(rng, radius, _kind, seed):
    """The same of a real nucleus, which turns and is stretched."""
    nuclei = _nuclei()[seed % len(_nuclei())]
    depth, values, centre = nuclei[rng.integers(len(nuclei))]
    zoom = np.sqrt((depth > 0).sum() / np.pi) / radius
    start, spin, rate = rng.uniform(0, 7), rng.normal(0, 0.06), rng.normal(0, 0.2)

    def at(offsets, time):
        stretch = np.exp(0.15 * np.sin(rate * time) * np.array([1, -1]))[:, None, None]
        where = zoom * stretch * _turned(offsets, start + spin * time) + centre[:, None, None]
        return tuple(
            ndimage.map_coordinates(one, where, order=1, mode="nearest") for one in (depth, values)
        )

    return at


@cache
def _nuclei():
    """Those of each fluorescence image that has enough of them, each with a margin."""
    found = []
    for path in sorted((DATA / "cells" / "instances").glob("*.tif")):
        ids = tifffile.imread(path)
        (source,) = (DATA / "cells" / "images").glob(f"{path.stem}.*")
        image = np.atleast_3d(imread(source)).mean(axis=2)
        low, high = np.median(image[ids == 0]), np.median(image[ids > 0])
        own = []
        for cell in regionprops(clear_border(ids, 2)):
            if cell.area > 200 and high > low:
                box = tuple(slice(span.start - 2, span.stop + 2) for span in cell.slice)
                mask = ids[box] == cell.label
                depth = ndimage.distance_transform_edt(mask) - 0.5
                centre = np.array(ndimage.center_of_mass(mask))
                own.append((depth / depth.max(), 0.7 * (image[box] - low) / (high - low), centre))
        found += [own] * (len(own) >= 8)
    return found


def _pushed(places, radii, side, rounds=4):
    """Apart, and within the walls if there is a `side`."""
    for _ in range(rounds):
        offsets = places[:, None] - places
        gaps = np.linalg.norm(offsets, axis=2) + 1e-9
        pressure = np.maximum(radii[:, None] + radii - gaps, 0) / gaps / 2
        places = places + np.sum(offsets * pressure[..., None], axis=1)
        if side:
            places = np.clip(places, radii[:, None], side - radii[:, None])
    return places
