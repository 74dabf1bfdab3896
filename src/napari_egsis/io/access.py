"""Read and write files so that a failure names the file and spoils nothing."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from napari_egsis.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".egsis-part"
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
"""How a network share or a memory stick refuses an operation that it does not have."""


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Decoders raise every kind of exception on a damaged file; each becomes one message."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    except OSError as error:
        guess = f"{str(error).rstrip('.')}. It may be truncated, empty or of another kind"
        raise InputError(f"{path} cannot be read as {what}: {error.strerror or guess}.") from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {what}: {str(error).rstrip('.')}. "
            "It may be damaged or of another kind; save or copy it again."
        ) from error


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and an earlier one stays until then."""
    with _replacing(path) as (partial, target):
        with partial.open("w+b") as file:
            yield file
            _sync(file)
        _keep_mode(target, partial)
        partial.replace(target)


@contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """The same for a folder, which no system replaces in one step."""
    with _replacing(path) as (partial, target):
        yield partial
        earlier = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.replaced")
        _keep_mode(target, partial)
        if target.exists():
            target.rename(earlier)
        try:
            partial.rename(target)
        except OSError:
            if earlier.exists():
                earlier.rename(target)
            raise
        discard(earlier)


@contextmanager
def writing_into(path: PathLike) -> Iterator[None]:
    """The system's refusal becomes a message."""
    try:
        yield
    except OSError as error:
        remedy = "Choose a folder that is writable and has room"
        if isinstance(error, PermissionError):  # Windows does not replace a file that is open.
            remedy += ", or close any program that has the file open"
        cause = error.strerror or error
        raise InputError(f"{path} cannot be written: {cause}. {remedy}.") from error


def check_writable(path: PathLike) -> None:
    """Renaming would replace a read-only file, and root may write any."""
    target = Path(path)
    if os.path.exists(target) and not (  # noqa: PTH110 (It is false where Path's would raise.)
        os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR
    ):
        raise InputError(
            f"{path} cannot be written: it is read-only. Choose another name, or allow writing."
        )


def is_or_holds(outer: Path, path: Path) -> bool:
    """Also if the two differ in case where that is ignored, which `resolve` misses on a Mac."""
    outer, path = outer.resolve(), path.resolve()
    alike = (one for one in (path, *path.parents) if str(one).casefold() == str(outer).casefold())
    with suppress(OSError):
        return any(one == outer or one.samefile(outer) for one in alike)
    return False


def discard(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _sync(file: BinaryIO) -> None:
    """A share may report only now that it is full."""
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise


def _keep_mode(earlier: Path, new: Path) -> None:
    with suppress(OSError):  # There may be no earlier file, and some shares refuse chmod.
        shutil.copymode(earlier, new)


@contextmanager
def _replacing(path: PathLike) -> Iterator[tuple[Path, Path]]:
    check_writable(path)
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with writing_into(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield partial, target
    finally:
        discard(partial)
