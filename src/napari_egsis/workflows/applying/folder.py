"""The folder that a run writes into, which may hold another run's table, report and strokes."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array
import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.access import discard, writing_into
from napari_egsis.io.classifier_file import SUFFIX
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.painted_on import CORRECTIONS
from napari_egsis.io.source.image import Source, is_small
from napari_egsis.measuring.summaries import SUMMARY_FILES
from napari_egsis.measuring.track_files import is_table_of_tracks, tracks_beside
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage

REPORT, STROKES, TABLE, CLASSIFIER = "report.html", "corrections", "objects.csv", f"results{SUFFIX}"
SUMMARIES = "summaries"
REGIONS = "regions.csv"
"""The table of a run whose results are pixel classes."""


def make_room_for_run(folder: Path, fingerprint: str, work: set[str], *, objects: bool) -> None:
    """Delete the table, report and strokes that are written anew, and move away all others.

    `fingerprint` tells this run's images, and `work` has the ids of its annotations. No table or
    report stays beside results that it is not of, even if this run is cancelled.
    """
    names = STROKES, REPORT, *((TABLE, REGIONS) if objects else (REGIONS, TABLE))
    strokes, report, table, other = (folder / name for name in names)
    earlier = [path for path in strokes.glob("*") if not path.name.startswith(".")]
    summaries = [folder / SUMMARIES / name for name in SUMMARY_FILES.values()]
    tracks = list(filter(is_table_of_tracks, [tracks_beside(folder / TABLE)]))
    ours = report.is_file() and fingerprint.encode() in report.read_bytes()
    foreign = any(_works_in(path).isdisjoint(work) for path in earlier)
    with writing_into(folder):
        if foreign or (
            not ours and any(map(Path.exists, (report, table, other, *tracks, *summaries)))
        ):
            rest = folder / CLASSIFIER, folder / SUMMARIES
            _move_away(strokes, report, table, other, *tracks, *rest)
        elif other.exists():
            _move_away(other, *(() if objects else tracks))
        for path in (report, table, *tracks, *earlier, *summaries):
            discard(path)


def write_strokes(folder: Path, painted: Mapping[str, Sequence[Annotation]]) -> None:
    for name, annotations in painted.items():
        write_labels(folder / STROKES / f"{name}.tif", _strokes(annotations))


def _move_away(*paths: Path) -> None:
    (aside := paths[0].parent / f"earlier-{uuid4().hex[:6]}").mkdir()
    for path in filter(Path.exists, paths):
        path.rename(aside / path.name)


def _works_in(path: Path) -> set[str]:
    """The ids of the annotations whose strokes a file holds, if a run wrote it."""
    with suppress(InputError):
        return set(open_source(path, None, "seeds").record.get("work", ()))
    return set()


def _strokes(annotations: Sequence[Annotation]) -> Source:
    """The strokes on one image, in its whole shape. They are lazy if it is large."""
    first, stores = annotations[0], [one.seeds for one in annotations]
    grid, image = first.image.whole(0, first.grid.channel_axis), LazyImage.of(first)
    pieces = [(block, store.read(block)) for store in stores for block in store.blocks()]
    dtype = np.result_type(*(store.dtype for store in stores))
    labels: Any = dask.array.zeros(
        grid.shape, dtype=dtype, chunks=(*[1] * (len(grid.shape) - 2), 2048, -1)
    )
    if is_small(math.prod(grid.shape) * dtype.itemsize):
        labels = np.zeros(grid.shape, dtype)
    for window, seeds in pieces:
        labels[window.slices] = np.where(seeds, seeds, np.asarray(labels[window.slices]))
    window, seeds = max(pieces, key=lambda piece: piece[1].max())
    record = image.painted_on(grid, seeds, window.starts)
    record |= {"role": CORRECTIONS, "work": [one.id for one in annotations]}
    return replace(image.labelled(grid, labels), record=record).without_channels().arranged()
