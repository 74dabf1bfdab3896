"""Link the frames of a time-lapse: the one entry for the window, the command and Python."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_egsis.core.objects import Detections, LinkKind, Pixel
from napari_egsis.engine.lineage.assembly import Assembly
from napari_egsis.engine.lineage.clumps import without_clumps
from napari_egsis.engine.lineage.events import possible_events
from napari_egsis.engine.lineage.mending import mend
from napari_egsis.engine.lineage.pairing import Pairing, Rule
from napari_egsis.engine.lineage.series import Frame, ReadImage, Series
from napari_egsis.engine.lineage.solver import solve
from napari_egsis.engine.lineage.tracks import Tracks
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeds import OBJECT


class FramePin(NamedTuple):
    """A pin, with each end as the index of a frame and a pixel in it."""

    source: tuple[int, Pixel]
    target: tuple[int, Pixel]
    kind: LinkKind


def link_frames(
    frames: Iterable[tuple[Hashable, Detections]],
    spacing: Sequence[float] | None,
    image: ReadImage | None = None,
    pins: Sequence[FramePin] = (),
    *,
    divisions: Mapping[int, int] = {},
    mending: bool = False,
    progress: Progress = silent,
) -> Iterator[Detections]:
    """Each frame's objects under the labels of their tracks, with the class and mother of all.

    A frame comes with the key of its series, since each plane of a stack is linked on its own.
    `image` and the pins count the frames in the order in which they come. `divisions` has the
    known mothers among the frames' `ids`. All frames are taken before the first is given.
    """
    classes, mothers, linked = [0], [0], dict[int, tuple[Tracks, int, int]]()
    for indices, series in series_in(frames, spacing, image):
        rules = [*_known_divisions(series, divisions), *rules_in(series, indices, pins)]
        tracks = tracks_of(series, rules, mending=mending, progress=progress)
        last = len(classes) - 1
        classes += [kind or OBJECT for kind in tracks.kinds[1:]]
        mothers += [mother and mother + last for mother in tracks.mothers[1:]]
        linked |= {index: (tracks, time, last) for time, index in enumerate(indices)}
    kinds, predecessors = np.array(classes), np.array(mothers)
    for _, (tracks, time, last) in sorted(linked.items()):
        labels = tracks.labels(time)
        labels[labels > 0] += last
        yield Detections(labels, kinds, predecessors=predecessors)


def series_in(
    frames: Iterable[tuple[Hashable, Detections]],
    spacing: Sequence[float] | None,
    image: ReadImage | None,
    *,
    linked: bool = False,
) -> list[tuple[list[int], Series]]:
    """Each series, after the indices of its frames among all.

    Unless the frames are `linked` already, their clumps are split.
    """
    lines: dict[Hashable, dict[int, Frame]] = {}
    for index, (line, found) in enumerate(frames):
        pixels = image(index) if image else None
        lines.setdefault(line, {})[index] = Frame.of(found, spacing, pixels)

    def series(own: dict[int, Frame]) -> tuple[list[int], Series]:
        indices, kept = list(own), list(own.values())
        read = image and (lambda time: image(indices[time]))
        return indices, Series.of(kept if linked else without_clumps(kept, read), read)

    return list(map(series, lines.values()))


def rules_in(series: Series, indices: list[int], pins: Sequence[FramePin]) -> list[Rule]:
    """The pins that have an object of the series at both ends."""
    times, rules = {index: time for time, index in enumerate(indices)}, []
    for *ends, kind in pins:
        source, target = (series.at(times[n], pixel) if n in times else -1 for n, pixel in ends)
        rules += [Rule(source, target, kind)] * (min(source, target) >= 0)
    return rules


def _known_divisions(series: Series, mothers: Mapping[int, int]) -> list[Rule]:
    own = np.flatnonzero(series.given)
    last, first = (
        dict(zip(series.given[x].tolist(), x.tolist(), strict=True)) for x in (own, own[::-1])
    )
    known = ((last[m], first[n]) for n, m in mothers.items() if m in last and n in first)
    return [Rule(a, b, "division") for a, b in known if series.frame[a] < series.frame[b]]


def tracks_of(
    series: Series,
    rules: Sequence[Rule] = (),
    *,
    mending: bool,
    estimating: bool = False,
    progress: Progress = silent,
) -> Tracks:
    """Decide the links over the whole sequence. Ids count from 1 without gaps.

    A blob in which objects have met is split between them. Only `mending` adds or drops pixels.
    """
    progress("Linking the frames", 0.0)
    pairing = Pairing.of(series, rules)
    progress("Linking the frames", 0.2)
    events = possible_events(pairing)
    solution = solve(pairing, events, lambda done: progress("Linking the frames", 0.3 + 0.7 * done))
    tracks = Assembly(pairing, solution).tracks()
    if mending and not tracks.unrelated:
        tick = partial(progress, "Mending the tracks")
        mend(tracks, pairing, solution.events, tick, estimating=estimating)
    tracks.disown_debris()
    tracks.number()
    return tracks
