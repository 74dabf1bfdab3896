"""Read and write files so that a failure names the file and spoils nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from napari_egsis.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".egsis-part"


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Decoders raise every kind of exception on a damaged file; each becomes one message."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        cause = (
            error.strerror
            or f"{str(error).rstrip('.')}. It may be truncated, empty or of another kind"
        )
        raise InputError(f"{path} cannot be read as {what}: {cause}.") from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {what}: {str(error).rstrip('.')}. "
            "It may be damaged or of another kind; save or copy it again."
        ) from error


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and an earlier one stays until then."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Choose a folder that is "
            "writable and has room."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
