"""Seeded time-lapses of dividing cells with their true lineage, and masks with typical faults."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import relabel_sequential


@dataclass(frozen=True)
class Culture:
    cells: int = 24
    shape: tuple[int, ...] = (256, 256)
    spacing: tuple[float, ...] = (1.0, 1.0)
    radius: float = 9.0
    speed: float = 0.25
    """In radii per frame."""
    persistence: float = 0.5
    cycle: float = 24.0
    """The mean number of frames between divisions. With 0, no cell divides."""
    deaths: float = 0.003
    """The share of the cells that vanish in each frame."""
    condenses: bool = True
    """Whether a mother shrinks and brightens, as a nucleus does. Otherwise she only stretches."""
    unequal: float = 0.08
    """The spread of the logarithm of the ratio of two sisters' sizes."""
    room: float = 1.15
    """Cells push each other apart from this share of the sum of their radii."""
    stretch: float = 0.2
    stage: float = 0.0
    """The size of the stage's jump in every fifth frame, in radii."""


CULTURES = {
    "nuclei": Culture(),
    "fast": Culture(speed=0.9, persistence=0.8, shape=(320, 320)),
    "jittering": Culture(speed=0.6, persistence=0.0),
    "touching cells": Culture(cells=30, shape=(200, 200), radius=11, condenses=False, room=0.85),
    "unequal sisters": Culture(unequal=0.4, condenses=False),
    "stage drift": Culture(stage=1.5, speed=0.15),
    "no division": Culture(cycle=0, cells=40, stretch=0.4),
    "volume": Culture(cells=14, shape=(20, 128, 128), spacing=(2.5, 1.0, 1.0), radius=8),
}


class Family(NamedTuple):
    images: np.ndarray
    truth: np.ndarray
    """The id of each pixel's track."""
    mothers: dict[int, int]


def cells_of(culture: Culture, seed: int, frames: int):
    """Yield each frame's cells as a dictionary of arrays. Places are on the stage."""
    rng, count, ndim = np.random.default_rng(seed), culture.cells, len(culture.shape)
    extent, cycle = np.multiply(culture.shape, culture.spacing), culture.cycle or np.inf
    cells = {
        "id": np.arange(1, count + 1),
        "mother": np.zeros(count, int),
        "place": rng.uniform(0, extent, (count, ndim)),
        "velocity": rng.normal(size=(count, ndim)),
        "axis": rng.normal(size=(count, ndim)),
        "stretch": rng.uniform(0, 1.6 * culture.stretch, count),
        "size": rng.lognormal(0, 0.2, count),
        "light": rng.lognormal(-0.5, 0.3, count),
        "phase": rng.uniform(0.1, 0.95, count),
        "pace": rng.lognormal(0, 0.15, count) / cycle,
    }
    last, keep = count, culture.persistence
    for time in range(-10, frames):
        count, mitotic = len(cells["id"]), cells["phase"] + cells["pace"] >= 1
        young = (cells["phase"] < cells["pace"]) & (cells["mother"] > 0)
        dense = np.where(mitotic | young, 0.65, 1) if culture.condenses else np.ones(count)
        volume = cells["size"] * 2 ** (cells["phase"] - 0.5) * dense * rng.lognormal(0, 0.04, count)
        radius = culture.radius * volume ** (1 / ndim)
        cells["axis"] /= np.linalg.norm(cells["axis"], axis=1, keepdims=True)
        _push_apart(cells["place"], culture.room * radius)
        if time < 0:
            continue
        stretch = np.where(mitotic, -0.3 if culture.condenses else 0.3, cells["stretch"])
        yield cells | {"radius": radius, "light": cells["light"] / dense, "stretch": stretch}
        noise = np.sqrt(1 - keep**2) * rng.normal(size=(count, ndim))
        cells["velocity"] = keep * cells["velocity"] + noise
        cells["place"] = cells["place"] + cells["velocity"] * culture.speed * culture.radius / 1.4
        cells["place"] += rng.normal(0, culture.stage * culture.radius, ndim) * (time % 5 == 4)
        if ndim == 3:
            cells["place"][:, 0] = cells["place"][:, 0].clip(0.2 * extent[0], 0.8 * extent[0])
        cells["axis"] = cells["axis"] + rng.normal(0, 0.15, (count, ndim))
        cells["light"] = cells["light"] * rng.lognormal(0, 0.03, count)
        cells["phase"] = cells["phase"] + cells["pace"]
        mothers = np.flatnonzero(mitotic)
        born = {name: np.concatenate([own[mothers]] * 2) for name, own in cells.items()}
        side = np.repeat([1, -1], len(mothers))
        apart = np.tile(radius[mothers] * rng.uniform(0.8, 1.8, len(mothers)), 2)
        born["place"] += (side * apart * (1 if culture.condenses else 0.6))[:, None] * born["axis"]
        ratio = np.tile(rng.normal(0, culture.unequal, len(mothers)), 2)
        born["size"] = born["size"] ** 0.7 * 2 / (1 + np.exp(side * ratio))
        born["mother"], born["id"] = born["id"], last + 1 + np.arange(len(side))
        born["phase"], born["pace"] = 0.0 * side, rng.lognormal(0, 0.15, len(side)) / cycle
        born["velocity"], last = rng.normal(size=(len(side), ndim)), last + len(side)
        staying = ~mitotic & (rng.random(count) > culture.deaths)
        cells = {name: np.concatenate([own[staying], born[name]]) for name, own in cells.items()}


