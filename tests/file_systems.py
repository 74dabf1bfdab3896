"""The rules of Windows and of network shares, applied to the tests' own folders.

Open files are seen only on Linux, whose /proc also lists the file behind each memory map.
"""

import errno
import os
import re
import shutil
import sys
import traceback
from contextlib import suppress
from functools import wraps
from pathlib import Path

_DESCRIPTORS = Path("/proc/self/fd")
_RESERVED = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(CON|PRN|AUX|NUL|COM\d|LPT\d)(\.|$)', re.I)


class StrictFileSystem:
    """What Windows would refuse is refused and also noted, since the caller may hide the error."""

    def __init__(self, root, monkeypatch):
        self.is_share = self.checks_names = True
        self._root, self._refused = os.path.realpath(root) + os.sep, []

        def guard(module, name, check, applies=_outside_filelock):
            original = getattr(module, name)

            @wraps(original)
            def guarded(*arguments, **options):
                if options.get("dir_fd") is None and applies():
                    check(*arguments, *options.values())
                return original(*arguments, **options)

            monkeypatch.setattr(module, name, guarded)

        for module, name in ((os, "remove"), (os, "unlink"), (shutil, "rmtree")):
            guard(module, name, self._delete)
        for name in ("rename", "replace"):
            guard(os, name, self._rename)
        guard(os, "mkdir", self._create)
        guard(os, "chmod", self._lacking(errno.EPERM), _inside_package)
        guard(os, "fsync", self._lacking(errno.EINVAL), _inside_package)
        with suppress(ImportError):
            import fcntl

            guard(fcntl, "flock", self._lacking(errno.ENOLCK), _inside_package)

    def check(self):
        refused, self._refused = self._refused, []
        assert not refused, f"Windows would refuse this: {'; '.join(refused)}"

    def _delete(self, path, *_):
        if place := self._within(path):
            held = (_path_of(descriptor.name) for descriptor in _DESCRIPTORS.glob("*"))
            if any(f"{one}/".startswith(f"{place}/") for one in held):
                self._refuse(errno.EACCES, "It is open", place)

    def _create(self, path, *_):
        place = self._within(path)
        if place and self.checks_names and _RESERVED.search(Path(place).name):
            self._refuse(errno.EINVAL, "Its name is not allowed", place)

    def _rename(self, source, target, *_):
        self._delete(source)
        self._delete(target)
        self._create(target)

    def _lacking(self, code):
        def check(file, *_):
            file = file.fileno() if hasattr(file, "fileno") else file
            if self.is_share and self._within(_path_of(file) if isinstance(file, int) else file):
                raise OSError(code, os.strerror(code))

        return check

    def _within(self, path):
        place = path and os.path.abspath(os.fsdecode(path))  # noqa: PTH100 (Links stay links.)
        return place if place.startswith(self._root) else None

    def _refuse(self, code, cause, place):
        self._refused.append(f"{place}: {cause}")
        raise OSError(code, cause, place)


def _callers():
    frames = traceback.walk_stack(sys._getframe())
    return {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}


def _outside_filelock():
    """On Windows, that library runs other code than here."""
    return "filelock" not in _callers()


def _inside_package():
    """The tests themselves may copy files with their modes."""
    return "napari_egsis" in _callers()


def _path_of(descriptor):
    with suppress(OSError):  # It has been closed meanwhile, or this is not Linux.
        return str((_DESCRIPTORS / str(descriptor)).readlink())
    return ""
