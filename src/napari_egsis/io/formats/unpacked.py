"""Read any part of a file that may be compressed with gzip."""

import gzip
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any


class Unpacked:
    """gzip can only be read from its start, so such a file is unpacked once, when first needed.

    The copy is a temporary file that goes with this object. The file itself is never held open.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.absolute(), threading.Lock()
        self.is_packed = path.name.lower().endswith(".gz")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if self.is_packed:
            with self._lock:
                yield self._copy
        else:
            with self._path.open("rb") as file:
                yield file

    @cached_property
    def _copy(self) -> IO[bytes]:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with gzip.open(self._path) as packed:
            shutil.copyfileobj(packed, copy, 2**20)
        copy.flush()
        return copy
