"""Settings as a small text file."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading, writing
from napari_egsis.settings import PRESETS, Settings


def read_settings(path: PathLike) -> Settings:
    """Load a settings file. A setting that it omits has its method's default.

    Parameters
    ----------
    path : str or path-like
        A JSON file, as `write_settings` or the Segment dock writes it.

    Returns
    -------
    settings : Settings

    Raises
    ------
    InputError
        If the file cannot be read, is of a newer version, or has an unknown or invalid setting.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import napari_egsis as egsis
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "settings.json")
    ...     _ = path.write_text('{"format": "napari-egsis settings", "version": 1, "sigma": 2}')
    ...     settings = egsis.read_settings(path)
    >>> settings == egsis.Settings(sigma=2)
    True
    """
    with reading(path, "settings"):
        return settings_from(documents.decode("settings", Path(path).read_bytes()))


def write_settings(path: PathLike, settings: Settings) -> None:
    """Save settings for the dock, the command line or `read_settings`.

    Parameters
    ----------
    path : str or path-like
        The JSON file, which is written whole or not at all.
    settings : Settings
        Each is written, also those at their defaults.

    Raises
    ------
    InputError
        If the file cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import napari_egsis as egsis
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "settings.json")
    ...     egsis.write_settings(path, egsis.Settings(reach="image"))
    ...     egsis.read_settings(path).reach
    'image'
    """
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
