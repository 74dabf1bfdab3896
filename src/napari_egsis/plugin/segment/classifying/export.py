"""'Apply to all': write the classifier and the strokes, and do what the command would with them.

A classifier that parts objects gives those, with the user's proofreading, and their table.
"""

import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import dask.array
import numpy as np

from napari_egsis.batch.predicting.run import plan, write_predictions
from napari_egsis.batch.predicting.table import write_table
from napari_egsis.batch.results import Format
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.evaluation.plate import write_plate_report
from napari_egsis.io.access import discard, writing_into
from napari_egsis.io.classifier_file import SUFFIX, write_model
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.labels import open_image
from napari_egsis.io.painted_on import CORRECTIONS
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.image import Source, is_small
from napari_egsis.io.source.matching import informed_by
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.layers.painted_on import PaintedOn
from napari_egsis.plugin.segment.classifying.proofread import Proofread, page_source
from napari_egsis.plugin.workspace.course import Page
from napari_egsis.project.folder import Folder
from napari_egsis.project.storage.references import reference_to
from napari_egsis.project.teaching import taught

REPORT, STROKES, TABLE = "report.html", "corrections", "objects.csv"


@dataclass(frozen=True)
class _Call:
    """One line of the command."""

    path: Path
    series: str | None
    inputs: tuple[Input, ...]
    flags: dict[str, str]
    """What the user changed of the axes and the pixel size."""
    pattern: str | None = None

    @classmethod
    def of_one(cls, image: Input, flags: dict[str, str], folder: Folder | None) -> Self:
        """An image of several files is named within its folder."""
        if not image.parts:
            return cls(image.path, image.series, (image,), flags)
        path, pattern = (folder.path, folder.pattern) if folder else (image.path.parent, None)
        return cls(path, image.name, (image,), flags, pattern)

    @property
    def overrides(self) -> Overrides:
        return Overrides.parse(self.flags.get("axes"), None, self.flags.get("spacing"))


@dataclass(frozen=True)
class Export:
    output: Path
    kind: Format
    calls: tuple[_Call, ...]
    """A later one has the last word on an image."""
    pages: tuple[tuple[Input, Page], ...]
    objects: bool

    @classmethod
    def of(
        cls, output: Path, kind: Format, folder: Folder | None, pages: Sequence[Page], first: Page
    ) -> Self:
        """The folder's images are taken with the axes of the `first` page that teaches."""
        calls, paired = [], []
        usual: dict[str, str] = {}
        if folder:
            with suppress(InputError):  # It may have no file.
                usual = _flags(_file_of(first, folder), first)
                usual.pop("spacing", None)
            calls.append(_Call(folder.path, None, folder.inputs, usual, folder.pattern))
        for page in pages:
            image = _file_of(page, folder)
            _check_same_pixels(page)
            _check_level(page)
            if (flags := _flags(image, page)) != usual or not folder:
                call = _Call.of_one(image, flags, folder)
                calls += [call] * (call not in calls)
            paired.append((image, page))
        names = Counter(
            one.name.casefold() for one in {i for c in calls for i in c.inputs if not i.problem}
        )
        if twice := next((name for name, count in names.items() if count > 1), None):
            raise InputError(f"Two images are called '{twice}', as their results would be.")
        return cls(output, kind, tuple(calls), tuple(paired), first.annotation.parted)

    @property
    def classifier(self) -> Path:
        return self.output / f"results{SUFFIX}"

    @cached_property
    def painted(self) -> dict[Input, list[Page]]:
        found: dict[Input, list[Page]] = {}
        for image, page in self.pages:
            if taught(page.annotation):
                found.setdefault(image, []).append(page)
        return found

    def command(self) -> str:
        """For this system's shell."""
        lines = []
        for call in self.calls:
            words = ["napari-egsis", "predict", self.classifier, call.path, "-o", self.output]
            words += ["--format", self.kind] * (self.kind != "ome.zarr")
            words += ["--pattern", call.pattern or ""] * bool(call.pattern)
            words += ["--series", call.series or ""] * bool(call.series)
            words += ["--seeds", self.output / STROKES] * bool(self.painted.keys() & call.inputs)
            words += [word for flag, value in call.flags.items() for word in (f"--{flag}", value)]
            words += ["--objects"] * self.objects
            words += ["--table", self.output / TABLE] * (self.objects and len(self.calls) == 1)
            words += ["--report", self.output / REPORT] * (len(self.calls) == 1)
            quote = _quote_for_windows if os.name == "nt" else shlex.quote
            lines.append(" ".join(quote(str(word)) for word in words))
        return "\n".join(lines)

    def run(self, model: Model, progress: Progress) -> list[Row]:
        overrides = {image: call.overrides for call in self.calls for image in call.inputs}
        inputs = list(overrides)
        if self.objects and model.ids[0] != BACKGROUND:
            raise InputError("Objects are parted only from a background. Paint some of that.")
        if self.output.resolve() in {one.path.parent.resolve() for one in inputs}:
            raise InputError(f"{self.output} holds the images. Choose another for the results.")
        plan(model, inputs, self.output, self.kind, Overrides())  # It refuses before all writing.
        progress("Writing the strokes", 0.0)
        self._make_room()
        for image, pages in self.painted.items():
            write_labels(self.output / STROKES / f"{image.name}.tif", _strokes(pages))
        write_model(self.classifier, model)
        seeds = self.output / STROKES if self.painted else None
        planned = plan(
            model, inputs, self.output, self.kind, Overrides(), seeds, objects=self.objects
        )
        tasks = [
            replace(task, overrides=overrides[task.image], proofreading=self._proofread(task.image))
            for task in planned
        ]

        def stage(title: str, count: int) -> Callable[[Row], None]:
            progress(f"{title}: 0 of {count}", 0.0)
            done = iter(range(1, count + 1))
            return lambda _: progress(f"{title}: {(n := next(done))} of {count}", n / count)

        rows = write_predictions(tasks, Workers(), stage)
        if self.objects:
            write_table(self.output / TABLE, tasks, rows, Workers(), stage)
        title = self.calls[0].path.name
        write_plate_report(self.output / REPORT, title, tasks, rows, stage("Report", len(tasks)))
        return rows

    def _proofread(self, image: Input) -> Proofread | None:
        pages = (page for own, page in self.pages if own == image and _has_ids(page))
        return Proofread(tuple(pages)) if self.objects else None

    def _make_room(self) -> None:
        """What is of this work is written anew, and all else of the same names moves away.

        No table or report stays beside results that it is not of, even if this run is cancelled.
        """
        folder, report, table = (self.output / name for name in (STROKES, REPORT, TABLE))
        ours = {page.annotation.id for _, page in self.pages}
        earlier = [path for path in folder.glob("*") if not path.name.startswith(".")]
        foreign = any(_works_in(path).isdisjoint(ours) for path in earlier)
        foreign |= self.objects and table.exists() and not self.classifier.exists()
        with writing_into(self.output):
            if foreign or (report.is_file() and b"EGSIS results" not in report.read_bytes()):
                self._move_away(folder, report, table, self.classifier)
            elif not self.objects and table.exists() and self.classifier.exists():
                self._move_away(table)
            for path in [report] + [table] * self.objects:
                discard(path)
        for path in set(earlier) - {folder / f"{image.name}.tif" for image in self.painted}:
            discard(path)

    def _move_away(self, *paths: Path) -> None:
        (aside := self.output / f"earlier-{uuid4().hex[:6]}").mkdir()
        for path in filter(Path.exists, paths):
            path.rename(aside / path.name)


