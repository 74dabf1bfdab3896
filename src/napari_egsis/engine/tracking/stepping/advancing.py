"""Carry outlined objects from one frame into the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.motion import (
    PATIENCE,
    UNMATCHED,
    Motion,
    assign,
    stage_drifts,
)
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.matching import MatchTemplate
from napari_egsis.engine.tracking.stepping.outlining import Contour, redraw, surroundings
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack, matches_near

_MISMATCH = 5.0
"""The cost of a match without any correlation."""
_COVERED = 0.6
"""Two objects that share this much of the larger one have taken the same place."""
_WHOLE = 0.8
"""An object in a clump with less than this share of its usual size is partly covered."""
_LEFT = 0.25
"""An object has left the field when less than this share of it remains."""
_STILL = 0.3
"""An object that is within this many radii of its marked place has not moved."""
_FADED = 0.4
"""An object is missed if its clarity falls below this share of that on its keyframe."""


@dataclass(frozen=True, eq=False)
class _Placed:
    track: OutlineTrack
    """The track with its expected motion, and its distractors as they were seen."""
    shape: ObjectMask | None = None
    contrast: float = 0.0
    cost: float = UNMATCHED
    correlation: float = 0.0


def advance(
    tracks: Sequence[OutlineTrack],
    before: FrameImage,
    frame: FrameImage,
    settled: ShapeIndex,
    tick: Callable[[], None],
) -> tuple[list[OutlineTrack], Array]:
    """Move the tracks into `frame`, drop those that end, and return the stage's drift too.

    `settled` are the other objects there.
    """
    size, motions = frame.pixels.shape[1:], [track.motion for track in tracks]
    options = []
    for shift, cost in stage_drifts(before.overview, frame.overview, size, frame.spacing, motions):
        placed = []
        for track in tracks:
            tick()
            placed.append(_place(track, before, frame, shift))
        options.append((cost + sum(one.cost for one in placed), placed, shift))
    _, placed, drift = min(options, key=lambda option: option[0])
    shapes, taken = dict[int, ObjectMask](), ShapeIndex()
    for n in sorted(range(len(placed)), key=lambda n: placed[n].cost):
        if (own := placed[n].shape) and all(
            own.overlap(one) <= _COVERED * max(own.size, one.size) for one in taken.near(own.window)
        ):
            shapes[n] = own
            taken.add(own)
    outlines = {}
    for n, shape in shapes.items():
        tick()
        window = surroundings(shape, size)
        others = [one for one in taken.near(window) if one is not shape]
        if outline := _outline(placed[n], shape, frame, others + settled.near(window)):
            outlines[n] = outline
    outlines = _disjoint(outlines, size)
    moved = [_moved(one, outlines.get(n), size) for n, one in enumerate(placed)]
    return [track for track in moved if _continues(track, size)], drift


def _continues(track: OutlineTrack, frame: tuple[int, ...]) -> bool:
    """Whether a track continues. One that left the field ends, so that no newcomer takes its id."""
    shape, motion = track.shape, track.motion
    if track.home is not None:
        return True
    if shape.is_cut(frame) and shape.size < _LEFT * track.whole:
        return False
    return motion.missed <= PATIENCE and motion.is_within(np.array(frame) * shape.spacing)


def _place(track: OutlineTrack, before: FrameImage, frame: FrameImage, shift: Array) -> _Placed:
    last, form = track.outline, track.form
    neighbors = last.neighbors if last else None
    template = track.template or MatchTemplate.of(before.pixels, form, neighbors)
    expected = [one.ahead(shift) for one in (track.motion, *track.distractors)]
    if waiting := track.motion.missed > PATIENCE:
        expected[0] = replace(track.motion, place=form.centre)
    found = matches_near(template, frame, form, expected[0])
    places = form.centre + found.shifts
    chosen = assign(expected, places, found.contrast, _MISMATCH * (1 - found.correlation))
    others = {n: Motion.at(place, form.radius, found.contrast[n]) for n, place in enumerate(places)}
    for row, (n, _) in chosen.items():
        if row:
            others[n] = expected[row].seen(places[n], form.radius, found.contrast[n])
    n, cost = chosen.get(0, (-1, UNMATCHED))
    passing = n >= 0 and waiting and np.linalg.norm(found.shifts[n]) > _STILL * form.radius
    distractors = tuple(one for k, one in others.items() if passing or k != n)
    track = replace(track, motion=expected[0], distractors=distractors, template=template)
    if n < 0:  # In a clump, an object may have no outline of its own to be matched by.
        hidden = last and last.crowded and track.seen
        guess = form.moved(expected[0].place - form.centre) if hidden else None
        return _Placed(track, guess, track.motion.look)
    if passing:
        return _Placed(track)
    shape = form.moved(found.shifts[n])
    return _Placed(track, shape, found.contrast[n], cost, found.correlation[n])


def _outline(
    placed: _Placed, shape: ObjectMask, frame: FrameImage, others: list[ObjectMask]
) -> Contour | None:
    """Redraw an object, or give None if it is absent. At a guessed place, it must look alike."""
    track, last = placed.track, placed.track.outline
    others += [shape.moved(one.place - shape.centre) for one in track.distractors]
    neighbors = last.neighbors if last else None
    beside = [neighbors.moved(shape.centre - track.shape.centre)] if neighbors else []
    outline = redraw(frame.pixels, shape, others + beside, track.size)
    if not outline or outline.clarity < _FADED * track.clarity:
        return None
    if last and not placed.correlation:
        change = np.linalg.norm(outline.contrast - last.contrast)
        if 2 * change >= np.linalg.norm(last.contrast) or any(map(shape.covers, others)):
            return None
    return outline


def _disjoint(outlines: dict[int, Contour], size: tuple[int, ...]) -> dict[int, Contour]:
    """Make outlines disjoint. A pixel that several claim goes to the firmest claim."""
    best, owners = np.zeros(size, np.float32), np.full(size, -1, np.int32)
    for n, outline in outlines.items():
        box = outline.shape.window.slices
        won = outline.shape.mask & (outline.score > best[box])
        best[box][won], owners[box][won] = outline.score[won], n
    left = {}
    for n, outline in outlines.items():
        shape = outline.shape
        if (mask := owners[shape.window.slices] == n).any():
            own = ObjectMask.of(mask, shape.window.starts, shape.spacing)
            left[n] = replace(outline, shape=own, crowded=outline.crowded or own.size < shape.size)
    return left


def _moved(placed: _Placed, outline: Contour | None, frame: tuple[int, ...]) -> OutlineTrack:
    track = placed.track
    if not (outline and placed.shape):
        return replace(track, motion=track.motion.unseen(), uncertainty=float(track.seen))
    shape, home = outline.shape, track.home
    covered = outline.crowded and shape.size < _WHOLE * track.size and not shape.is_cut(frame)
    form = track.form if covered else shape
    place = placed.shape.centre if covered else shape.centre
    stays = home is not None and np.linalg.norm(place - home) < _STILL * form.radius
    motion = track.motion.seen(place, form.radius, placed.contrast)
    return replace(
        track,
        shape=shape,
        form=form,
        outline=outline,
        largest=max(track.largest, shape.radius),
        template=track.template if covered else None,
        whole=track.whole if shape.is_cut(frame) else shape.size,
        home=home if stays else None,
        motion=Motion.at(place, track.largest, placed.contrast) if track.mitotic else motion,
        mitotic=max(track.mitotic - 1, 0),
        size=track.size + (0.05 if outline.crowded else 0.5) * (shape.size - track.size),
        uncertainty=float(np.clip(1 - shape.iou(placed.shape) * placed.correlation, 0, 1)),
    )
