"""Segment the marked slices, and propagate each object on them through the other slices."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of
from napari_egsis.engine.image.masks import joined
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.propagation.branches import add_branches
from napari_egsis.engine.propagation.correction import (
    lasting_background,
    new_object_seeds,
    overruled_background,
)
from napari_egsis.engine.propagation.plan import PropagationPlan
from napari_egsis.engine.propagation.sections import Section, signed_distance
from napari_egsis.engine.propagation.solution import Candidate, PropagatedSolution, blend, to_labels
from napari_egsis.engine.propagation.track import FollowedObject, SliceTrack
from napari_egsis.engine.propagation.uncertainty import slice_uncertainty
from napari_egsis.engine.propagation.volume import CachedVolume
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.settings import Settings

_Parents = dict[int, SliceTrack]
"""For each mark, the track whose object model a restarted track shares."""
SliceCallback = Callable[[int, int, Array], None]
"""Gets an axis, an index along it and that slice's labels. A slice may come again, updated."""

_BACKGROUND_SHARE = 0.6
"""A class must hold this share of a slice's border to be the background."""
_THIN_SLICE = 2.0
"""Slices up to this many pixels thick also resolve an object's shape across the slices."""
_DRIFT_SHARE = 0.25
"""A track has drifted if a marked slice contradicts this share of its section."""
_DRIFT_UNCERTAINTY = 0.5
"""A track that has drifted is ended at its most uncertain step, if that exceeds this value."""
_REMOVAL_UNCERTAINTY = 0.3
"""What a correction removes is removed from further slices until its uncertainty reaches this."""
_LOST_SHARE = 0.8
"""A track ends where other objects have taken this share of it."""


