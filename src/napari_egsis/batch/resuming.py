"""Skip the results that are up to date, and spare those that the user has corrected."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import check_writable
from napari_egsis.io.checksums import is_untouched
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.formats.zarr_files import added_file, discard_result, unique_name_beside
from napari_egsis.io.source.image import SeveralSeriesError
from napari_egsis.settings import Settings

Format = Literal["tif", "ome.tif", "ome.zarr", "nii", "nii.gz"]
OUTDATED = ".outdated"
_HEAD_BYTES = 2**14
"""The record of a plain TIFF lies within this many bytes of the file's start."""


@dataclass(frozen=True)
class Room:
    outcome: str
    """The outcome is "kept" or "up to date" if the earlier result stays, and otherwise empty."""
    record: dict[str, Any] = field(default_factory=dict)
    """The record of the new result, or of the earlier one if that stays."""
    said: tuple[str, ...] = ()


def make_room(
    path: Path,
    new_record: Callable[[], dict[str, Any]],
    is_other: Callable[[dict[str, Any]], bool],
) -> Room:
    """Set an outdated result aside, so that it does not look current if the new one fails.

    `is_other` says from a record that its result came from other inputs, and must be preserved.
    """
    aside, said = path.with_name(path.name + OUTDATED), []
    try:
        earlier, untouched = _earlier(path)
    except _UnreadableError:
        earlier, spared = None, unique_name_beside(path, "unreadable")
        _set_aside(path, spared)
        said.append(f"The earlier {path.name} could not be read, and is now {spared.name}.")
    if earlier and not untouched:
        return Room("kept", earlier)
    if earlier and (why := _why_spared(path, earlier, is_other)):
        aside = unique_name_beside(path)
        said.append(f"The earlier {path.name} {why}, and is now {aside.name}.")
    try:
        record = new_record()
    except InputError:
        _set_aside(path, aside)
        raise
    if earlier and record.items() <= _with_every_setting(earlier).items():
        return Room("up to date", earlier)
    _set_aside(path, aside)
    return Room("", record, tuple(said))


def _why_spared(
    path: Path, record: dict[str, Any], is_other: Callable[[dict[str, Any]], bool]
) -> str:
    """Why the earlier result must be preserved. Empty if the new one may replace it."""
    if "pixels" not in record:
        return "is too old to show whether it was corrected"
    if is_other(record):
        return "came from other inputs"
    return f"holds {added}" if (added := added_file(path)) else ""


def _with_every_setting(record: dict[str, Any]) -> dict[str, Any]:
    """Fill in the defaults of settings that are newer than the record, so that it stays current."""
    stored = record.get("settings")
    return (
        record | {"settings": asdict(Settings()) | stored} if isinstance(stored, dict) else record
    )


class _UnreadableError(Exception):
    """An existing file cannot be read, so it may not be a result at all."""


def _earlier(path: Path) -> tuple[dict[str, Any] | None, bool]:
    """An existing result's record and whether it is unedited. None if it is absent or cut short."""
    if not path.exists():
        return None, False
    ours = False
    try:
        source = open_source(path, None, "a result")
        if ours := bool(source.record):
            return source.record, is_untouched(source)
    except documents.FormatError:
        raise
    except SeveralSeriesError:
        pass
    except InputError as error:
        if ours and path.is_dir():
            raise _UnreadableError from error
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if head and b'"sha256": ["' not in head:
                raise _UnreadableError from error
            return None, False
    raise InputError(f"{path} exists, and is not a result of this command. Move it away.")


def _set_aside(path: Path, aside: Path) -> None:
    if path.exists():
        check_writable(path)
        discard_result(aside)
        path.rename(aside)


def is_other_kind(record: dict[str, Any], *, objects: bool) -> bool:
    """Whether a result holds classes where objects are asked for, or the reverse."""
    return record.get("role") in (("result", "seeds") if objects else ("objects", "kept"))


def check_kind(path: Path, record: dict[str, Any], *, objects: bool) -> None:
    """Refuse to go on where a corrected result of the other kind has to stay."""
    if is_other_kind(record, objects=objects):
        held, wanted = ("classes", "objects") if objects else ("objects", "classes")
        raise InputError(
            f"{path} holds corrected {held}, and stays. Move it away, or choose another place for "
            f"the {wanted}."
        )
