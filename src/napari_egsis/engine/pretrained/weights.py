"""The weights that a setting names. Only `Weights.load` imports PyTorch."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_egsis.engine.pretrained import folders, loading
from napari_egsis.engine.pretrained.networks import (
    DINOV2,
    SAM2,
    Network,
    UnusableError,
    extra_is_installed,
)
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

if TYPE_CHECKING:
    from napari_egsis.engine.pretrained.hub import Repository

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weights:
    """A network's weights. Methods fail with an `InputError` that has the cause and the remedy."""

    network: Network
    name: str
    """A folder or a name on Hugging Face, and perhaps "@" and a revision."""

    def download_is_due(self) -> bool:
        """Whether the weights have yet to be downloaded. This is quick, and works offline."""
        with self._explaining():
            return self._folder() is None

    def download_size(self) -> int:
        """The bytes that have yet to be downloaded. This asks the hub if there are any."""
        with self._explaining():
            return 0 if self._folder() else sum(self._repository().sizes().values())

    def download(self, progress: Progress = silent) -> None:
        """Download the weights if needed. `progress` runs in this thread, and may raise."""

        def report(received: int, total: int) -> None:
            stage = f"Downloading {self.network.title} ({megabytes(total)})"
            progress(stage, min(received / max(total, 1), 1))

        if self.download_is_due():
            with self._explaining():
                self._repository().download(self.network, report)

    def revision(self) -> str:
        """The commit on Hugging Face, or a folder's checksum. This downloads if needed."""
        return self._resolve(silent)[1]

    def pinned(self) -> str:
        """The name with its revision, which gives exactly these weights or else an error."""
        return f"{self._parts()[0]}@{self.revision()}"

    def load(self, progress: Progress = silent) -> Any:
        """The network, on the chosen device. All threads share it, and it is read once."""
        folder, revision = self._resolve(progress)
        with self._explaining():
            return loading.load(self.network, folder, revision)

    def _resolve(self, progress: Progress) -> tuple[Path, str]:
        if size := self.download_size():
            _log.warning("Downloading %s (%s) from Hugging Face.", self.name, megabytes(size))
        self.download(progress)
        source, wanted = self._parts()
        with self._explaining():
            if (folder := self._folder()) is None:
                raise UnusableError("It was removed from the cache just now. Try again.")
            if not _existing(source):
                return folder, folder.name
            found = folders.checksum(folder)
            if not found.startswith(wanted):
                raise UnusableError(
                    f"The folder holds other weights now, whose revision is {found}. Put the "
                    "earlier ones back or, to use these, leave out the @ and what follows it, "
                    "and fit any classifier again."
                )
            return folder, found

    def _parts(self) -> tuple[str, str]:
        """Split the name into its source and revision. A folder's own name may contain an @."""
        source, at, revision = self.name.rpartition("@")
        whole = not at or _existing(self.name)
        return (self.name, "") if whole else (source, revision)

    def _folder(self) -> Path | None:
        if not extra_is_installed():
            raise self.network.without_extra()
        path = _existing(self._parts()[0])
        if path and not path.is_dir():
            raise UnusableError(f"It is a file. {folders.REMEDY}")
        folder = path or self._repository().cached()
        if folder:
            folders.check_config(folder, self.network)
            if not folders.weight_files(folder):
                raise UnusableError(f"Its folder lacks the weights. {folders.REMEDY}")
        return folder

    def _repository(self) -> "Repository":
        from napari_egsis.engine.pretrained.hub import Repository

        source, revision = self._parts()
        return Repository(source, revision or "main")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (UnusableError, PermissionError) as error:
            why = str(error).replace("{setting}", self.network.setting)
            raise InputError(
                f"The {self.network.title} model '{self.name}' cannot be used. {why}"
            ) from error


def needed(settings: Settings, *, classifier: bool = False) -> list[Weights]:
    """The weights that these settings use. A classifier never uses SAM."""
    found = [Weights(DINOV2, settings.model)] * (settings.features == "dinov2")
    if settings.prior == "sam2" and settings.method != "thesis" and not classifier:
        found.append(Weights(SAM2, settings.prior_model))
    return found


def megabytes(size: int) -> str:
    return f"{max(size / 1e6, 1):,.0f} MB"


def _existing(name: str) -> Path | None:
    with suppress(OSError, RuntimeError, ValueError):  # The path is too long, or ~user is unknown.
        if name and (path := Path(name).expanduser()).exists():
            return path
    return None