@dataclass
class Propagator:
    """One solve of a volume. Its labels are marks: 1 + a class's index into the ids."""

    volume: CachedVolume
    plan: PropagationPlan
    box: Array | None
    settings: Settings
    progress: Progress
    wait: bool
    watch: SliceCallback | None

    def __post_init__(self) -> None:
        self._marks = np.moveaxis(self.plan.seeds.marks, self.plan.axis, 0)
        self._ids = np.insert(self.plan.seeds.ids, 0, 0)
        self._objects: list[FollowedObject] = []
        self._settled: dict[int, Array] = {}
        """For each marked slice, the labels that its marks decided, and 0 elsewhere."""
        self._taken: list[tuple[FollowedObject, list[FollowedObject]]] = []
        """Each piece that the last correction took from objects, with those objects."""
        self._awaited: Future[Any] | None = None
        self._background, self._share = 0, 0.0

    def run(self) -> PropagatedSolution | None:
        """Propagate, or return None if the first slice shows no background around its objects."""
        plan, new, outlined = self.plan, [], {}
        for index in (*plan.key_slices, *plan.corrections):
            solves = self.volume.solves
            outline = self._segment_key_slice if index in plan.key_slices else self._correct
            outlined[index] = labels = outline(index)
            if not self._background:
                return None
            if self.volume.solves > solves:
                new.append(index)
                self._show(index, labels)
            for (piece, owners), direction in product(self._taken, (-1, 1)):
                self._take(piece, owners, direction)
            self._taken.clear()
        for one, index in product(self._objects, plan.key_slices):
            self._end_if_drifted(one, index, outlined[index])
        count, focus = len(self._marks), (new or plan.key_slices)[0]
        labels, scores = np.empty(self._marks.shape, np.uint16), np.zeros(count)
        candidates: list[list[Candidate]] = [[]] * count
        for done, index in enumerate(sorted(range(count), key=lambda z: abs(z - focus))):
            self._share = done / count
            self._report()
            candidates[index] = blend(self._candidates(index))
            labels[index] = self._show(index, self._to_labels(candidates[index]))
            if index not in self._settled and not self._awaited:
                scores[index] = slice_uncertainty(self._objects, index, candidates[index])
        if not self._awaited:
            self._add_branches(labels)
        named = np.ascontiguousarray(np.moveaxis(self._ids[labels], 0, plan.axis))
        ids, fixed, awaited = plan.seeds.ids, plan.seeds.marks, self._awaited
        return PropagatedSolution(
            named, ids, fixed, plan.axis, scores, candidates, self._background, awaited
        )

    def _segment_key_slice(self, index: int) -> Array:
        box = None if self.box is None else self.box.take(index, self.plan.axis)
        box = box if box is not None and box.any() else None
        marks, solves = self._marks[index], self.volume.solves
        labels = self._segment(index, marks if box is None else marks * box, box, self.settings)
        if not self._background:
            self._background = self._background_in(labels)
        if self._background and box is None:
            if self._overruns_unmarked(index, labels):
                return self._correct(index)
            if self.settings.prior == "none" and self.settings.refine:
                if self.volume.solves > solves:  # Refining first has to read the whole volume.
                    self._show(index, labels)
                labels = self.volume.refine(
                    (self.plan.axis, index), labels, marks, self._background
                )
            labels = self._enforce_background(index, labels)
        self._start(index, labels, np.ones(labels.shape, bool), marks, {})
        return labels

    def _overruns_unmarked(self, index: int, labels: Array) -> bool:
        """Whether a slice's own result covers an arriving object whose class has no marks there."""
        marked = np.unique(self._marks[index])
        arriving = (self._section_at(one, index) for one in self._objects if one.mark not in marked)
        return self.settings.prior == "none" and any(
            np.mean(labels[at.window.slices][at.mask] != self._background) > _DRIFT_SHARE
            for at in arriving
            if at and at.mask.any()
        )

    def _enforce_background(self, index: int, labels: Array) -> Array:
        """Apply, as corrections, the background strokes that the slice's result has overruled."""
        marks, labels = self._marks[index], labels.copy()
        if not ndimage.binary_dilation(labels != self._background)[marks == self._background].any():
            return labels
        colors, objects = self.volume.levels(self.plan.axis)[:, index], labels != self._background
        lost = overruled_background(marks, labels, self._background, colors)
        wrong = lost & (marks == self._background)
        for one in self._pieces(index, labels * objects, ndimage.binary_dilation(wrong)):
            own = one.track.start.on(Window.whole(labels.shape)) > 0
            whole = own | joined(lost, ndimage.binary_dilation(own))
            masks = whole, objects & ~own, own & (marks == one.mark), wrong
            found = self.volume.correct(one.track, index, *masks)
            labels[own & ~found] = self._background
        return labels

    def _correct(self, index: int) -> Array:
        """Correct the objects that arrive on a slice by its marks, and restart them from there."""
        marks, before = self._marks[index], self._to_labels(blend(self._candidates(index)))
        wrong, labels, parents = (marks > 0) & (marks != before), before.copy(), {}
        new = wrong & (marks != self._background)
        for mark in np.unique(marks[new]).tolist():
            new &= ~self._near(mark, index, marks == mark)
        wrong &= ~new
        for mark in sorted({*marks[wrong].tolist(), *before[wrong].tolist()} - {self._background}):
            own, inside = before == mark, (marks == mark) & ~new
            parents[mark] = parent = self._parent(mark, index, wrong)
            others, outside = ~own & (before != self._background), (marks > 0) & ~inside & ~new
            found = self.volume.correct(parent, index, own, others, inside, outside)
            labels[(labels == mark) & ~found] = self._background
            labels[found & ~own] = mark
        changed = labels != before
        touched, near = changed.copy(), ndimage.binary_dilation(changed, np.ones((3, 3)))
        for mark, _, section in self._candidates(index):  # Each piece of a changed track restarts.
            area = section.window.slices
            if mark in parents and near[area][section.mask].any():
                touched[area] |= section.mask & (labels[area] == mark)
        earlier, added = list(self._objects), self._new_objects(index, labels, new)
        result = np.where(added > 0, added, labels)
        self._start(index, labels, touched, np.where(result != before, result, marks), parents)
        for piece in self._pieces(index, added, new):
            self._taken.append((piece, [one for one in self._objects if one.mark != piece.mark]))
            self._objects.append(piece)
        removed = ndimage.binary_opening(changed & (result == self._background), iterations=2)
        for piece in self._pieces(index, self._background * removed, wrong):
            self._taken.append((piece, earlier))
        for one in earlier:  # These were propagated to this slice before it was corrected.
            if (met := one.sections.get(index)) and self._is_stopped(one.mark, index, met):
                one.sections[index] = None
        return result

    def _near(self, mark: int, index: int, marks: Array) -> Array:
        """The strokes within a radius of an object of the class `mark`, or of where it ended."""
        near = np.zeros_like(marks)
        for one in (one for one in self._objects if one.mark == mark):
            path = range(index, one.track.index, 1 if one.track.index > index else -1)
            section = next(filter(None, (self._section_at(one, z) for z in path)), one.track.start)
            radius = np.sqrt(one.track.start.mask.sum() / np.pi)
            window = section.window.grown(int(radius), marks.shape)
            near[window.slices] |= signed_distance(section.on(window) > 0) > -radius
        return joined(marks, near)

    def _new_objects(self, index: int, labels: Array, new: Array) -> Array:
        """Segment the objects that the `new` marks lie on, as in a plane. All else is 0."""
        if not new.any():
            return np.zeros_like(labels)
        levels = self.volume.levels(self.plan.axis)
        seeds = new_object_seeds(self._marks[index], labels, self._background, levels[:, index])
        if self.box is None:
            key = min(set(self.plan.key_slices) & set(self._settled), key=lambda z: abs(z - index))
            strokes = (self._marks[key] == self._background) & (labels == self._background)
            lent = lasting_background(strokes, levels[:, key], levels[:, index], new)
            seeds[lent & (seeds == 0)] = self._background
        found = self._segment(index, seeds, None, replace(self.settings, prior="none"))
        pieces = label(found * (found != labels))
        return np.asarray(found * np.isin(pieces, pieces[new]))

    def _parent(self, mark: int, index: int, wrong: Array) -> SliceTrack:
        """The track of the class `mark` that the `wrong` marks lie on, or else the nearest one."""

        def apart(one: FollowedObject) -> tuple[bool, int]:
            section = self._section_at(one, index)
            missed = not (section and wrong[section.window.slices].any())
            return missed, abs(one.track.index - index)

        return min((one for one in self._objects if one.mark == mark), key=apart).track

    def _take(self, piece: FollowedObject, owners: list[FollowedObject], direction: int) -> None:
        """Propagate a piece and subtract it from its `owners`, unless it reaches their marks."""
        index, path, sure = piece.track.index, {}, True
        theirs = [one.mark for one in owners]
        while 0 <= index < len(self._marks) and not self._awaited:
            self._report()
            section = piece.track.at(index)
            held = [one for one in owners if section and self._overlaps(one, index, section)]
            if not section or (not held and index != piece.track.index):
                break
            if np.isin(self._marks[index][section.window.slices][section.mask], theirs).any():
                return
            if self._covers_boxed_object(index, section, held):
                return
            sure &= section.uncertainty < _REMOVAL_UNCERTAINTY or piece.mark != self._background
            if sure:
                path[index] = section, held
            index += direction
        for index, (section, held) in path.items():
            piece.sections[index] = section
            for one in held:
                one.sections[index] = (own := one.sections[index]) and own.without(section)

    def _covers_boxed_object(
        self, index: int, section: Section, objects: list[FollowedObject]
    ) -> bool:
        """Whether a section would take most of an object that a box marks on this slice."""
        if self.box is None or index not in self.plan.key_slices:
            return False
        starts = (one.track.start for one in objects if one.track.index == index)
        return any(np.mean(section.on(own.window)[own.mask] > 0) > _LOST_SHARE for own in starts)

    def _overlaps(self, one: FollowedObject, index: int, section: Section) -> bool:
        own = self._section_at(one, index)
        return bool(own and (own.on(section.window)[section.mask] > 0).any())

    def _segment(self, index: int, marks: Array, box: Array | None, settings: Settings) -> Array:
        place, seeds = (self.plan.axis, index), self._ids[marks]
        labels, awaited = self.volume.segment(
            place, seeds, box, settings, self.progress, wait=self.wait
        )
        self._awaited = self._awaited or awaited
        order = np.argsort(self._ids)
        return order.astype(np.uint16)[np.searchsorted(self._ids[order], labels)]

    def _background_in(self, labels: Array) -> int:
        """The background's mark, or 0 if no class surrounds the others."""
        is_implied = self.box is not None or self.settings.prior != "none"
        if is_implied and BACKGROUND in self._ids:
            return int(np.argmax(self._ids == BACKGROUND))
        border = np.bincount(np.append(labels[[0, -1]], labels[:, [0, -1]]))
        surrounds = border.max() >= _BACKGROUND_SHARE * border.sum()
        return int(border.argmax()) if is_implied or surrounds else 0

    def _start(
        self, index: int, labels: Array, touched: Array, settled: Array, parents: _Parents
    ) -> None:
        """Start a track from each piece of an object that has a `touched` pixel."""
        self._settled[index] = settled = settled.copy()
        for one in self._pieces(index, labels * (labels != self._background), touched, parents):
            settled[one.track.start.window.slices][one.track.start.mask] = one.mark
            self._objects.append(one)

    def _pieces(
        self, index: int, labels: Array, touched: Array, parents: _Parents | None = None
    ) -> Iterator[FollowedObject]:
        """The pieces of `labels` with a `touched` pixel. Adjacent ones are followed together."""
        pieces, groups = label(labels), defaultdict(list)
        clumps = label(ndimage.maximum_filter(labels > 0, 3))
        for number, area in enumerate(ndimage.find_objects(pieces), 1):
            mask = pieces[area] == number
            if touched[area][mask].any():
                start = Section.of(mask, window_of(area), labels.shape)
                groups[clumps[area][mask][0]].append((int(labels[area][mask][0]), start))
        for group in groups.values():
            starts = [(start, (parents or {}).get(mark)) for mark, start in group]
            tracks = self.volume.tracks(self.plan.axis, index, starts)
            for (mark, start), track in zip(group, tracks, strict=True):
                yield FollowedObject(mark, track, {index: start})

    def _candidates(self, index: int) -> list[Candidate]:
        reached = ((one, self._section_at(one, index)) for one in self._objects)
        return [Candidate(one.mark, index - one.track.index, at) for one, at in reached if at]

    def _section_at(self, one: FollowedObject, index: int) -> Section | None:
        direction = 1 if index > one.track.index else -1
        for z in range(one.track.index, index + direction, direction):
            if z not in one.sections:
                if self._awaited:  # The start is provisional, and SAM needs the processor.
                    return None
                self._report()
                section = one.track.at(z)
                stopped = section and self._is_stopped(one.mark, z, section)
                one.sections[z] = None if stopped else section
            if one.sections[z] is None:
                return None
        return one.sections[index]

    def _is_stopped(self, mark: int, index: int, section: Section) -> bool:
        """Whether a marked slice has its own outline of the object, or shows something else."""
        if index not in self._settled or not section.mask.any():
            return False
        settled, depth = self._settled[index][section.window.slices], signed_distance(section.mask)
        if (settled == self._background)[depth > depth.max() / 3].any():
            return True
        if np.mean(~np.isin(settled[section.mask], (0, mark))) > _LOST_SHARE:
            return True
        own = (o.track.start for o in self._objects if (o.mark, o.track.index) == (mark, index))
        return any((start.on(section.window)[section.mask] > 0).any() for start in own)

    def _end_if_drifted(self, one: FollowedObject, index: int, labels: Array) -> None:
        """If a marked slice shows that a track has drifted, end it at its most uncertain step."""
        direction = 1 if index > one.track.index else -1
        if index == one.track.index or not self._section_at(one, index - direction):
            return
        if self._section_at(one, index) or self._awaited or not (section := one.track.at(index)):
            return
        if np.mean(labels[section.window.slices][section.mask] != one.mark) > _DRIFT_SHARE:
            path = range(one.track.index, index + direction, direction)
            uncertainties = {z: (one.sections[z] or section).uncertainty for z in path}
            worst = max(uncertainties, key=uncertainties.__getitem__)
            if uncertainties[worst] > _DRIFT_UNCERTAINTY:
                one.sections[worst] = None

    def _add_branches(self, labels: Array) -> None:
        """Add to `labels` the branches that belong to an object by color but lie on no track."""
        axis, spacing = self.plan.axis, self.volume.layout.spacing
        steps = np.array([spacing[axis], *np.delete(spacing, axis)])
        if steps[0] > _THIN_SLICE * steps[1:].min():
            return
        scene = self.volume.levels(axis), labels, self._settled, steps
        for index in add_branches(*scene, self._background, self._report):
            labels[index] = self._show(index, labels[index])

    def _to_labels(self, candidates: list[Candidate]) -> Array:
        return to_labels(candidates, self._marks.shape[1:], self._background)

    def _show(self, index: int, labels: Array) -> Array:
        """Put the slice's own marks over its labels, pass them to `watch`, and return them."""
        labels = np.where(self._marks[index] > 0, self._marks[index], labels)
        if self.watch and not self._awaited:
            self.watch(self.plan.axis, index, self._ids[labels])
        return labels

    def _report(self) -> None:
        self.progress("Following through the slices", self._share)
