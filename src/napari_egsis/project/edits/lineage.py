"""Correct the links of a time-lapse. Each edit takes pixels of the objects that it is about.

An edit changes the ids at once, and leaves pins by which every later linking keeps the correction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_egsis.core.objects import SEVERED, LinkKind, Pin, Pixel
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.objects import with_object_set
from napari_egsis.project.edits.tracks import Detection, Tracks


def connect(annotation: Annotation, first: Pixel, second: Pixel) -> Annotation:
    """Make the objects at two pixels one track, and remove the links that contradict this."""
    edit = _Edit(annotation)
    source, target = sorted(map(edit.checked, (first, second)), key=edit.frame_of)
    if edit.frame_of(source) == edit.frame_of(target):
        raise InputError("A link joins two frames. Choose the second object in another frame.")
    tracks = edit.tracks
    if tracks.at(source).id == tracks.at(target).id:  # It confirms the track in between.
        source = tracks.middle(tracks.before(tracks.at(target)) or tracks.at(source))
    edit.link(source, target)
    return edit.pinned(source, {target: "link"})


def disconnect(annotation: Annotation, pixel: Pixel) -> Annotation:
    """Begin a new track with the object at a pixel. If it was a daughter, her sister goes on."""
    edit = _Edit(annotation)
    target = edit.checked(pixel)
    if not (before := edit.tracks.before(edit.tracks.at(target))):
        raise InputError("This track begins here, so it has no link to an earlier frame.")
    source = edit.tracks.middle(before)
    edit.detach(target)
    return edit.pinned(source, {target: "break"})


def mark_division(annotation: Annotation, mother: Pixel, *daughters: Pixel) -> Annotation:
    """End a track with the object at `mother`, and begin one with each of two later objects."""
    edit = _Edit(annotation)
    tracks, source, targets = edit.tracks, edit.checked(mother), list(map(edit.checked, daughters))
    if len(targets) != 2 or tracks.at(targets[0]) == tracks.at(targets[1]):
        raise InputError("A division needs two different daughters.")
    if min(map(edit.frame_of, targets)) <= edit.frame_of(source):
        raise InputError("Choose the mother in her last frame, and the daughters in a later one.")
    if tracks.at(targets[0]).id == tracks.at(targets[1]).id:
        raise InputError("These are one track in two frames. Choose two different daughters.")
    edit.free(source, targets)
    for target in targets:
        tracks.set_mother(tracks.at(target).id, tracks.at(source).id)
    return edit.pinned(source, dict.fromkeys(targets, "division"))


def unmark_division(annotation: Annotation, pixel: Pixel) -> Annotation:
    """Continue the mother's track with the daughter at a pixel, and let the other begin anew.

    The pixel may also be on the mother. Her track then goes on with the nearer daughter.
    """
    edit = _Edit(annotation)
    tracks = edit.tracks
    own = tracks.at(edit.checked(pixel))
    mother, frames = tracks.mother(own.id), tracks.frames(own.id)
    nearer_end = frames[-1] - own.frame < own.frame - frames[0]
    if tracks.daughters(own.id) and (nearer_end or not mother):
        mother = own.id
    if not mother:
        raise InputError("This track neither divides nor comes from a division.")
    source = tracks.middle(Detection(mother, int(tracks.frames(mother)[-1])))
    firsts = {n: tracks.middle(Detection(n, tracks.frames(n)[0])) for n in tracks.daughters(mother)}
    distance = {n: np.linalg.norm(np.subtract(first, source)) for n, first in firsts.items()}
    heir = own.id if own.id in firsts else min(firsts, key=lambda n: distance[n])
    edit.link(source, firsts[heir])
    return edit.pinned(
        source, {first: "link" if n == heir else "undivision" for n, first in firsts.items()}
    )


class _Edit:
    def __init__(self, annotation: Annotation) -> None:
        if annotation.step.keeps_ids:
            raise InputError(
                "Each of these objects comes from one parent. Link the parents instead."
            )
        self._annotation, self.tracks = annotation, Tracks(annotation)
        self._sisters: list[int] = []
        """The daughters whose sister was taken away. One that stays alone continues her mother."""

    def checked(self, pixel: Pixel) -> Pixel:
        """The middle of the object at a pixel, which stays inside it if its outline changes."""
        if not (own := self.tracks.at(tuple(map(int, pixel)))).id:
            raise InputError("There is no object here. Choose a place inside one.")
        return self.tracks.middle(own)

    def frame_of(self, pixel: Pixel) -> int:
        return self.tracks.at(pixel).frame

    def detach(self, target: Pixel) -> None:
        """Begin a track without a mother at an object."""
        tracks = self.tracks
        number = tracks.cut(*tracks.at(target))
        if mother := tracks.mother(number):
            tracks.set_mother(number, 0)
            self._sisters += tracks.daughters(mother)

    def free(self, source: Pixel, targets: Sequence[Pixel]) -> None:
        """End a track without daughters at one object, and begin one at each of the others."""
        tracks = self.tracks
        for target in targets:
            self.detach(target)
        number, frame = tracks.at(source)
        tracks.cut(number, frame + 1)
        for daughter in tracks.daughters(number):
            tracks.set_mother(daughter, 0)

    def link(self, source: Pixel, target: Pixel) -> None:
        """Join two objects' tracks. If one fills a gap of the other, that goes on beyond it."""
        tracks = self.tracks
        earlier, later = tracks.beside(tracks.at(target), -1), tracks.beside(tracks.at(source), 1)
        self.free(source, [target])
        tracks.join(tracks.at(source).id, tracks.at(target).id)
        if earlier:
            self._bridge(earlier, source)
        if later:
            self._bridge(target, later)

    def _bridge(self, first: Pixel, second: Pixel) -> None:
        """Join the tracks of two objects if one has a loose end before the other's loose start."""
        tracks = self.tracks
        early, late = tracks.at(first).id, tracks.at(second).id
        loose = not (tracks.daughters(early) or tracks.mother(late))
        if loose and tracks.frames(early)[-1] < tracks.frames(late)[0]:
            tracks.join(early, late)

    def pinned(self, source: Pixel, targets: Mapping[Pixel, LinkKind]) -> Annotation:
        """The edited annotation with its new pins, and without those that it has overruled."""
        tracks, corner = self.tracks, np.array(self._annotation.grid.corner)
        for sister in self._sisters:
            if mother := tracks.mother(sister):
                tracks.settle(mother)
        kept = []
        for pin in self._annotation.objects.pins:
            ends = [tracks.at(tuple(pixel - corner)) for pixel in pin[:2]]
            same = ends[0] == tracks.at(source) and ends[1] in map(tracks.at, targets)
            if not (same or (all(end.id for end in ends) and self._overrules(pin.kind, *ends))):
                kept.append(pin)
        start, *others = (tuple((corner + pixel).tolist()) for pixel in (source, *targets))
        pins = (*kept, *(Pin(start, *own) for own in zip(others, targets.values(), strict=True)))
        return with_object_set(self._annotation, replace(tracks.objects(), pins=pins))

    def _overrules(self, kind: LinkKind, source: Detection, target: Detection) -> bool:
        linked = self.tracks.before(target) == source
        return (
            linked
            if kind in SEVERED
            else not linked or (source.id == target.id) != (kind == "link")
        )
