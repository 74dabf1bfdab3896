"""Terminal output. Markup is off, so that names from users' files stay text."""

import io
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from napari_egsis.batch.jobs import cases_by_line, is_counted
from napari_egsis.core.words import counted
from napari_egsis.evaluation import summary
from napari_egsis.measuring.track_files import tracks_beside

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_NARROW = 3
"""Up to this many variants stand side by side; more get a row each."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(f"Note: {record.getMessage()}")


_NOTES = _Notes()


def prepare_terminal() -> None:
    """Escape what a legacy encoding lacks, and show our own log but not the decoders'."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("napari_egsis").addHandler(_NOTES)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    logging.getLogger("tifffile").addHandler(logging.NullHandler())


def print_assumptions(rows: Sequence[Mapping[Any, Any]]) -> None:
    """Print each assumption once, with the cases that it was made for."""
    for assumption, names in cases_by_line(rows, "assumptions").items():
        others = f" and {len(names) - 3} more" * (len(names) > 3)
        err.print(f"Note: {', '.join(names[:3])}{others}: {assumption}")


def print_table_size(
    table: Path | None, count: int | None, rows: Sequence[Mapping[Any, Any]]
) -> None:
    if count is not None:
        nouns = [row["noun"] for row in rows if "noun" in row and is_counted(row)]
        noun = "regions" if set(nouns) == {"region"} else "objects"
        out.print(f"Wrote {table}: {count:,} {noun}, from {len(nouns)} of {len(rows)} images.")
        if table and (timed := [row for row in rows if "tracks" in row and is_counted(row)]):
            tracks, divisions = (sum(row[key] for row in timed) for key in ("tracks", "divisions"))
            said = f"{counted(tracks, 'track')}, with {counted(divisions, 'division')}"
            out.print(f"Wrote {tracks_beside(table)}: {said}.")


def print_outcomes(rows: Sequence[Mapping[Any, Any]]) -> None:
    """Print how many results were written, kept or failed, and exit with 1 if any failed."""
    print_assumptions(rows)
    failed = [(row["case"], row["problem"]) for row in rows if "problem" in row]
    counts = Counter(row.get("outcome") for row in rows if "problem" not in row)
    warned = cases_by_line(rows, "warning")
    out.print(
        f"{counts['written']} written, {counts['up to date']} up to date, {len(failed)} failed."
        + f" {sum(map(len, warned.values()))} may be wrong." * bool(warned)
    )
    for warning, names in warned.items():
        err.print(f"Warning: {', '.join(names)}: {warning}")
    if kept := [row["case"] for row in rows if row.get("outcome") == "kept"]:
        out.print(
            f"{len(kept)} corrected or otherwise changed, and kept: {', '.join(kept)}. "
            "To compute one again, move it away."
        )
    finish(failed)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int], Callable[[object], None]]]:
    """Yield a function that starts a bar from a title and a total, as `progress_bar` does."""
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=err) as bars:

        def start(title: str, total: int) -> Callable[[object], None]:
            task = bars.add_task(title, total=total)
            return lambda _: bars.advance(task)

        yield start


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[object], None]]:
    """Yield a function to call once per finished item."""
    with progress_bars() as start:
        yield start(title, total)


@contextmanager
def share_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that takes a stage's name and the share that is done."""
    with Progress(console=err, transient=True) as bars:
        task = bars.add_task("", total=1)
        yield lambda stage, share: bars.update(task, description=stage, completed=share)


def print_class_scores(table: pd.DataFrame) -> None:
    _print_summary(summary.summarise(table))
    for pairing in summary.pairings(table):
        out.print(pairing)
    if table["unit"].fillna("").any():
        out.print(summary.units(table))


def print_object_scores(table: pd.DataFrame) -> None:
    _print_summary(summary.summarise(table))
    out.print(
        f"Objects matched by overlap, as means over the cases ({summary.best_variant(table)}):"
    )
    _print_table(summary.by_iou(table))


def _print_summary(cells: pd.DataFrame) -> None:
    if len(cells) <= _NARROW:
        _print_table(cells.T)
        return
    for start in range(1, len(cells.columns), 4):  # The count of cases leads the first table.
        _print_table(cells.iloc[:, start - (start == 1) : start + 4])


def _print_table(cells: pd.DataFrame) -> None:
    table = Table("", *cells.columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for name, row in cells.iterrows():
        table.add_row(name, *row)
    unbounded = out.options.update(width=1000)  # No figure is cut to fit the terminal.
    table.width = out.measure(table, options=unbounded).maximum
    out.print(table, crop=False)


def finish(problems: Sequence[tuple[str, str]]) -> None:
    """Name the cases that failed, and make the exit status say so."""
    for case, problem in problems:
        err.print(f"Failed: {case}: {problem}")
    if problems:
        raise typer.Exit(1)
