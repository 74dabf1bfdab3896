"""The tracks that the chosen events make, with the labels that show them."""

from collections import defaultdict

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.lineage.pairing import END, Pairing
from napari_egsis.engine.tracking.shapes import ObjectMask

_DYING = 6
"""The pieces of a dead cell last fewer frames than this."""


class Tracks:
    """Tracks count from 1 in the order in which they begin. Mending may change them."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self.series = pairing, pairing.motion.series
        self.mothers, self.kinds = [0], [0]
        """The mother and the class of each track. The classes come last, from `number`."""
        self.unrelated = pairing.motion.is_random
        self.false = set[int]()
        """The tracks that hold no object."""
        self.hosts: dict[int, list[int]] = defaultdict(list)
        """For a false track that is a fragment, the tracks that it split off and went back to."""
        self.patches: dict[int, list[tuple[int, ObjectMask]]] = defaultdict(list)
        """For each frame, masks with their tracks, which lie on top of its detections."""
        self.estimated = set[ObjectMask]()
        """The patches that are copies of another frame's mask."""
        self.blob_kinds: dict[tuple[int, int], int] = {}
        """The class of the blob that holds a track in a frame."""
        self.of: Array = np.zeros(len(self.series), int)
        """The track of each detection. It is 0 for a blob, which is covered by patches."""

    def labels(self, time: int, window: Window | None = None) -> Array:
        """The track of each pixel of a frame."""
        series, own = self.series, self.series.of_frame(time)
        lookup = np.zeros(series.label[own].max(initial=0) + 1, np.uint32)
        lookup[series.label[own]] = self.of[own]
        labels = lookup.take(series.labels[time].read(window))
        starts, stops = (window.starts, window.stops) if window else ((), ())
        for track, patch in self.patches.get(time, ()):
            if not window:
                patch.paint(labels, track)
            elif patch.window.starts[-1] < stops[-1] and starts[-1] < patch.window.stops[-1]:
                labels[patch.within(window)] = track
        return labels

    def spans(self) -> tuple[Array, Array, Array]:
        """The first and the last frame of each track, and its number of detections and patches."""
        (tracks, frames, _), count = self._entries(), len(self.mothers)
        first, last = np.full(count, self.series.length), np.full(count, -1)
        np.minimum.at(first, tracks, frames)
        np.maximum.at(last, tracks, frames)
        return first, last, np.bincount(tracks, minlength=count)

    def relabel(self, ids: Array) -> None:
        """Give each track another's id, with which it becomes one, or 0 to drop it."""
        self.of, mothers = ids[self.of], np.zeros(len(ids), int)
        for own in self.patches.values():
            own[:] = [(int(ids[track]), patch) for track, patch in own if ids[track]]
        np.maximum.at(mothers, ids, ids[self.mothers] * (ids > 0))
        self.mothers = mothers.tolist()

    def disown_debris(self) -> None:
        """Undo each division whose daughters both soon vanish, as the pieces of a dead cell do."""
        (first, last, _), mothers, own = self.spans(), np.array(self.mothers), self.of
        dying = np.zeros(len(mothers), bool)
        dying[own[(self.series.frame == last[own]) & (self._pairing.end > END / 2)]] = True
        dying &= last - first < _DYING
        dying[mothers] = dying[own[[rule.target for rule in self._pairing.rules]]] = False
        self.mothers = (mothers * np.isin(mothers, mothers[~dying])).tolist()

    def number(self) -> None:
        """Give the final ids, in the order of first frames.

        A track that changes its class goes on under a new id, as its own only child.
        """
        tracks, frames, kinds = self._entries()
        order = np.flatnonzero(tracks)[np.lexsort((frames[tracks > 0], tracks[tracks > 0]))]
        for own in (order, order[::-1]):  # What has no class takes the last one, or else the next.
            known = (kinds[own] > 0) | (np.diff(tracks[own], prepend=0) != 0)
            kinds[own] = kinds[own][np.maximum.accumulate(np.arange(len(own)) * known)]
        goes_on = np.diff(tracks[order], prepend=0) == 0
        begins = ~goes_on | (np.diff(kinds[order], prepend=0) != 0)
        firsts, ids = order[begins], np.zeros(len(tracks), int)
        ranks = np.argsort(frames[firsts], kind="stable")
        ids[order] = 1 + np.argsort(ranks)[np.cumsum(begins) - 1]
        ends, mothers = np.zeros(len(self.mothers), int), np.zeros(len(firsts) + 1, int)
        ends[tracks[order]] = ids[order]
        before = np.where(goes_on, np.roll(ids[order], 1), ends[self.mothers][tracks[order]])
        mothers[ids[firsts]] = before[begins]
        self.mothers, self.kinds = mothers.tolist(), [0, *kinds[firsts[ranks]].tolist()]
        self.of, patched = ids[: len(self.of)], iter(ids[len(self.of) :].tolist())
        for patches in self.patches.values():
            patches[:] = [(next(patched), patch) for _, patch in patches]

    def _entries(self) -> Array:
        """The track, the frame and the class of each detection, and then of each patch."""
        patched = [
            (track, time, self.blob_kinds.get((track, time), 0))
            for time, own in self.patches.items()
            for track, _ in own
        ]
        found = [self.of, self.series.frame, self.series.kind]
        return np.hstack([np.array(found, int), np.array(patched, int).reshape(-1, 3).T])
