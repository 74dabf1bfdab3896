"""SLIC clusters (Achanta et al., 2012) for planes and volumes with any number of channels.

Each pixel chooses among the centres of its own and the adjacent grid cells. A row of centres is
spread out to one value per pixel first, so that the inner loops run over whole image rows and
compile to vector instructions.
"""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.seeded.superpixels.regions import totals


def grid_of(shape: tuple[int, ...], spacing: Array, side: float) -> Array:
    """How many clusters of about `side` units across fit along each axis."""
    return np.clip(np.round(np.multiply(shape, spacing) / side), 1, shape).astype(np.int64)


def slic(colors: Array, spacing: Array, side: float, compactness: float, rounds: int) -> Array:
    """The cluster of each pixel, numbered along the grid. A cluster may be empty or in pieces."""
    shape, width = colors.shape[1:], colors.shape[3]
    grid = grid_of(shape, spacing, side)
    step = shape / grid
    scale = (spacing * compactness / side).astype(np.float32)
    middles = np.meshgrid(
        *[(np.arange(n) + 0.5) * s - 0.5 for n, s in zip(grid, step, strict=True)], indexing="ij"
    )
    z, y, x = (np.round(middle).astype(np.intp) for middle in middles)
    places = [middle * s for middle, s in zip(middles, scale, strict=True)]
    centres = np.stack([*places, *colors[:, z, y, x]], axis=-1).astype(np.float32)
    listed = centres.reshape(-1, centres.shape[-1])

    pad = (width + grid[2] // 2) // grid[2]
    column = (np.arange(-pad, width + pad).clip(0, width - 1) * grid[2] // width).astype(np.int32)
    spread = np.empty((9, centres.shape[-1], len(column)), np.float32)
    rows = np.empty((3, width), np.float32)
    rows[0] = np.arange(width) * scale[2]
    labels = np.empty(shape, np.int32)
    sampled = max(1, int(step[1] / 4))  # A sample of the rows is enough to place the centres.
    sample = np.ascontiguousarray(colors[:, :, ::sampled])
    for _ in range(rounds - 1):
        _assign(colors, centres, scale, sampled, column, spread, np.full(9, -1), rows, labels)
        sizes, sums = totals(np.ascontiguousarray(labels[:, ::sampled]), sample, len(listed))
        sums[:, :3] *= scale * [1, sampled, 1]
        means = sums[:, : listed.shape[1]] / np.maximum(sizes, 1)[:, None]
        np.copyto(listed, means, where=sizes[:, None] > 0)
    _assign(colors, centres, scale, 1, column, spread, np.full(9, -1), rows, labels)
    return labels


@kernel
def _assign(
    colors: Array,
    centres: Array,
    scale: Array,
    row_step: int,
    column: Array,
    spread: Array,
    held: Array,
    rows: Array,
    labels: Array,
) -> None:
    """Assign pixels to centres. `spread` caches the nine rows of centres that `held` names."""
    channels, depth, height, width = colors.shape
    gz, gy, gx, fields = centres.shape
    pad, reach = (len(column) - width) // 2, np.int64(gz < depth)
    for line in range(depth * height):
        z, y = line // height, line % height
        if y % row_step:
            continue
        pz, py = np.float32(z * scale[0]), np.float32(y * scale[1])
        for x in range(width):
            rows[2, x] = 1e30
        for k in range(3 - 3 * reach, 6 + 3 * reach):
            nz, ny = z * gz // depth + k // 3 - 1, y * gy // height + k % 3 - 1
            if (nz < 0) | (nz >= gz) | (ny < 0) | (ny >= gy):
                continue
            slot, first = nz % 3 * 3 + ny % 3, np.int32((nz * gy + ny) * gx)
            if held[slot] != first:
                held[slot] = first
                for f in range(fields):
                    for x in range(len(column)):
                        spread[slot, f, x] = centres[nz, ny, np.uint32(column[x]), f]
            for turn in range(3):
                shift = turn * pad
                for x in range(width):
                    at = np.uint64(x + shift)
                    dz, dy = spread[slot, 0, at] - pz, spread[slot, 1, at] - py
                    dx = spread[slot, 2, at] - rows[0, x]
                    rows[1, x] = dz * dz + dy * dy + dx * dx
                for c in range(channels):
                    for x in range(width):
                        change = spread[slot, 3 + c, np.uint64(x + shift)] - colors[c, z, y, x]
                        rows[1, x] += change * change
                for x in range(width):
                    distance, best, label = rows[1, x], rows[2, x], labels[z, y, x]
                    other = np.int32(first + column[np.uint64(x + shift)])
                    labels[z, y, x] = other if distance < best else label
                    rows[2, x] = distance if distance < best else best
