"""What is known of an outlined object in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.motion import (
    REACH,
    Motion,
)
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.blobs import lobes
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.matching import Matches, MatchTemplate
from napari_egsis.engine.tracking.stepping.outlining import Contour, redraw

TrackName = tuple[int, ...]
"""A line of cells: its class, a serial number, its keyframe and its index there.

A sister's name is that of her mother's line, followed by her first frame.
"""
NECK = 0.7
"""A round object that narrows to this share of its lobes' thickness is two objects."""
_MITOSIS = 2
"""For this many frames from a division, a cell moves and changes without any pattern."""
_ROUND = 1.4
"""A round object's radius is at most this many times its thickness."""
_FAINT = np.log(6)
"""A match whose log contrast is this much below the object's is noise."""


@dataclass(frozen=True, eq=False)
class OutlineTrack:
    name: TrackName
    shape: ObjectMask
    """The object as it was last seen."""
    form: ObjectMask
    """The shape to search for, which includes any part that another object now covers."""
    outline: Contour | None
    motion: Motion
    distractors: tuple[Motion, ...]
    """Nearby look-alikes, marked or not. The object cannot take a place that one explains."""
    size: float
    """The object's usual size."""
    whole: float
    """The object's size when it was last clear of the frame's edge."""
    clarity: float
    """The outline's clarity on the keyframe."""
    since: int
    """The keyframe on which the object was marked."""
    home: Array | None
    """The marked place, while the object stays there. Such an object may vanish for any time."""
    salience: Array
    """The object's salience on the keyframe."""
    is_round: bool
    """Whether the object was round on the keyframe, so that two lobes mean two objects."""
    largest: float
    """The largest radius so far. A cell shrinks as it divides, but its daughters move far."""
    mitotic: int = 0
    """For this many more frames, the cell's last step says nothing about its next."""
    uncertainty: float = 0.0
    template: MatchTemplate | None = None
    """The template of `form`, kept while that is older than the last frame."""

    @classmethod
    def of(
        cls,
        name: TrackName,
        shape: ObjectMask,
        time: int,
        frame: FrameImage,
        others: Sequence[ObjectMask],
        radius: float = 0.0,
    ) -> Self:
        """Begin a track. Around a division, it may move like an object of a larger `radius`."""
        outline = redraw(frame.pixels, shape, others, shape.size)
        neighbors = outline.neighbors if outline else None
        template = MatchTemplate.of(frame.pixels, shape, neighbors)
        motion = Motion.at(shape.centre, max(shape.radius, radius), template.contrast)
        found = matches_near(template, frame, shape, motion)
        distractors = [
            Motion.at(shape.centre + shift, shape.radius, contrast)
            for shift, contrast in zip(found.shifts, found.contrast.tolist(), strict=True)
            if np.linalg.norm(shift) > shape.thickness / 2
        ]
        clarity = outline.clarity if outline else 0.0
        return cls(
            name,
            shape,
            shape,
            outline,
            motion,
            tuple(distractors),
            shape.size,
            shape.size,
            clarity,
            time,
            shape.centre,
            frame.salience(shape),
            shape.radius < _ROUND * shape.thickness and len(lobes(shape, NECK)) == 1,
            motion.radius,
            _MITOSIS if radius else 0,
        )

    def shows(self, frame: FrameImage, shape: ObjectMask) -> bool:
        """Whether `shape` stands out as on the keyframe. Strokes on background get outlines too."""
        faintest = np.sum(self.salience**2) / np.exp(_FAINT)
        return bool(frame.salience(shape) @ self.salience >= faintest)

    @property
    def seen(self) -> bool:
        return not self.motion.missed


def matches_near(
    template: MatchTemplate, frame: FrameImage, shape: ObjectMask, motion: Motion
) -> Matches:
    shift, reach = motion.place - shape.centre, (REACH + 1) * motion.radius
    return template.matches(frame.pixels, shift, reach, motion.look - _FAINT)


def marked_on(name: TrackName) -> int | None:
    """The keyframe on which a line was first marked, or None if it began at a division."""
    return name[2] if len(name) == 4 else None
