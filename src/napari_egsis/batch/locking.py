"""Let one run at a time write to a folder of results."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from napari_egsis.errors import InputError
from napari_egsis.io.access import PARTIAL, discard, writing_into

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def locked(results: Sequence[Path]) -> Iterator[None]:
    """Refuse to start while another run writes these results, which all lie in one folder.

    Two runs would delete each other's unfinished files. A run with a single result locks only
    that one. The system frees the lock of a run that is killed.
    """
    folder = results[0].parent
    name = f".{results[0].name}.lock" if len(results) == 1 else ".predict.lock"
    lock = FileLock(folder / name, blocking=False)
    try:
        with writing_into(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _acquire(lock, folder)
        if lock.is_locked and len(list(folder.glob(".*.lock"))) == 1:
            for leftover in folder.glob(f".*{PARTIAL}"):
                discard(leftover)
        yield
    finally:
        if lock.is_locked:
            discard(folder / name)
            lock.release()


def _acquire(lock: BaseFileLock, folder: Path) -> None:
    """Some network shares have no locks. A run on one goes ahead without."""
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it.") from None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        discard(Path(lock.lock_file))
