"""The tracks in a table of detections, and their descent."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Hops, are_no_tracks
from napari_egsis.errors import InputError

CENTROID = ("centroid_z", "centroid_y", "centroid_x")
_SCOPES = ("image", "plane")
"""An id names one track among the rows that agree in these columns."""
_SAMPLED = 100
"""Whether ids are tracks is judged on about so many frames."""


class TrackIndex:
    """Which rows of a table of detections make each track, and how the tracks descend.

    Tracks count from 0 by image, plane and id. Rows without a frame are in no track.
    """

    def __init__(self, detections: pd.DataFrame) -> None:
        frames = detections["frame"].to_numpy(float, na_value=np.nan)
        scopes = np.zeros(len(frames), np.int64)
        for name in filter(detections.__contains__, _SCOPES):
            codes, kinds = pd.factorize(detections[name], name == "plane", use_na_sentinel=False)
            scopes = scopes * len(kinds) + codes
        ids = detections["id"].to_numpy()
        mothers = detections.get("predecessor", pd.Series(0 * ids)).fillna(0).to_numpy(ids.dtype)
        codes, self._ids = pd.factorize(np.concatenate([ids, mothers]), sort=True)
        keys, mother_keys = scopes * len(self._ids) + codes.reshape(2, -1)
        timed = np.flatnonzero(np.isfinite(frames))
        self.rows = rows = timed[np.lexsort((frames[timed], keys[timed]))]
        """The rows' positions in the table, by track and then by frame."""
        self.begins = np.diff(keys[rows], prepend=-1) != 0
        """Which of `rows` are the first of their track."""
        self.track = np.cumsum(self.begins) - 1
        """The track of each of `rows`."""
        self.first, self.last = rows[self.begins], rows[np.roll(self.begins, -1)]
        if (twice := ~self.begins[1:] & (np.diff(frames[rows]) == 0)).any():
            row = rows[twice.argmax()]
            raise InputError(
                f"The id {ids[row]} has two rows in frame {frames[row]:.0f}. A track has one row "
                "in a frame, so tell the rows of several images apart by a column image."
            )
        self.parent = mothers[self.first]
        """The id of each track's mother, or 0."""
        # A mother without rows comes after the tracks, so that her daughters stay related.
        named = np.where(self.parent != 0, mother_keys[self.first], keys[self.first])
        codes, self._keys = pd.factorize(np.concatenate([keys[self.first], named]))
        self._up = np.append(codes[len(self) :], np.arange(len(self), len(self._keys)))
        up = codes[len(self) :]
        self.mother = np.where((self.parent != 0) & (up < len(self)), up, -1)
        """Each track's mother among the tracks, or -1."""
        daughters = np.bincount(up[self.parent != 0], minlength=len(self._up))
        self.divides = daughters[: len(self)] > 1
        self.born = (self.parent != 0) & (daughters[up] > 1)
        """Whether each track begins at a division. A mother's only child just continues her."""

    def __len__(self) -> int:
        return len(self.first)

    def founders(self) -> tuple[Array, Array]:
        """The founder of each track's family, for `ids_of`, and the divisions since that."""
        up, count = self._up, len(self)
        generation = np.append(self.born, np.zeros(len(up) - count, np.int64))
        for _ in range(len(up).bit_length()):  # Each round doubles the reach.
            generation, up = generation + generation[up], up[up]
        if (looped := np.append(self.parent != 0, np.zeros(len(up) - count, bool))[up]).any():
            number = self.ids_of(up[looped])[0]
            raise InputError(f"The track {number} is its own ancestor. Correct its predecessor.")
        return up[:count], generation[:count]

    def ids_of(self, tracks: Array) -> Array:
        """The ids of tracks, and of mothers without rows."""
        return self._ids[self._keys[tracks] % max(len(self._ids), 1)]

    def total(self, values: Array) -> Array:
        """The sum for each track of values that are in the order of `rows`."""
        return np.bincount(self.track, values, len(self)).astype(float)


def ids_hop(detections: pd.DataFrame) -> bool:
    """Whether each frame is numbered on its own, as Cellpose does, so that ids are no tracks.

    An object whose centroid lies within one of the last frame has hopped if that one is neither
    itself nor its mother. Without the objects' diameters, the ids are taken on trust.
    """
    if "equivalent_diameter" not in detections:
        return False
    keys = [name for name in (*_SCOPES, "frame") if name in detections]
    groups = detections.groupby(keys, dropna=False).indices
    frames = {key if keys[1:] else (key,): rows for key, rows in groups.items()}
    steps = [(frames.get((*key[:-1], key[-1] - 1)), rows) for key, rows in frames.items()]
    steps = [step for step in steps if step[0] is not None]
    ids, hops = detections["id"].to_numpy(), []
    for step in steps[:: 1 + len(steps) // _SAMPLED]:
        before, after = (detections.iloc[rows] for rows in step)
        old, new = (np.nan_to_num(one.filter(CENTROID).to_numpy(float)) for one in (before, after))
        distances, nearest = KDTree(old).query(new)
        within = distances < before["equivalent_diameter"].to_numpy()[nearest] / 2
        own = after.filter(["id", "predecessor"]).to_numpy()
        same = (own == before["id"].to_numpy()[nearest, None]).any(axis=1)
        hops.append(Hops(within.sum(), (within & ~same).sum(), len(before) != len(after)))
    return are_no_tracks(hops, gapless=all(ids[own].max() == len(own) for own in frames.values()))
