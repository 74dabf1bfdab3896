"""Let one run at a time write to a folder of results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import PARTIAL, discard, writing_into
from napari_egsis.io.locks import acquire_lock


@contextmanager
def locked(results: Sequence[Path]) -> Iterator[None]:
    """Refuse to start while another run writes these results, which all lie in one folder.

    Two runs would delete each other's unfinished files. A run with a single result locks only
    that one. On a share that has no locks, a run goes ahead and leaves unfinished files alone.
    """
    folder = results[0].parent
    path = folder / (f".{results[0].name}.lock" if len(results) == 1 else ".predict.lock")
    with writing_into(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = acquire_lock(path)
        except TimeoutError:
            raise InputError(f"Another run is writing to {folder}. Wait for it.") from None
    try:
        if lock and len(list(folder.glob(".*.lock"))) == 1:
            for leftover in folder.glob(f".*{PARTIAL}"):
                discard(leftover)
        yield
    finally:
        if lock:
            lock.release()
            discard(path)