def drawn(culture: Culture, cells: dict) -> tuple[np.ndarray, np.ndarray]:
    """A frame's labels, and its light without noise. A cell is an ellipse or a spheroid."""
    shape, spacing = culture.shape, np.array(culture.spacing)
    labels, light, inmost = np.zeros(shape, np.uint32), np.zeros(shape, "f4"), np.ones(shape, "f4")
    reach = (cells["radius"] * np.exp(np.abs(cells["stretch"])))[:, None]
    lows, highs = (
        np.clip((cells["place"] + sign * reach) / spacing + 1 * (sign > 0), 0, shape).astype(int)
        for sign in (-1, 1)
    )
    for n in np.flatnonzero((highs > lows).all(axis=1)):
        box = tuple(map(slice, lows[n], highs[n]))
        offsets = [
            x * s - p for x, s, p in zip(np.ogrid[box], spacing, cells["place"][n], strict=True)
        ]
        along = sum(x * a for x, a in zip(offsets, cells["axis"][n], strict=True)) ** 2
        across, long = sum(x**2 for x in offsets) - along, np.exp(2 * cells["stretch"][n])
        depth = (along / long + across * long ** (1 / (len(shape) - 1))) / cells["radius"][n] ** 2
        own = depth < inmost[box]
        labels[box][own], inmost[box][own] = cells["id"][n], depth[own]
        light[box][own] = cells["light"][n]
    return labels, light


def family(culture: Culture, seed: int, frames: int = 36) -> Family:
    """A cell that leaves the field comes back as another, and a division needs both sisters."""
    rng, images, truth = np.random.default_rng(seed), [], []
    tracks, mothers, count = {}, {}, 0
    for cells in cells_of(culture, seed, frames):
        labels, light = drawn(culture, cells)
        seen = np.bincount(labels.ravel(), minlength=cells["id"].max() + 1) >= 12
        own = dict(zip(cells["id"].tolist(), cells["mother"].tolist(), strict=True))
        new = [cell for cell in own if seen[cell] and cell not in tracks]
        lookup, before = np.zeros(len(seen), np.uint32), tracks
        tracks = {cell: before[cell] for cell in own if seen[cell] and cell in before}
        for cell in new:
            if own[cell] not in before:
                tracks[cell] = count = count + 1
            elif sum(own[other] == own[cell] for other in new) == 1:
                tracks[cell] = before[own[cell]]
            else:
                tracks[cell] = count = count + 1
                mothers[count] = before[own[cell]]
        lookup[list(tracks)] = list(tracks.values())
        truth.append(lookup[labels])
        blurred = ndimage.gaussian_filter(light, 0.8 / np.array(culture.spacing))
        images.append(blurred + rng.normal(0.1, 0.05, light.shape).astype(np.float32))
    return Family(np.array(images), np.array(truth), mothers)


def segmented(truth: np.ndarray, seed: int, faults: float = 0.0) -> np.ndarray:
    """Masks whose ids say nothing. `faults` is the share of objects with each of four faults.

    Those are a miss, a cut in two, a merge with a near neighbor, and a false object beside it.
    A fault stays for the next frame with a chance of 0.3.
    """
    rng, found, lasting = np.random.default_rng(seed), [], {}
    for frame in truth:
        labels, spare = frame.astype(np.int64), int(truth.max())
        lasting = {cell: fault for cell, fault in lasting.items() if rng.random() < 0.3}
        for cell, box in enumerate(ndimage.find_objects(frame) if faults else (), 1):
            if box and (fault := lasting.get(cell, int(rng.random() / faults))) < 4:
                lasting[cell] = fault
                _spoil(labels, cell, box, fault, spare := spare + 1, rng)
        labels = relabel_sequential(labels)[0]
        found.append(np.append(0, 1 + rng.permutation(labels.max()))[labels])
    return np.array(found, np.uint16)


def _spoil(labels, cell, box, fault, spare, rng):
    side = box[-1].stop - box[-1].start
    near = labels[tuple(slice(max(span.start - side, 0), span.stop + side) for span in box)]
    if not (own := near == cell).any():
        return
    y, x = np.indices(near.shape)[-2:]
    angle, middle = rng.uniform(0, 2 * np.pi), (y[own].mean(), x[own].mean())
    along = (y - middle[0]) * np.sin(angle) + (x - middle[1]) * np.cos(angle)
    if fault == 0:
        near[own] = 0
    elif fault == 1:
        near[own & (along > rng.uniform(0, 0.25) * side)] = spare
    elif fault == 2:
        beside = near[ndimage.binary_dilation(own, iterations=3) & ~own & (near > 0)]
        near[own] = np.bincount(beside).argmax() if len(beside) else cell
    else:
        centre = np.add(
            middle, rng.uniform(0.8, 1.2) * side * np.array([np.sin(angle), np.cos(angle)])
        )
        disc = np.hypot(y - centre[0], x - centre[1]) < rng.uniform(0.2, 0.45) * side
        near[disc & (near == 0) & own.any(axis=(-2, -1), keepdims=True)] = spare


def _push_apart(places, radii, rounds=3):
    for _ in range(rounds):
        first, second = KDTree(places).query_pairs(2 * radii.max(), output_type="ndarray").T
        offsets = places[first] - places[second]
        gaps = np.linalg.norm(offsets, axis=1) + 1e-9
        push = offsets * (np.maximum(radii[first] + radii[second] - gaps, 0) / gaps / 2)[:, None]
        np.add.at(places, first, push)
        np.add.at(places, second, -push)
