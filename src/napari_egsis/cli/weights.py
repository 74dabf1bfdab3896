"""Download a network's missing weights once, before any worker starts."""

import sys
from collections.abc import Iterable

import typer
from rich.progress import Progress

from napari_egsis.cli.printing import err
from napari_egsis.engine.pretrained.weights import Weights, megabytes
from napari_egsis.errors import InputError


def download_first(needed: Iterable[Weights], scheduler: str | None = None) -> None:
    """Download missing weights, asking first at a terminal. A cluster fetches its own."""
    for weights in () if scheduler else dict.fromkeys(needed):
        if weights.download_is_due():
            _announce(weights)
            _download(weights)
        weights.revision()  # A folder with other weights than the pinned ones fails here.


def _announce(weights: Weights) -> None:
    err.print(
        f"{weights.network.title} needs the weights {weights.name}, a download of "
        f"{megabytes(weights.download_size())} from Hugging Face. They are kept for the next time."
    )
    attended = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    if attended and not typer.confirm("Download them?", default=True, err=True):
        flag = weights.network.setting.replace("_", "-")
        raise InputError(f"Nothing was downloaded. To use weights in a folder, give --{flag}.")


def _download(weights: Weights) -> None:
    with Progress(console=err) as bars:
        task = bars.add_task("Downloading", total=1)
        weights.download(lambda _, share: bars.update(task, completed=share))
