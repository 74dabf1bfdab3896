"""Paint the shapes of one image as labels, after checking that they fit it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.outlines.outline import Extent
from napari_egsis.io.outlines.reading.areas import Bounds
from napari_egsis.io.outlines.reading.drawing import Drawing, Note, Shape
from napari_egsis.io.source.orientation import ExifTransform

Plane = tuple[int, int]
"""A frame and a slice."""
Placed = tuple[Drawing, Plane | None]
"""A drawing and, if it is for one of the files of a stack, that file's plane."""
_SHAPES_PER_TICK = 500
_BELONGS = "The file may belong to another image, or to another size of this one."


@dataclass
class Painted:
    labels: Array
    """The objects' ids, as (frame, slice, y, x)."""
    class_names: dict[int, str] = field(default_factory=dict)
    """The class of each id, which is empty for a shape without one."""
    notes: Counter[Note] = field(default_factory=Counter)


def paint(
    drawings: Sequence[Placed],
    extent: Extent,
    edges: Sequence[Array],
    taken: Collection[int] = (),
    tick: Callable[[], None] = lambda: None,
) -> Painted:
    """Paint the pixels between `edges`, which are along T, Z, Y and X at full resolution.

    A pixel has one object, so where shapes overlap, the smaller one gets it. That keeps a cell
    that lies within a region. No object gets one of the `taken` ids.
    """
    notes = sum((drawing.notes for drawing, _ in drawings), Counter[Note]())
    shapes = [one for placed in drawings for one in _checked(placed, extent, notes)]
    ids = _ids(shapes, taken, notes)
    planes = defaultdict(list)
    for number, (shape, plane, turn) in zip(ids, shapes, strict=True):
        planes[plane].append((number, shape, turn))
    dtype = np.min_scalar_type(max(ids, default=0))
    painted = Painted(np.zeros([len(own) - 1 for own in edges], dtype), notes=notes)
    frames, slices = (((own[:-1] + own[1:]) // 2).astype(int).tolist() for own in edges[:2])
    for t, z in np.ndindex(len(frames), len(slices)):
        canvas = _Canvas(painted.labels[t, z], edges[2:], extent.shape[2:], notes)
        for done, (number, shape, turn) in enumerate(planes.pop((frames[t], slices[z]), ())):
            if not done % _SHAPES_PER_TICK:
                tick()
            canvas.paint(number, shape, turn)
        painted.class_names |= canvas.finish()
    notes[Note.ELSEWHERE] += sum(map(len, planes.values()))
    return painted


def _checked(
    placed: Placed, extent: Extent, notes: Counter[Note]
) -> Iterator[tuple[Shape, Plane, ExifTransform]]:
    """Each shape with its plane, and the transform from the stored image to what it is drawn on."""
    drawing, start = placed
    turn, name = _turn(drawing, extent), f"'{extent.name}'"
    height, width = turn.shape(extent.shape[2:])
    if outside := sum(_lies_outside(_bounds(one), height, width) for one in drawing.shapes):
        raise InputError(
            f"{drawing.path.name} has shapes ({outside:,} of {len(drawing.shapes):,}) that lie "
            f"outside {name}, which is {width:,} × {height:,} pixels. {_BELONGS}"
        )
    if turn != ExifTransform.upright(extent.orientation):
        notes[Note.STORED] += len(drawing.shapes)
    frames, slices = extent.shape[:2]
    for shape in drawing.shapes:
        notes[Note.NO_PLANE] += shape.plane is None and start is None and frames * slices > 1
        t, z = _plane(shape, start or (0, 0), extent)
        if not (0 <= t < frames and 0 <= z < slices):
            raise InputError(
                f"{drawing.path.name} has a shape in frame {t + 1:,} and slice {z + 1:,}, but "
                f"{name} has {frames:,} frame{'s' * (frames > 1)} and {slices:,} "
                f"slice{'s' * (slices > 1)}. The file may belong to another image."
            )
        yield shape, (t, z), turn


def _turn(drawing: Drawing, extent: Extent) -> ExifTransform:
    """The format says whether a photograph was upright, unless the file's size shows otherwise."""
    stored = extent.shape[2:]
    for orientation in (extent.orientation if drawing.upright else 1, 1):
        if drawing.size in (None, (turn := ExifTransform.upright(orientation)).shape(stored)):
            return turn
    assert drawing.size
    height, width = ExifTransform.upright(extent.orientation).shape(stored)
    swapped = "Width and height are swapped, so the image was rotated or has lost its EXIF tag."
    raise InputError(
        f"{drawing.path.name} is for an image of {drawing.size[1]:,} × {drawing.size[0]:,} "
        f"pixels, but '{extent.name}' is {width:,} × {height:,}. "
        + (
            f"{swapped} Use the image that was annotated."
            if drawing.size == (width, height)
            else _BELONGS
        )
    )


def _plane(shape: Shape, start: Plane, extent: Extent) -> Plane:
    """Programs disagree on whether a lone stack is time or depth, so either index serves there."""
    frames, slices = extent.shape[:2]
    plane = shape.plane or 0
    t, z = divmod(plane // extent.channels, slices) if isinstance(plane, int) else plane
    if (frames == 1 < slices and not z) or (slices == 1 < frames and not t):
        t, z = z, t
    return start[0] + t, start[1] + z


def _ids(
    shapes: Sequence[tuple[Shape, Plane, ExifTransform]],
    taken: Collection[int],
    notes: Counter[Note],
) -> list[int]:
    """An id names one object, which has one class, and one shape in each plane."""
    free = count(max([0, *taken, *(shape.id for shape, _, _ in shapes)]) + 1)
    moved: dict[int, int] = defaultdict(free.__next__)
    ids, classes, seen = [], dict[int, str](), set[tuple[int, Plane]]()
    for shape, plane, _ in shapes:
        number = moved[shape.id] if shape.id in taken else shape.id
        other_class = classes.setdefault(number, shape.class_name) != shape.class_name
        if not number or other_class or (number, plane) in seen:
            number = next(free)
        notes[Note.NEW_ID] += shape.id not in (0, number)
        seen.add((number, plane))
        ids.append(number)
    return ids


def _bounds(shape: Shape) -> Bounds:
    lefts, tops, rights, bottoms = zip(*(area.bounds for area in shape.areas), strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _lies_outside(bounds: Bounds, height: int, width: int) -> bool:
    left, top, right, bottom = bounds
    spans = (left, right, width), (top, bottom, height)
    return any((low < 0 >= high) or (low >= length < high) for low, high, length in spans)


class _Canvas:
    """One plane of labels, with the size of each shape that was painted on it."""

    def __init__(
        self, labels: Array, edges: Sequence[Array], size: Sequence[int], notes: Counter[Note]
    ) -> None:
        self._labels, self._edges, self._size, self._notes = labels, edges, size, notes
        self._views: dict[ExifTransform, tuple[Array, list[Array], Bounds]] = {}
        self._class_names: dict[int, str] = {}
        self._areas: dict[int, int] = {}
        self._lost = Counter[int]()

    def paint(self, number: int, shape: Shape, turn: ExifTransform) -> None:
        labels, (y, x), limits = self._view(turn)
        rows, columns = _within(y, x, bounds := _bounds(shape))
        labels, y, x = labels[rows, columns], y[rows], x[columns]
        mask = np.zeros(labels.shape, bool)
        for area in shape.areas:
            rows, columns = _within(y, x, area.bounds)
            mask[rows, columns] |= area.covers(y[rows], x[columns])
        beyond = np.subtract(bounds, limits) * (-1, -1, 1, 1)
        if not (size := np.count_nonzero(mask)):
            self._notes[Note.ELSEWHERE if beyond.max() > 1 else Note.NO_PIXEL] += 1
            return
        self._notes[Note.CUT] += bool(beyond.max() > 0.5)
        self._class_names[number], self._areas[number] = shape.class_name, int(size)
        if not (under := labels[mask]).any():
            labels[mask] = number
            return
        others, counts = np.unique(under[under > 0], return_counts=True)
        smaller = np.array([self._areas[other] < size for other in others.tolist()], bool)
        for other, shared, stays in zip(others.tolist(), counts.tolist(), smaller, strict=True):
            self._lost[number if stays else other] += shared
        labels[mask] = np.where(np.isin(under, others[smaller]), under, number)

    def finish(self) -> dict[int, str]:
        """Note the overlaps, and return the class of each object that has pixels left."""
        hidden = {number for number, lost in self._lost.items() if lost == self._areas[number]}
        self._notes[Note.HIDDEN] += len(hidden)
        self._notes[Note.OVERLAPPED] += len(+self._lost) - len(hidden)
        return {number: name for number, name in self._class_names.items() if number not in hidden}

    def _view(self, turn: ExifTransform) -> tuple[Array, list[Array], Bounds]:
        """The labels as they were drawn on, with their pixels' centres and their limits."""
        if turn not in self._views:
            labels, edges = (
                (self._labels.T, self._edges[::-1]) if turn.swaps else (self._labels, self._edges)
            )
            y, x = (
                length - own[::-1] if reverses else own
                for own, length, reverses in zip(
                    edges, turn.shape(self._size), turn.reverses, strict=True
                )
            )
            labels = np.flip(labels, tuple(np.flatnonzero(turn.reverses).tolist()))
            centres = [(own[:-1] + own[1:]) / 2 for own in (y, x)]
            self._views[turn] = labels, centres, (x[0], y[0], x[-1], y[-1])
        return self._views[turn]


def _within(y: Array, x: Array, bounds: Bounds) -> tuple[slice, slice]:
    """The centres within `bounds`. Those on the top or left edge are outside, as in ImageJ."""
    left, top, right, bottom = bounds
    rows, columns = y.searchsorted((top, bottom), "right"), x.searchsorted((left, right), "right")
    return slice(*rows), slice(*columns)
