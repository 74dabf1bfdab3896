"""A job works on one image, and answers with a row that says how it went."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from napari_egsis.errors import InputError

Row = dict[str, Any]
Job = partial[Row]
"""A function whose first argument is its case."""
Stage = Callable[[str, int], Callable[[Row], None]]
"""It is told a stage's title and count of jobs. What it returns sees each row, and may raise."""


@contextmanager
def noting_failure(row: dict[str, object]) -> Iterator[None]:
    """One case's failure, of whatever kind, goes into its row and stops no other case."""
    try:
        yield
    except InputError as error:
        row["problem"] = str(error)
    except Exception as error:
        row["problem"] = f"{type(error).__name__}: {error}"


def cases_by_line(rows: Sequence[Mapping[Any, Any]], entry: str) -> dict[str, list[str]]:
    """For each line in that entry of the rows, such as an assumption, the cases that have it."""
    cases = defaultdict(list)
    for row in rows:
        for line in row.get(entry, "").splitlines():
            cases[line].append(row["case"])
    return cases
