"""File locks, which the operating system releases however the process ends."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock

from napari_egsis.io.access import UNSUPPORTED, discard


def acquire_lock(path: Path) -> BaseFileLock | None:
    """Lock a file, or raise `TimeoutError` if it is locked. None on a share that has no locks."""
    lock = FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOLCK, *UNSUPPORTED):
            raise
        discard(path)
        return None
    return lock
