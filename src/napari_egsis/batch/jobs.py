"""A job works on one image, and answers with a row that says how it went."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from napari_egsis.errors import InputError

Row = dict[str, Any]
Job = partial[Row]
"""A job is a partial function whose first argument is its case."""
Stage = Callable[[str, int], Callable[[Row], None]]
"""A stage takes a title and a job count, and returns a callback for each row, which may raise."""


def stages_of(progress: Callable[[str, float], None]) -> Stage:
    """Report each stage's jobs as a text and the share that is done."""

    def stage(title: str, count: int) -> Callable[[Row], None]:
        progress(f"{title}: 0 of {count}", 0.0)
        done = iter(range(1, count + 1))
        return lambda _: progress(f"{title}: {(n := next(done))} of {count}", n / count)

    return stage


@contextmanager
def noting_failure(row: dict[str, object]) -> Iterator[None]:
    """Record any exception as the row's `problem`, so that one case stops no other."""
    try:
        yield
    except InputError as error:
        row["problem"] = str(error)
    except Exception as error:
        row["problem"] = f"{type(error).__name__}: {error}"


def is_counted(row: Mapping[Any, Any]) -> bool:
    """Whether a run's table covers the image of this row."""
    return not row.keys() & {"problem", "uncounted"}


def cases_by_line(rows: Sequence[Mapping[Any, Any]], entry: str) -> dict[str, list[str]]:
    """The cases that have each line, such as an assumption, in that entry of their row."""
    cases = defaultdict(list)
    for row in rows:
        for line in row.get(entry, "").splitlines():
            cases[line].append(row["case"])
    return cases
