"""File locks, which the system frees however the process ends."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock

from napari_egsis.io.access import UNSUPPORTED, discard


def acquire_lock(path: Path) -> BaseFileLock | None:
    """Raise `TimeoutError` if the lock is taken. Return None on a share that has no locks."""
    lock = FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOLCK, *UNSUPPORTED):
            raise
        discard(path)
        return None
    return lock