def _quote_for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes, which no file's name holds there."""
    return word if re.fullmatch(r"[\w.-]+", word) else f'"{word}"'


def _has_ids(page: Page) -> bool:
    """Whether it holds objects or corrections at the results' resolution."""
    own = page.annotation
    return bool(own.is_proofread or own.has_objects or own.result.former) and not own.grid.level


def _works_in(path: Path) -> set[str]:
    """The annotations whose strokes the file holds, if it is ours."""
    with suppress(InputError):
        return set(open_source(path, None, "seeds").record.get("work", ()))
    return set()


def _file_of(page: Page, folder: Folder | None) -> Input:
    if folder and (image := folder.input_of(page.annotation.image)):
        return image
    pixels = page.pixels[0]
    source = pixels.file
    if source is None or len(page.pixels) > 1:
        raise _not_its_file(page)
    if source.parts:
        if image := Folder.reopened(source.path.parent).input_of(page.annotation.image):
            return image
        raise _not_its_file(page)
    several = list_images(source.path).inputs
    return (list_images(source.path, None, source.series).inputs if several[1:] else several)[0]


def _check_same_pixels(page: Page) -> None:
    reference = reference_to(page.pixels[0], thorough=True)
    if reference is None or reference.channel or len(page.pixels) > 1:
        raise _not_its_file(page)


def _check_level(page: Page) -> None:
    if page.annotation.parted and page.annotation.is_proofread and page.annotation.grid.level:
        raise InputError(
            f"The objects of '{page.name}' were proofread on a coarser level, and the results are "
            "at full resolution. Export them, and start anew on level 0."
        )


def _not_its_file(page: Page) -> InputError:
    return InputError(
        f"'Apply to all' reads files, and '{page.name}' is not as one whole file holds it. Open "
        "the file anew, or export the classifier and use it from Python."
    )


def _flags(image: Input, page: Page) -> dict[str, str]:
    """What the command has to be told, to take the file as the dock took it."""
    stored = informed_by(open_image(image.path, image.series, image.parts), None).squeezed()
    theirs = (stored.without_channels() if page.rgb else stored).geometry
    long = [a for a, n in enumerate(page.annotation.image.shapes[0]) if n > 1]
    ours, flags = page.geometry.with_axes(page.geometry.axes[a] for a in long), {}
    names = "".join("Z" if a in page.free[:-2] else page.geometry.names[a] for a in long)
    if sorted(names) != sorted(theirs.names):
        flags["axes"] = names + "C" * page.rgb
    own = [axis.step or 1.0 for axis in ours.uniform().axes if axis.name in SPACE]
    filed = theirs.uniform(ours.unit).spacing
    if ours.calibrated and (len(own) != len(filed) or not np.allclose(own, filed, 1e-3, 0)):
        flags["spacing"] = ",".join(f"{step:.6g}" for step in own) + (ours.unit or "")
    return flags


def _strokes(pages: list[Page]) -> Source:
    """Of one image, in its whole shape. They are lazy if it is large."""
    grid, pieces = pages[0].whole, [piece for page in pages for piece in taught(page.annotation)]
    dtype = np.result_type(*(seeds for _, seeds in pieces))
    small = is_small(math.prod(grid.shape) * dtype.itemsize)
    chunks = (1,) * (len(grid.shape) - 2) + (2048, -1)
    labels: Any = (
        np.zeros(grid.shape, dtype)
        if small
        else dask.array.zeros(grid.shape, dtype=dtype, chunks=chunks)
    )
    for window, seeds in pieces:
        labels[window.slices] = np.where(seeds, seeds, np.asarray(labels[window.slices]))
    window, seeds = max(pieces, key=lambda piece: piece[1].max())
    record = PaintedOn(pages[0].annotation.images, grid).entry(seeds, window.starts)
    record |= {"role": CORRECTIONS, "work": [page.annotation.id for page in pages]}
    return replace(page_source(pages[0], labels), record=record).without_channels().arranged()
