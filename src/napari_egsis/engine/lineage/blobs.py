"""Split a blob between the objects that have met in it."""

from typing import NamedTuple, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.motion import Motion
from napari_egsis.engine.tracking.shapes import ObjectMask

_FITS = 6
_TURNING = 0.7
"""The share of an unexpected step that a member is taken to repeat."""


class Member(NamedTuple):
    """A track as an ellipse, with the shape that it had when it was last alone."""

    track: int
    place: Array
    velocity: Array
    moments: Array
    looks: Array

    @classmethod
    def of(cls, motion: Motion, detection: int, track: int) -> Self:
        place, moments, looks = (one[detection] for one in motion.objects)
        return cls(track, place, motion.arriving[detection], moments, looks)


def unseen_members(motion: Motion, blob: int, tracks: list[int]) -> list[Member]:
    """Round objects in a row, for a blob whose objects were never seen apart before."""
    whole, count = Member.of(motion, blob, 0), len(tracks)
    spreads, axes = np.linalg.eigh(whole.moments)
    steps = np.linspace(-1, 1, count)[:, None] * np.sqrt(spreads[-1]) * axes[:, -1]
    looks = whole.looks - np.log(count) * (np.arange(len(whole.looks)) == 0)
    return [
        Member(track, whole.place + step, 0 * step, spreads[0] * np.eye(len(step)), looks)
        for track, step in zip(tracks, steps, strict=True)
    ]


def split(
    motion: Motion, blob: int, members: list[Member]
) -> list[tuple[Member, ObjectMask | None]]:
    """Fit the members into the blob. A pixel goes to the one that it is deepest in."""
    series, whole = motion.series, motion.series.mask(blob)
    pixels = (np.argwhere(whole.mask) + whole.window.starts) * series.spacing
    pixels -= motion.stage[series.frame[blob]]
    expected = np.array([one.place + one.velocity for one in members])
    sizes = np.exp([one.looks[0] for one in members])
    places = expected + pixels.mean(axis=0) - sizes @ expected / sizes.sum()
    inverses = np.linalg.inv([one.moments * (pixels.shape[1] + 2) for one in members])
    for _ in range(_FITS):
        offsets = pixels - places[:, None]
        depths = np.sum(offsets @ inverses * offsets, axis=2)
        owners = depths.argmin(axis=0)
        for n in np.unique(owners):
            places[n] = pixels[(owners == n) | (depths[n] < 1)].mean(axis=0)
    found = []
    for n, one in enumerate(members):
        mask = whole.mask.copy()
        mask[whole.mask] = owners == n
        part = ObjectMask.of(mask, whole.window.starts, series.spacing) if mask.any() else None
        found.append(
            (
                one._replace(
                    place=places[n], velocity=one.velocity + _TURNING * (places[n] - expected[n])
                ),
                part,
            )
        )
    return found


def leaving_cost(motion: Motion, members: list[Member], detection: int) -> float:
    """How badly some members of a blob fit a detection in the next frame."""
    sizes = np.exp([one.looks[0] for one in members])
    place = sizes @ [one.place + one.velocity for one in members] / sizes.sum()
    miss = np.linalg.norm(motion.objects.place[detection] - place) / motion.series.radius[detection]
    change = motion.objects.looks[detection] - np.mean([one.looks for one in members], axis=0)
    change[0] -= np.log(len(members))
    return float(2 * miss**2 + motion.unlike(change[None], 2 * motion.calm_change + 0.1)[0])
