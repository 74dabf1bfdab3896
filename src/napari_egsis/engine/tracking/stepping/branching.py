"""Advance tracks by a frame, and branch them where the frames around it confirm a division.

A line of cells keeps one name through its divisions, and a sister gets a name of her own.
`numbering.py` cuts the lines into tracks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from napari_egsis.engine.tracking.motion import PATIENCE
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.stepping.advancing import advance
from napari_egsis.engine.tracking.stepping.blobs import lobes
from napari_egsis.engine.tracking.stepping.confirming import Witness
from napari_egsis.engine.tracking.stepping.division import has_changed, split_of
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.tracks import NECK, OutlineTrack, TrackName

_ALIKE = 0.8
"""A lobe that is this share as thick as the other is an object of its own."""
_UNCERTAIN = 0.5


class Division(NamedTuple):
    time: int
    """The daughter's first frame."""
    mother: TrackName
    daughter: TrackName
    """This is the mother's name too if her line goes on in this daughter."""


@dataclass(frozen=True, eq=False)
class Stepper:
    frame: Callable[[int], FrameImage]
    length: int
    tick: Callable[[], None]

    def step(
        self, tracks: Sequence[OutlineTrack], last: int, time: int, others: Sequence[OutlineTrack]
    ) -> tuple[list[OutlineTrack], list[Division]]:
        """Move the tracks from the `last` frame into the next, where the `others` are settled."""
        witness = Witness(self.frame, self.length, self.tick)
        before, frame, forward = self.frame(last), self.frame(time), time > last
        settled = ShapeIndex(one.shape for one in others)
        advanced, drift = advance(tracks, before, frame, settled, self.tick)
        moved = {one.name: one for one in advanced}
        suspects, claimed = [], ShapeIndex()
        for track in tracks:
            new = moved.get(track.name)
            if track.motion.missed < PATIENCE and has_changed(track, new):
                suspects.append((track, new))
            elif new and new.seen and forward:
                claimed.add(new.shape)
        splits = []
        for track, new in suspects:
            self.tick()
            seen = last - (time - last) * track.motion.missed
            if split := split_of(track, new, self.frame(seen), frame, drift, forward=forward):
                splits.append((split, track, seen))
        divisions, starts = [], ShapeIndex(one.shape for one in tracks)
        for split, track, seen in sorted(splits, key=lambda one: -one[0].gain):
            shapes = split.daughters if forward else [split.mother]
            if any(map(claimed.covering, shapes)) or not witness.confirms(
                split, track.largest, *sorted((seen, time))
            ):
                continue
            for shape in shapes:
                claimed.add(shape)
            if forward:
                own, sister = sorted(
                    shapes, key=lambda one: (len(settled.covering(one)), -one.size)
                )
                moved[track.name] = _restarted(track, own, frame, [sister], track.largest)
                name = next((others[n].name for n in settled.covering(sister)), None)
                if not name:
                    name = (*track.name, time)
                    moved[name] = replace(
                        _restarted(track, sister, frame, [own], track.largest), name=name
                    )
                divisions.append(Division(time, track.name, name))
            else:
                sisters = [tracks[n] for n in starts.covering(split.daughters[1])]
                names = {track.name, *(one.name for one in sisters if one.seen)}
                mother = next((others[n].name for n in settled.covering(split.mother)), track.name)
                for name in sorted(names):
                    moved.pop(name, None)
                    divisions.append(Division(seen, mother, name))
                if mother == track.name:
                    moved[mother] = _restarted(track, split.mother, frame, [], track.largest)
        return [_without_neighbor(one, frame) for one in moved.values()], divisions


def _restarted(
    track: OutlineTrack,
    shape: ObjectMask,
    frame: FrameImage,
    others: list[ObjectMask],
    radius: float,
) -> OutlineTrack:
    """A track that goes on from another shape, whose looks it learns anew."""
    fresh = OutlineTrack.of(track.name, shape, track.since, frame, others, radius)
    return replace(fresh, home=None, uncertainty=max(track.uncertainty, _UNCERTAIN))


def _without_neighbor(track: OutlineTrack, frame: FrameImage) -> OutlineTrack:
    """Keep the larger of a round object's two lobes. One outline would lose both as they part."""
    if not (track.seen and track.is_round and track.form is track.shape):
        return track
    if len(pair := sorted(lobes(track.shape, NECK), key=lambda one: one.size)) != 2:
        return track
    if pair[0].thickness < _ALIKE * pair[1].thickness:
        return track
    fresh = _restarted(track, pair[1], frame, pair[:1], 0.0)
    return replace(
        fresh, motion=replace(fresh.motion, velocity=track.motion.velocity), is_round=True
    )
