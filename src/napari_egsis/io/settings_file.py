"""Settings as a small text file."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading, writing
from napari_egsis.settings import PRESETS, Settings


def read_settings(path: PathLike) -> Settings:
    """Load a settings file. A setting that it omits has its method's default."""
    with reading(path, "settings"):
        return settings_from(documents.decode("settings", Path(path).read_bytes()))


def write_settings(path: PathLike, settings: Settings) -> None:
    """Save settings for the dock, the command line or `read_settings`."""
    with writing(path) as file:
        file.write(documents.encode("settings", asdict(settings)))


def settings_from(values: dict[str, Any]) -> Settings:
    check_names(values)
    return replace(PRESETS["thesis" if values.get("method") == "thesis" else "default"], **values)


def check_names(values: dict[str, Any]) -> None:
    known = [item.name for item in fields(Settings)]
    for name in values:
        if name not in known:
            raise InputError(f"There is no setting {name!r}. The settings are {', '.join(known)}.")
