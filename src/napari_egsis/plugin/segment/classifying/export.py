"""'Apply to all': write the classifier and the strokes, and do what the command would with them."""

import math
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array
import numpy as np

from napari_egsis.batch.predicting.inputs import Input, find_inputs
from napari_egsis.batch.predicting.run import plan, write_predictions
from napari_egsis.batch.results import Format
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.plate import write_plate_report
from napari_egsis.io.access import discard
from napari_egsis.io.classifier_file import SUFFIX, write_model
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.labels import open_image
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.image import Source, is_small
from napari_egsis.io.source.matching import informed_by
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.segment.classifying.lessons import Page
from napari_egsis.project.folder import Folder
from napari_egsis.project.teaching import taught

REPORT, STROKES = "report.html", "corrections"
_Group = tuple[Path, str | None, tuple[Input, ...]]
"""For one command: its input, its series, and the images in that."""


@dataclass(frozen=True)
class Export:
    output: Path
    kind: Format
    groups: tuple[_Group, ...]
    painted: tuple[tuple[Input, Page], ...]
    flags: dict[str, str]
    """What the user changed of the axes and the pixel size."""

    @classmethod
    def of(
        cls, output: Path, kind: Format, folder: Folder | None, pages: Sequence[Page]
    ) -> "Export":
        """`pages` are all of the job, and the first tells how files are taken."""
        groups: list[_Group] = (
            [(folder.path, None, tuple(find_inputs(folder.path)))] if folder else []
        )
        known: dict[tuple[Path, str | None], Input] = {}
        painted = []
        for page in pages:
            path, series = _file_of(page)
            image = (folder and folder.input_of(page.annotation.image)) or known.get((path, series))
            if image is None:
                image = known[path, series] = find_inputs(path, series)[0]
                groups.append((path, series, (image,)))
            painted.append((image, page))
        names = Counter(
            one.name.casefold() for *_, inputs in groups for one in inputs if not one.problem
        )
        if twice := next((name for name, count in names.items() if count > 1), None):
            raise InputError(
                f"Two images are called '{twice}', as their results would be. Remove one."
            )
        flags = _flags(*painted[0]) if painted else {}
        painted = [(image, page) for image, page in painted if taught(page.annotation)]
        return cls(output, kind, tuple(groups), tuple(painted), flags)

    @property
    def classifier(self) -> Path:
        return self.output / f"results{SUFFIX}"

    def command(self) -> str:
        """For this system's shell."""
        lines = []
        for path, series, inputs in self.groups:
            words = ["napari-egsis", "predict", self.classifier, path, "-o", self.output]
            words += ["--format", self.kind] * (self.kind != "ome.zarr")
            words += ["--series", series or ""] * bool(series)
            words += ["--seeds", self.output / STROKES] * any(i in inputs for i, _ in self.painted)
            words += [word for flag, value in self.flags.items() for word in (f"--{flag}", value)]
            words += ["--report", self.output / REPORT] * (len(self.groups) == 1)
            lines.append(
                (subprocess.list2cmdline if os.name == "nt" else shlex.join)(map(str, words))
            )
        return "\n".join(lines)

    def run(self, model: Model, progress: Progress) -> list[Row]:
        inputs = [one for *_, own in self.groups for one in own]
        overrides = Overrides.parse(self.flags.get("axes"), None, self.flags.get("spacing"))
        if any(self.output.resolve() == one.path.parent.resolve() for one in inputs):
            raise InputError(
                f"{self.output} holds the images. Choose another folder for the results."
            )
        plan(model, inputs, self.output, self.kind, overrides)  # It refuses before all writing.
        progress("Writing the strokes", 0.0)
        self._write_strokes()
        write_model(self.classifier, model)
        seeds = self.output / STROKES if self.painted else None
        tasks = plan(model, inputs, self.output, self.kind, overrides, seeds)

        def stage(title: str, count: int) -> Callable[[Row], None]:
            progress(f"{title}: 0 of {count}", 0.0)
            done = iter(range(1, count + 1))
            return lambda _: progress(f"{title}: {(n := next(done))} of {count}", n / count)

        rows = write_predictions(tasks, Workers(), stage)
        title = self.groups[0][0].name
        write_plate_report(self.output / REPORT, title, tasks, rows, stage("Report", len(tasks)))
        return rows

    def _write_strokes(self) -> None:
        """Those of an earlier time go, and a file that is not ours stops it."""
        folder = self.output / STROKES
        earlier = [path for path in folder.glob("*") if not path.name.startswith(".")]
        for path in earlier:
            if open_source(path, None, "seeds").record.get("role") != STROKES:
                raise InputError(f"{path} is in the way of the strokes. Choose another folder.")
        wanted: dict[Path, list[Page]] = {}
        for image, page in self.painted:
            wanted.setdefault(folder / f"{image.name}.tif", []).append(page)
        for path in set(earlier) - set(wanted):
            discard(path)
        for path, pages in wanted.items():
            write_labels(path, _strokes(pages))


def _file_of(page: Page) -> tuple[Path, str | None]:
    pixels = page.pixels[0]
    source = pixels.reference or pixels.origin
    if source is None or len(page.pixels) > 1 or (pixels.reference and pixels.reference.channel):
        raise InputError(
            f"'Apply to all' reads files, and '{page.name}' is not one whole file. Export the "
            "classifier and use it from Python, or open the file with 'Open…'."
        )
    several = source.series is not None and len(find_inputs(source.path)) > 1
    return source.path, source.series if several else None


def _flags(image: Input, page: Page) -> dict[str, str]:
    """What the command has to be told, to take the file as the dock took it."""
    stored = informed_by(open_image(image.path, image.series), None).squeezed()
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
    geometry = pages[0].geometry
    own = geometry.with_axes(geometry.axes[a] for a in grid.axes)
    return Source((labels,), own, record={"role": STROKES}).without_channels().arranged()
