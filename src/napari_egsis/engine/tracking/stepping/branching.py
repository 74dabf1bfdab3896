"""Advance tracks by a frame, and branch them where the frames around it confirm a division.

A line of cells keeps one name through its divisions, and a sister gets a name of her own.
`numbering.py` cuts the lines into tracks.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.motion import PATIENCE
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.stepping.advancing import advance
from napari_egsis.engine.tracking.stepping.blobs import lobes
from napari_egsis.engine.tracking.stepping.confirming import Witness
from napari_egsis.engine.tracking.stepping.division import Split, has_changed, split_of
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
        frame, forward = self.frame(time), time > last
        settled = ShapeIndex(one.shape for one in others)
        advanced, drift = advance(tracks, self.frame(last), frame, settled, self.tick)
        moved = {one.name: one for one in advanced}
        splits = list(self._splits(tracks, moved, last, time, drift))
        dividing = {track.name for _, track, _ in splits}
        rivals = [one for one in advanced if one.seen and one.name not in dividing]
        starts, taken = (ShapeIndex(one.shape for one in own) for own in (tracks, rivals))
        divisions, claimed = [], ShapeIndex()
        for split, track, seen in sorted(splits, key=lambda one: -one[0].gain):
            shapes = split.daughters if forward else [split.mother]
            sisters = [] if forward else [tracks[n] for n in starts.covering(split.daughters[1])]
            names = {track.name, *(one.name for one in sisters if one.seen)}
            owners = {rivals[n].name for shape in shapes for n in taken.covering(shape)}
            if owners - names or any(map(claimed.covering, shapes)):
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
                mother = next((others[n].name for n in settled.covering(split.mother)), track.name)
                for name in sorted(names):
                    moved.pop(name, None)
                    divisions.append(Division(seen, mother, name))
                if mother == track.name:
                    moved[mother] = _restarted(track, split.mother, frame, [], track.largest)
        return [_without_neighbor(one, frame) for one in moved.values()], divisions

    def _splits(
        self,
        tracks: Sequence[OutlineTrack],
        moved: Mapping[TrackName, OutlineTrack],
        last: int,
        time: int,
        drift: Array,
    ) -> Iterator[tuple[Split, OutlineTrack, int]]:
        """Yield each confirmed division, with its track and the frame where that was last seen."""
        witness, frame = Witness(self.frame, self.length, self.tick), self.frame(time)
        for track in tracks:
            if track.motion.missed < PATIENCE and has_changed(track, new := moved.get(track.name)):
                self.tick()
                seen = last - (time - last) * track.motion.missed
                split = split_of(track, new, self.frame(seen), frame, drift, forward=time > last)
                if split and witness.confirms(split, track.largest, *sorted((seen, time))):
                    yield split, track, seen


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
