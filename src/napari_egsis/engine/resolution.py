"""Work on a reduced copy of a large image, and bring the outline back to full resolution."""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.intensity import TOP


def _reduced_shape(shape: tuple[int, ...], factors: Array) -> list[int]:
    return [int(-(-n // factor)) for n, factor in zip(shape, factors, strict=True)]


def reduce_levels(levels: Array, factors: Array) -> Array:
    """The mean of each block of `factors` pixels."""
    if (factors == 1).all():
        return levels
    sums = np.zeros((len(levels) + 1, *_reduced_shape(levels.shape[1:], factors)), np.float32)
    _block_sums(levels, factors, sums)
    return np.round(sums[:-1] / sums[-1]).clip(max=TOP).astype(np.uint16)


def reduce_marks(marks: Array, factors: Array, classes: int) -> Array:
    """A block is a seed if any of its pixels is; where classes share one, the rarest wins."""
    if (factors == 1).all():
        return marks
    small = np.zeros(_reduced_shape(marks.shape, factors), np.uint16)
    _block_marks(marks, factors, np.zeros(classes + 1, np.int64), small)
    return small


def enlarge(small: Array, factors: Array, shape: tuple[int, ...]) -> Array:
    """Repeat each value over its block."""
    for axis, (factor, n) in enumerate(zip(factors, shape, strict=True)):
        if factor > 1:
            small = small.take(np.arange(n) // factor, axis)
    return small


def enlarge_outline(classes: Array, small_levels: Array, levels: Array, factors: Array) -> Array:
    """Enlarge `classes`, giving each pixel beside an outline the class of the blocks like it."""
    full = enlarge(classes, factors, levels.shape[1:])
    if (factors > 1).any():
        _sharpen(classes, small_levels, levels, factors, full)
    return full


@kernel
def _block_sums(levels: Array, factors: Array, sums: Array) -> None:
    channels, depth, height, width = levels.shape
    for z in range(depth):
        for y in range(height):
            for c in range(channels + 1):
                row, out = (
                    levels[min(c, channels - 1), z, y],
                    sums[c, z // factors[0], y // factors[1]],
                )
                for block in range(len(out)):
                    start, stop = block * factors[2], min((block + 1) * factors[2], width)
                    total = 0
                    for x in range(np.uint64(start), np.uint64(stop)):
                        total += row[x]
                    out[block] += total if c < channels else stop - start


@kernel
def _block_marks(marks: Array, factors: Array, counts: Array, small: Array) -> None:
    for mark in marks.reshape(-1):
        if mark:
            counts[mark] += 1
    counts[0] = marks.size + 1
    for z in range(marks.shape[0]):
        for y in range(marks.shape[1]):
            row, out = marks[z, y], small[z // factors[0], y // factors[1]]
            for x in range(len(row)):
                if row[x]:
                    block = np.uint32(x) // np.uint32(factors[2])
                    if counts[row[x]] < counts[out[block]]:
                        out[block] = row[x]


@kernel
def _sharpen(classes: Array, small: Array, levels: Array, factors: Array, full: Array) -> None:
    """Joint bilateral upsampling (Kopf et al., 2007) between a block's class and one rival."""
    depth, height, width = classes.shape
    fz, fy, fx = factors[0], factors[1], factors[2]
    near = np.empty((27, 3), np.int64)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                own = rival = classes[z, y, x]
                count = 0
                for nz in range(max(z - (fz > 1), 0), min(z + 1 + (fz > 1), depth)):
                    for ny in range(max(y - 1, 0), min(y + 2, height)):
                        for nx in range(max(x - 1, 0), min(x + 2, width)):
                            near[count, 0], near[count, 1], near[count, 2] = nz, ny, nx
                            count += 1
                            if rival == own:
                                rival = classes[nz, ny, nx]
                if rival == own:
                    continue
                for pz in range(z * fz, min((z + 1) * fz, full.shape[0])):
                    for py in range(y * fy, min((y + 1) * fy, full.shape[1])):
                        for px in range(x * fx, min((x + 1) * fx, full.shape[2])):
                            vote = 0.0
                            for k in range(count):
                                nz, ny, nx = near[k, 0], near[k, 1], near[k, 2]
                                apart = ((pz + 0.5) / fz - nz - 0.5) ** 2
                                apart += ((py + 0.5) / fy - ny - 0.5) ** 2
                                apart += ((px + 0.5) / fx - nx - 0.5) ** 2
                                unlike = (0.04 * TOP) ** 2
                                for c in range(len(levels)):
                                    unlike += (
                                        float(levels[c, pz, py, px]) - small[c, nz, ny, nx]
                                    ) ** 2
                                sign = int(classes[nz, ny, nx] == rival) - int(
                                    classes[nz, ny, nx] == own
                                )
                                vote += sign / (unlike * (1 + apart) ** 2)
                            if vote > 0:
                                full[pz, py, px] = rival
