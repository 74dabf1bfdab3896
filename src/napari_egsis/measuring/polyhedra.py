"""The convex hulls of the objects in a volume, by the same rules as those in `polygons`.

Points are added one at a time. Their coordinates are small whole numbers, so every test of a side
is exact, and the many points that share a plane need no special care.
"""

import math

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.measuring.runs import Runs

_SEED = np.array([(0, 0, -1), (0, 0, 1), (0, 1, 0), (1, 0, 0)], float)
_FACES = np.array([(0, 1, 2), (0, 3, 1), (1, 3, 2), (0, 2, 3)])
_BESIDE = np.array([(1, 2, 3), (3, 2, 0), (1, 3, 0), (0, 2, 1)])
"""Every hull starts as a tetrahedron in its first voxel, with the face beside each face's edges."""
_SHUFFLE = 2**31 - 1
"""A prime. Points that come in a scattered order are more often inside the hull already."""


def polyhedron_measures(runs: Runs, spacing: tuple[float, ...]) -> Array:
    """Each hull's number of voxels, and its largest and smallest Feret diameter, as three rows."""
    owners, candidates = _candidates(runs)
    firsts = np.searchsorted(owners, np.arange(runs.count + 1))
    most, out = np.diff(firsts).max() + 4, np.empty((3, runs.count))
    points, planes = np.empty((most, 3)), np.empty((4, 3 * most))
    faces, beside = np.empty((2, 3 * most, 3), np.int64)
    lists, edges = np.empty((3, 3 * most), np.int64), np.empty((12, 3 * most))
    steps = spacing[0] / 2, spacing[1] / 2, spacing[2] / 2
    _measure(candidates, firsts, steps, points, faces, beside, planes, lists, edges, out)
    return out


def _candidates(runs: Runs) -> tuple[Array, Array]:
    """The centres of voxels' faces that may be corners, relative to their object's first voxel.

    No corner lies on a voxel between two others, or on a face with another voxel ahead of it.
    """
    flat, strides = runs.labels.ravel(), runs.strides
    ends, owners = np.append(runs.starts, runs.stops - 1), np.tile(runs.owners, 2)
    for move in strides[:2]:
        kept = (flat[ends + move] != flat[ends]) | (flat[ends - move] != flat[ends])
        ends, owners = ends[kept], owners[kept]
    ends, owners = ends[order := np.argsort(owners, kind="stable")], owners[order]
    steps, own = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]), flat[ends]
    free = np.ones((6, len(ends)), bool)
    for side, step in enumerate(steps):
        for move in (step @ strides, *(step + steps[steps @ step == 0]) @ strides):
            free[side] &= flat[ends + move] != own
    chosen, sides = np.nonzero(free.T)
    offsets = runs.places(ends) - runs.places(runs.starts[runs.firsts[:-1]])[owners]
    return owners[chosen], 2.0 * offsets[chosen] + steps[sides]


