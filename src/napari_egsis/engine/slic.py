"""SLIC superpixels (Achanta et al., 2012) for planes and volumes with any number of channels.

Each pixel chooses among the centres of its own and the adjacent grid cells. A row of centres is
spread out to one value per pixel first, so that the inner loops run over whole image rows and
compile to vector instructions.
"""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.connectivity import merge_fragments


def slic(colors: Array, spacing: Array, side: float, compactness: float, rounds: int) -> Array:
    """Label connected superpixels of about `side` units across, from 0 without gaps."""
    shape = np.array(colors.shape[1:])
    grid = np.clip(np.round(shape * spacing / side), 1, shape).astype(np.int64)
    step = shape / grid
    scale = (spacing * compactness / side).astype(np.float32)
    middles = np.meshgrid(
        *[(np.arange(n) + 0.5) * s - 0.5 for n, s in zip(grid, step, strict=True)], indexing="ij"
    )
    z, y, x = (np.round(middle).astype(np.intp) for middle in middles)
    places = [middle * s for middle, s in zip(middles, scale, strict=True)]
    centres = np.stack([*places, *colors[:, z, y, x]], axis=-1).astype(np.float32)
    labels = np.empty(colors.shape[1:], np.int32)
    for _ in range(rounds - 1):  # A sample of the rows is enough to place the centres.
        row_step = max(1, int(step[1] / 4))
        _assign(colors, centres, scale, row_step, labels)
        _recentre(colors, labels, scale, row_step, centres.reshape(-1, centres.shape[-1]))
    _assign(colors, centres, scale, 1, labels)
    return merge_fragments(labels, colors, smallest=int(step.prod() / 4))


@kernel
def _assign(colors: Array, centres: Array, scale: Array, row_step: int, labels: Array) -> None:
    channels, depth, height, width = colors.shape
    gz, gy, gx, fields = centres.shape
    pad = (width + gx // 2) // gx
    column = np.empty(width + 2 * pad, np.int32)
    for x in range(len(column)):
        column[x] = min(max(x - pad, 0), width - 1) * gx // width
    spread = np.empty((9, fields, len(column)), np.float32)
    held = np.full(9, -1)
    across = np.empty(width, np.float32)
    for x in range(width):
        across[x] = x * scale[2]
    distance, best = np.empty(width, np.float32), np.empty(width, np.float32)
    for z in range(depth):
        for y in range(0, height, row_step):
            cz, cy, reach = z * gz // depth, y * gy // height, int(gz < depth)
            pz, py = np.float32(z * scale[0]), np.float32(y * scale[1])
            best[:] = 1e30
            out = labels[z, y]
            for nz in range(max(cz - reach, 0), min(cz + reach + 1, gz)):
                for ny in range(max(cy - 1, 0), min(cy + 2, gy)):
                    slot, first = nz % 3 * 3 + ny % 3, np.int32((nz * gy + ny) * gx)
                    if held[slot] != first:
                        held[slot] = first
                        for f in range(fields):
                            for x in range(len(column)):
                                spread[slot, f, x] = centres[nz, ny, np.uint32(column[x]), f]
                    for shift in range(0, 3 * pad, pad):
                        ez, ey = spread[slot, 0, shift:], spread[slot, 1, shift:]
                        ex, cell = spread[slot, 2, shift:], column[shift:]
                        for x in range(width):
                            dz, dy, dx = ez[x] - pz, ey[x] - py, ex[x] - across[x]
                            distance[x] = dz * dz + dy * dy + dx * dx
                        for c in range(channels):
                            mean, row = spread[slot, 3 + c, shift:], colors[c, z, y]
                            for x in range(width):
                                distance[x] += (mean[x] - row[x]) * (mean[x] - row[x])
                        for x in range(width):
                            closer = distance[x] < best[x]
                            out[x] = np.int32(first + cell[x]) if closer else out[x]
                            best[x] = min(distance[x], best[x])


@kernel
def _recentre(colors: Array, labels: Array, scale: Array, row_step: int, centres: Array) -> None:
    channels, depth, height, width = colors.shape
    sums, sizes = np.zeros(centres.shape), np.zeros(len(centres))
    for z in range(depth):
        for y in range(0, height, row_step):
            start = 0
            for stop in range(1, width + 1):
                if stop < width and labels[z, y, stop] == labels[z, y, stop - 1]:
                    continue
                label, run = labels[z, y, start], stop - start
                sizes[label] += run
                sums[label, 0] += run * z * scale[0]
                sums[label, 1] += run * y * scale[1]
                sums[label, 2] += run * (start + stop - 1) * 0.5 * scale[2]
                for c in range(channels):
                    total = np.float32(0)
                    for x in range(np.uint64(start), np.uint64(stop)):
                        total += colors[c, z, y, x]
                    sums[label, 3 + c] += total
                start = stop
    for label in range(len(centres)):
        if sizes[label]:
            for f in range(centres.shape[1]):
                centres[label, f] = sums[label, f] / sizes[label]
