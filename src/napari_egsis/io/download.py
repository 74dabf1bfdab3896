"""Download the GrabCut data set (Rother, Kolmogorov and Blake, 2004)."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import pooch

from napari_egsis.errors import InputError

GRABCUT_URL = (
    "https://raw.githubusercontent.com/ryukinix/egsis/"
    "b8017e0ed8dc702b140b164161b86553b640fa4f/datasets/grabcut/"
)


def default_folder() -> Path:
    return Path(pooch.os_cache("napari-egsis")) / "grabcut"


def grabcut_checksums() -> dict[str, str]:
    lines = files(__package__).joinpath("grabcut.sha256").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def download(folder: Path, url: str, checksums: dict[str, str]) -> Iterator[str]:
    """Fetch what is missing or damaged, and yield each file's name when it is in place."""
    pooch.get_logger().setLevel("ERROR")
    source = pooch.create(folder, url, registry=checksums)
    for name in checksums:
        try:
            source.fetch(name)
        except ValueError as error:
            raise InputError(
                f"{name} from {url} does not have the expected checksum, and was discarded. "
                "Check the address, and any proxy or login page in between."
            ) from error
        except OSError as error:
            raise InputError(
                f"{name} could not be fetched from {url} into {folder}: {error}. Check the "
                "connection and the folder, then run this again to continue."
            ) from error
        yield name
