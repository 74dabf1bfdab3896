"""The public `link_lineage`: from each frame's objects to tracks, divisions and their table."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import as_arraylike, check_size
from napari_egsis.engine.lineage.arrays import check_series, detections_in
from napari_egsis.engine.lineage.linking import series_in, tracks_of
from napari_egsis.engine.lineage.tracks import Tracks
from napari_egsis.errors import InputError
from napari_egsis.io.source.axis import Axis
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.measuring.arrays import source_of
from napari_egsis.measuring.table import object_table
from napari_egsis.measuring.tracks import track_table
from napari_egsis.workflows.lineage import Lineage

_IN_MEMORY = 2**27
"""The labels of a lazy time-lapse with more pixels than this are lazy too."""
_UNRELATED = (
    "Nothing was linked, because the objects of one frame say nothing of where those of the next "
    "are. Check that the first axis is time, and that the frames are close enough together."
)
_KEPT = "^(id|unit|centroid_.|area|volume|touches_border|intensity_mean.*)$"
"""The columns that the table of tracks is made from."""
_ESTIMATED = "^(area|volume|intensity_mean.*)$"
"""The columns that an estimated mask says nothing of."""


def link_lineage(
    objects: Any,
    image: Any = None,
    *,
    spacing: Sequence[float] | None = None,
    units: str | Sequence[str | None] | None = None,
    channel_axis: int | None = None,
    times: Sequence[float] | None = None,
) -> Lineage:
    """Link the objects of a time-lapse into tracks, and find which of them divide into which.

    The links are decided over the whole sequence, and no distance has to be given. At a division,
    the mother's track ends and each daughter begins one.

    The masks are mended where the frames around them contradict them. A false object of one or two
    frames is dropped, a missed object is filled in, and a brief split or merge is undone.
    Where the image does not show a missed object by its contrast, its last mask is moved there.
    Such frames do not count for a track's mean size and intensity.

    Parameters
    ----------
    objects : array_like of int
        2D or 3D label images from any program, with time as the first axis. The background is 0,
        and the ids need not agree between frames. In a binary mask, each connected piece is an
        object. It may be lazy and larger than memory, and is never modified.
    image : array_like, optional
        The time-lapse itself, perhaps with an axis of channels. Its brightness tells objects apart,
        and shows where a missed one is.
    spacing : sequence of float, optional
        A pixel's size along each axis of space, perhaps after the time between frames.
    units : str or sequence of str, optional
        Of the spacing, such as "um" for all of space, or ``("min", "um", "um")``.
    channel_axis : int, optional
        Where the image's channels are, if not last.
    times : sequence of float, optional
        The time of each frame in seconds, if they are not evenly spaced.

    Returns
    -------
    lineage : Lineage
        Its `labels` have an id for each track, from 1 without gaps. Its `tracks` have a row for
        each: `id`, `first_frame`, `last_frame`, `parent`, which is 0 for none, and measurements.

    Raises
    ------
    InputError
        If the objects are not whole numbers from 0 up or are class labels, a frame exceeds the size
        limit, or the other arguments do not fit the objects.

    See Also
    --------
    link_objects : Get only the labels, with no pixel added or dropped.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> t, y, x = np.mgrid[:6, :48, :64]
    >>> mother, daughters = np.hypot(y - 24, x - 32) < 10, np.hypot(y - 24, abs(x - 32) - 11) < 7
    >>> lineage = egsis.link_lineage(np.where(t < 3, mother, daughters))
    >>> lineage.tracks[["id", "first_frame", "last_frame", "parent"]]
       id  first_frame  last_frame  parent
    0   1            0           2       0
    1   2            3           5       1
    2   3            3           5       1
    """
    check_series(objects := as_arraylike(objects))
    shape, axes = tuple(objects.shape), "TYX" if len(objects.shape) == 3 else "TZYX"
    check_size("A frame", math.prod(shape[1:]))
    source = source_of(objects, image, spacing, units, channel_axis, None, axes)
    source = source if times is None else _with_times(source, times)
    if image is not None and source.levels[0].dtype.kind not in "buif":
        raise InputError(f"The image must hold real numbers, not {source.levels[0].dtype}.")
    frames = _Image(source, None if image is None else as_arraylike(image))
    geometry = source.without_channels().geometry
    steps = [axis.step or 1.0 for axis in geometry.uniform().axes[1:]]
    brightness = None if image is None else frames.brightness
    ((_, series),) = series_in(detections_in(objects), steps, brightness)
    tracks = tracks_of(series, mending=True, estimating=True)
    if tracks.unrelated:
        warnings.warn(_UNRELATED, stacklevel=2)
    table = pd.concat([frames.measure(tracks, time) for time in range(shape[0])], ignore_index=True)
    table["predecessor"] = np.array(tracks.mothers)[table["id"].to_numpy()]
    small = isinstance(objects, np.ndarray) or math.prod(shape) <= _IN_MEMORY
    labels = _Labels(tracks)[:] if small else lazy(_Labels(tracks))
    return Lineage(labels, track_table(table), geometry)


class _Image:
    """The caller's image, a frame at a time. Slicing a lazy `Source` slows with its length."""

    def __init__(self, source: Source, image: Any) -> None:
        self._source, self._image, axes = source, image, source.geometry.axes
        self._in_frame = source.geometry.with_axes(axis for axis in axes if axis.name != "T")

    def brightness(self, time: int) -> Array:
        names, pixels = self._in_frame.names, self._pixels(time)
        return pixels.mean(names.index("C")) if "C" in names else pixels

    def measure(self, tracks: Tracks, time: int) -> pd.DataFrame:
        labels, lit = tracks.labels(time), self._image is not None
        frame = Source((self._pixels(time) if lit else labels,), self._in_frame)
        table = object_table(labels, frame, intensities=lit, basic=True).filter(regex=_KEPT)
        estimated = [number for number, one in tracks.patches[time] if one in tracks.estimated]
        table.loc[table["id"].isin(estimated), table.filter(regex=_ESTIMATED).columns] = np.nan
        seconds = self._source.geometry["T"].seconds(time)
        return table.assign(frame=time, time_seconds=np.nan if seconds is None else seconds)

    def _pixels(self, time: int) -> Array:
        return np.asarray(self._image[(slice(None),) * self._source.names.index("T") + (time,)])


def _with_times(source: Source, times: Sequence[float]) -> Source:
    seconds, count = np.asarray(times, float), source.length("T")
    if seconds.shape != (count,) or not np.isfinite(seconds).all() or (np.diff(seconds) <= 0).any():
        raise InputError(
            f"times must be {count} increasing numbers of seconds, one for each frame."
        )
    time = replace(Axis("T").at(seconds, "second"), origin=float(seconds[0]))
    axes = (time if axis.name == "T" else axis for axis in source.geometry.axes)
    return replace(source, geometry=source.geometry.with_axes(axes))


class _Labels:
    """The tracks' labels, which are drawn from the compressed frames when they are read."""

    dtype = np.dtype(np.uint32)

    def __init__(self, tracks: Tracks) -> None:
        self._tracks, self.chunks = tracks, (1, *tracks.series.shape)
        self.shape, self.ndim = (tracks.series.length, *tracks.series.shape), len(self.chunks)

    def __getitem__(self, index: Any) -> Array:
        times, *within = index if isinstance(index, tuple) else (index,)
        chosen = np.arange(self.shape[0])[times]
        frames = np.empty((chosen.size, *self.shape[1:]), self.dtype)
        for frame, time in zip(frames, chosen.flat, strict=True):
            frame[...] = self._tracks.labels(int(time))
        return frames[slice(None) if chosen.ndim else 0, *within]
