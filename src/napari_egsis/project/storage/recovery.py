"""Store unsaved work in a folder of its own, from which it can be recovered after a crash.

A window holds the lock of its folder, and the system frees that however the process ends. Arrays
are written before the index that names them, so the folder is whole at every moment.
"""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, SoftFileLock
from platformdirs import user_data_path

from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import discard, reading, writing
from napari_egsis.io.locks import acquire_lock
from napari_egsis.io.work import INDEX, decode_array, encoded_arrays
from napari_egsis.project.document import Document, Home, Snapshot
from napari_egsis.project.storage.packing import pack
from napari_egsis.project.storage.unpacking import unpack

VARIABLE = "NAPARI_EGSIS_RECOVERY"
_LOCK, _OWNER = "lock", "owner"


def recovery_root() -> Path:
    return Path(os.environ.get(VARIABLE) or user_data_path("napari-egsis", False) / "recovery")


class Recovery:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or recovery_root() / uuid4().hex
        self._lock: BaseFileLock | None = None
        self._writing, self._turns, self._done = threading.Lock(), count(1), 0

    def turn(self) -> int:
        """A number for the next snapshot, so that a late thread cannot write an older one."""
        return next(self._turns)

    def write(self, turn: int, snapshot: Snapshot | None, home: Home | None = None) -> None:
        """Write a snapshot. With None, remove the folder, since nothing is left to recover."""
        with self._writing:
            if turn < self._done:
                return
            self._done = turn
            if snapshot is None:
                self._remove()
            else:
                self._write(snapshot, home)

    def leave(self) -> None:
        """Release the folder, so that any window can offer to recover it."""
        with self._writing:
            self._done = self.turn()
            self._release()

    def claim(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = self._lock or _lock_folder(self.folder)
        except TimeoutError as error:
            raise InputError("That work is open in another window.") from error
        except OSError as error:
            raise InputError(f"{self.folder} cannot be written: {error.strerror}.") from error

    def read(self) -> Document:
        """Read the unsaved project. This window holds the folder until the work is saved."""
        self.claim()
        try:
            with reading(self.folder, "unsaved work"):
                content = documents.decode("work", (self.folder / INDEX).read_bytes())
                snapshot = unpack(
                    content, lambda n: decode_array((self.folder / n).read_bytes()), None
                )
                home = content.get("home")
                project = Document(snapshot, home and Home(Path(home[0]), tuple(home[1])))
        except InputError:
            self.leave()
            raise
        project.touch()
        return project

    def _write(self, snapshot: Snapshot, home: Home | None) -> None:
        self.claim()
        packed = pack(snapshot, None)
        present = {path.name for path in self.folder.iterdir()}
        new = {name: read for name, read in packed.arrays.items() if name not in present}
        for name, encoded in encoded_arrays(new, home.path if home else None):
            with writing(self.folder / name) as file:
                file.write(encoded)
        with writing(self.folder / INDEX) as file:
            place = home and (str(home.path), home.stamp)
            file.write(documents.encode("work", packed.index | {"home": place}))
        for name in present - {INDEX, _LOCK, _OWNER, *packed.arrays}:
            discard(self.folder / name)

    def _remove(self) -> None:
        discard(self.folder / INDEX)
        self._release()
        discard(self.folder)

    def _release(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None


@dataclass(frozen=True)
class Offer:
    """Work that a window left unsaved."""

    folder: Path
    time: datetime
    names: tuple[str, ...]
    file: str
    """The name of the project's file, if it has one."""

    def discard(self) -> None:
        recovery = Recovery(self.folder)
        recovery.claim()
        index = self.folder / INDEX
        if index.exists() and _time(index) != self.time:
            recovery.leave()
            raise InputError("That work has been continued since, so it was not deleted.")
        recovery.write(recovery.turn(), None)


def offers() -> list[Offer]:
    """The work that can be recovered, the newest first. A newer release's work is left out."""
    found = []
    for index in recovery_root().glob(f"*/{INDEX}"):
        with suppress(InputError, OSError, KeyError, TypeError):
            lock = _lock_folder(index.parent)
            try:
                content = documents.decode("work", index.read_bytes())
            finally:
                lock.release()
            names = tuple(image["name"] for image in content["images"])
            file = Path(content["home"][0]).name if content["home"] else ""
            found.append(Offer(index.parent, _time(index), names, file))
    return sorted(found, key=lambda offer: offer.time, reverse=True)


def _lock_folder(folder: Path) -> BaseFileLock:
    """Lock a folder. On a share without locks, a file that names the live process does that."""
    soft = SoftFileLock(folder / _OWNER, blocking=False, thread_local=False)
    return acquire_lock(folder / _LOCK) or soft.acquire().lock


def _time(index: Path) -> datetime:
    return datetime.fromtimestamp(index.stat().st_mtime)