@helper
def _set_plane(points: Array, faces: Array, planes: Array, face: Index) -> None:
    """A point is outside the face if its product with the normal exceeds the fourth entry."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    planes[3, face] = 0
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        planes[axis, face] = (points[b, i] - points[a, i]) * (points[c, j] - points[a, j]) - (
            points[b, j] - points[a, j]
        ) * (points[c, i] - points[a, i])
        planes[3, face] += planes[axis, face] * points[a, axis]


@helper
def _add(
    new: Index,
    count: Index,
    points: Array,
    faces: Array,
    beside: Array,
    planes: Array,
    lists: Array,
) -> Index:
    """Replace the faces that see a new point with a cone, and return the number of faces."""
    z, y, x = points[new, 0], points[new, 1], points[new, 2]
    seen, end = 0, count
    for face in range(count):
        if planes[0, face] * z + planes[1, face] * y + planes[2, face] * x > planes[3, face]:
            lists[0, seen], planes[3, face] = face, -1e300
            seen += 1
    for k in range(seen):
        face = lists[0, k]
        for side in range(3):
            other, start = beside[face, side], faces[face, side]
            if planes[3, other] > -1e300:
                faces[end, 0], faces[end, 1], faces[end, 2] = (
                    start,
                    faces[face, (side + 1) % 3],
                    new,
                )
                beside[end, 0], lists[1, start] = other, end
                for back in range(3):
                    if beside[other, back] == face:
                        beside[other, back] = end
                _set_plane(points, faces, planes, end)
                end += 1
    for face in range(count, end):
        beside[face, 1] = lists[1, faces[face, 1]]
        beside[beside[face, 1], 2] = face
    for k in range(seen - 1, -1, -1):  # The last faces move into the gaps.
        face, end = lists[0, k], end - 1
        if face != end:
            planes[3, face] = planes[3, end]
            for side in range(3):
                other, planes[side, face] = beside[end, side], planes[side, end]
                faces[face, side], beside[face, side] = faces[end, side], other
                for back in range(3):
                    if beside[other, back] == end:
                        beside[other, back] = face
    return end


@helper
def _voxels(count: Index, points: Array, faces: Array, planes: Array) -> float:
    """Count voxels as the last x of each row less the first, from the faces that the row meets.

    Each row is moved a little towards the first voxel, so that it meets one face on each side.
    """
    total = 0.0
    for face in range(count):
        if planes[2, face] == 0:
            continue
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        z0, z1, z2 = points[a, 0], points[b, 0], points[c, 0]
        y0, y1, y2 = points[a, 1], points[b, 1], points[c, 1]
        sign = 1.0 if planes[2, face] > 0 else -1.0
        for z in range((int(min(z0, z1, z2)) + 1) & -2, int(max(z0, z1, z2)) + 1, 2):
            for y in range((int(min(y0, y1, y2)) + 1) & -2, int(max(y0, y1, y2)) + 1, 2):
                met = True
                for side in range(3):
                    p, q = faces[face, side], faces[face, (side + 1) % 3]
                    dz, dy = points[q, 0] - points[p, 0], points[q, 1] - points[p, 1]
                    turn = dz * (y - points[p, 1]) - dy * (z - points[p, 0])
                    met &= sign * (turn or dy * z - dz * y or dy or -dz) > 0
                if met:
                    room = planes[3, face] - planes[0, face] * z - planes[1, face] * y
                    total += int(room) // int(2 * sign * planes[2, face]) + 0.5
    return total


@helper
def _across_edges(count: Index, steps: tuple[float, ...], edges: Array) -> float:
    """The least width between two edges that lie in parallel planes with the hull between them.

    Each edge has its start, its direction and the normals of its two faces, in twelve rows.
    """
    least = 1e300
    for a in range(count):
        for b in range(a):
            if _grazes(edges, a, b) & _grazes(edges, b, a):
                own, other, norm = 0.0, 0.0, 0.0
                for axis in range(3):
                    i, j = 3 + (axis + 1) % 3, 3 + (axis + 2) % 3
                    normal = edges[i, a] * edges[j, b] - edges[j, a] * edges[i, b]
                    own, other = own + normal * edges[axis, a], other + normal * edges[axis, b]
                    norm += (normal / steps[axis]) ** 2
                if own * other < 0:
                    least = min(least, abs(own - other) / math.sqrt(norm))
    return least


@helper
def _grazes(edges: Array, a: Index, b: Index) -> bool:
    """Whether the edge `a` is on the hull's silhouette, as seen along the edge `b`."""
    z, y, x = edges[3, b], edges[4, b], edges[5, b]
    first = z * edges[6, a] + y * edges[7, a] + x * edges[8, a]
    return first * (z * edges[9, a] + y * edges[10, a] + x * edges[11, a]) < 0


@kernel
def _measure(
    candidates: Array,
    firsts: Array,
    steps: tuple[float, ...],
    points: Array,
    faces: Array,
    beside: Array,
    planes: Array,
    lists: Array,
    edges: Array,
    out: Array,
) -> None:
    for number in range(out.shape[1]):
        size, count = firsts[number + 1] - firsts[number], np.int64(4)
        for k in range(size + 4):
            chosen = firsts[number] + k * _SHUFFLE % size
            for axis in range(3):
                points[k, axis] = _SEED[k, axis] if k < 4 else candidates[chosen, axis]
            lists[2, k] = 0
        for face in range(4):
            for side in range(3):
                faces[face, side], beside[face, side] = _FACES[face, side], _BESIDE[face, side]
            _set_plane(points, faces, planes, face)
        for k in range(4, size + 4):
            count = _add(k, count, points, faces, beside, planes, lists)
        out[0, number], creases, corners = _voxels(count, points, faces, planes), np.int64(0), 0
        for face in range(count):
            for side in range(3):
                start, stop, other = (
                    faces[face, side],
                    faces[face, (side + 1) % 3],
                    beside[face, side],
                )
                lists[2, start], bent = 1, False
                for axis in range(3):
                    edges[axis, creases] = points[start, axis]
                    edges[3 + axis, creases] = points[stop, axis] - points[start, axis]
                    own, next_to = planes[axis, face], planes[axis, other]
                    edges[6 + axis, creases], edges[9 + axis, creases] = own, next_to
                    bent |= own * planes[3, other] != next_to * planes[3, face]
                creases += bent and start < stop
        for k in range(size + 4):
            for axis in range(3):
                points[corners, axis] = points[k, axis]
            corners += lists[2, k]
        longest, narrowest = 0.0, _across_edges(creases, steps, edges)
        for k in range(corners):
            for other in range(k):
                square = 0.0
                for axis in range(3):
                    square += ((points[k, axis] - points[other, axis]) * steps[axis]) ** 2
                longest = max(longest, square)
        for face in range(count):
            z, y, x, lowest = planes[0, face], planes[1, face], planes[2, face], 0.0
            for k in range(corners):
                lowest = min(lowest, z * points[k, 0] + y * points[k, 1] + x * points[k, 2])
            norm = math.sqrt((z / steps[0]) ** 2 + (y / steps[1]) ** 2 + (x / steps[2]) ** 2)
            narrowest = min(narrowest, (planes[3, face] - lowest) / norm)
        out[1, number], out[2, number] = math.sqrt(longest), narrowest
