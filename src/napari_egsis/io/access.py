"""Read and write files so that a failure names the file and damages no existing one."""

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
"""The error codes with which a network share or a memory stick refuses an operation it lacks."""


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Turn any exception into an `InputError` that names the file. Decoders raise every kind."""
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
    """Open a file for an atomic write: an existing file stays until the new one is complete."""
    with _replacing(path) as (partial, target):
        with partial.open("w+b") as file:
            yield file
            _sync(file)
        _keep_mode(target, partial)
        partial.replace(target)


@contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """Give a temporary folder that replaces `path` on success. No system does that atomically."""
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
    """Turn an `OSError` into an `InputError` that says `path` cannot be written."""
    try:
        yield
    except OSError as error:
        remedy = "Choose a folder that is writable and has room"
        if isinstance(error, PermissionError):  # Windows does not replace a file that is open.
            remedy += ", or close any program that has the file open"
        cause = error.strerror or error
        raise InputError(f"{path} cannot be written: {cause}. {remedy}.") from error


def check_writable(path: PathLike) -> None:
    """Refuse a read-only file. A rename would replace it, and so could the root user."""
    target = Path(path)
    if os.path.exists(target) and not (  # noqa: PTH110 (Path.exists can raise.)
        os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR
    ):
        raise InputError(
            f"{path} cannot be written: it is read-only. Choose another name, or allow writing."
        )


def is_or_holds(outer: Path, path: Path) -> bool:
    """Whether `path` is `outer` or lies in it, also on a file system that ignores case."""
    outer, path = outer.resolve(), path.resolve()
    alike = (one for one in (path, *path.parents) if str(one).casefold() == str(outer).casefold())
    with suppress(OSError):
        return any(one == outer or one.samefile(outer) for one in alike)
    return False


def discard(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _sync(file: BinaryIO) -> None:
    """Flush the file to disk. A network share may report only at this point that it is full."""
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
