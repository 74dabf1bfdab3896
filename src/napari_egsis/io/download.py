"""Download the GrabCut data set (Rother, Kolmogorov and Blake, 2004)."""

import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import pooch

from napari_egsis.errors import InputError

GRABCUT_URL = (
    "https://raw.githubusercontent.com/ryukinix/egsis/"
    "b8017e0ed8dc702b140b164161b86553b640fa4f/datasets/grabcut/"
)
_RETRIES = 3
"""pooch waits 1, 2 and 3 seconds before the retries."""


def default_folder() -> Path:
    return Path(pooch.os_cache("napari-egsis")) / "grabcut"


def grabcut_checksums() -> dict[str, str]:
    lines = files(__package__).joinpath("grabcut.sha256").read_text("ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def download(folder: Path, url: str, checksums: dict[str, str]) -> Iterator[str]:
    """Fetch what is missing or damaged, and yield each file's name when it is in place."""
    if not re.match("(https?|s?ftp)://[^/]|doi:", url, re.IGNORECASE):
        raise InputError(f"The address '{url}' needs http:// or https://, and then a host.")
    pooch.get_logger().setLevel("ERROR")
    source = pooch.create(folder, url, registry=checksums, retry_if_failed=_RETRIES)
    for name in checksums:
        try:
            source.fetch(name, downloader=_get if url.lower().startswith("http") else None)
        except ValueError as error:
            raise InputError(
                f"{name} from {url} does not have the expected checksum, and was discarded. "
                "Check the address, and any proxy or login page in between."
            ) from error
        except OSError as error:
            raise InputError(
                f"{name} could not be fetched from {url} into {folder}: {error}. Check the "
                "address, the connection and the folder, then run this again to continue."
            ) from error
        yield name


def _get(url: str, path: Any, source: Any, *, check_only: bool | None = None) -> None:
    """Download one file. Raising a plain `OSError` stops pooch, which retries other errors."""
    try:
        pooch.HTTPDownloader(hooks={"response": _stop_if_refused})(url, path, source)
    except ValueError as error:  # A malformed address must not look like a wrong checksum.
        raise OSError(str(error)) from error


def _stop_if_refused(response: Any, **_: Any) -> None:
    """Stop at a 4xx status. Only a timeout and 'too many requests' are worth a retry."""
    if 400 <= response.status_code < 500 and response.status_code not in (408, 429):
        raise OSError(f"the server answered {response.status_code} {response.reason}")
