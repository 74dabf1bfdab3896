"""A model on Hugging Face, and its copy in the cache that other programs use too."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from tqdm import tqdm

from napari_egsis.engine.pretrained import folders
from napari_egsis.engine.pretrained.networks import Network, UnusableError

_CHUNK = 2**18
_REPORT_SECONDS = 0.1
"""Progress is reported at this interval, even while the connection stalls."""
_lock = Lock()


class _SilentBar(tqdm):  # type: ignore[misc]
    def __init__(self, **_: Any) -> None:
        super().__init__(disable=True)


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str

    def cached(self) -> Path | None:
        """The folder of a complete cached copy, named after its commit. This works offline."""
        with self._explaining():
            config = hub.try_to_load_from_cache(self.name, folders.CONFIG, revision=self.revision)
        folder = Path(config).parent if isinstance(config, str) else None
        return folder if folder and folders.weight_files(folder) else None

    def sizes(self) -> dict[str, int]:
        """The bytes of each file of weights, as the hub states them."""
        with self._explaining():
            self._size(folders.CONFIG)
            for name in folders.WEIGHTS:
                try:
                    size = self._size(name)
                except errors.HfHubHTTPError as error:
                    if error.response.status_code != 404:
                        raise
                    continue
                if name != folders.INDEX:
                    return {name: size}
                return {shard: self._size(shard) for shard in folders.shards(self._fetch(name))}
            raise errors.EntryNotFoundError(self.name)

    def download(self, network: Network, report: Callable[[int, int], None]) -> None:
        """Download the model. `report` gets the bytes received and in all, and may raise."""
        sizes, received, stopped = self.sizes(), [0], Event()
        outcome: Future[None] = Future()

        class Counter(_SilentBar):
            def update(self, n: Any = 1) -> None:
                if stopped.is_set():
                    raise CancelledError
                received[0] += n

        def fetch() -> None:
            try:
                with _lock, _in_small_steps(), self._explaining():
                    folder = self._fetch(folders.CONFIG).parent
                    folders.check_config(folder, network)
                    for name in sizes:
                        Repository(self.name, folder.name)._fetch(name, Counter)
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)

        total = sum(sizes.values())
        report(0, total)
        Thread(target=fetch, daemon=True).start()
        try:
            while not wait([outcome], _REPORT_SECONDS).done:
                report(received[0], total)
        finally:
            stopped.set()
            wait([outcome], 10 * _REPORT_SECONDS)  # Let the unfinished file be removed.
        outcome.result()
        report(total, total)

    def _size(self, file: str) -> int:
        found = hub.get_hf_file_metadata(hub.hf_hub_url(self.name, file, revision=self.revision))
        if not found.commit_hash:
            raise ConnectionError("something else answered, such as a login page")
        return found.size or 0

    def _fetch(self, file: str, bar: type[_SilentBar] = _SilentBar) -> Path:
        return Path(hub.hf_hub_download(self.name, file, revision=self.revision, tqdm_class=bar))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn the hub's errors into causes and remedies, and silence its log."""
        log = logging.getLogger("huggingface_hub")
        log.setLevel(max(log.level, logging.ERROR))
        try:
            yield
        except (UnusableError, CancelledError):
            raise
        except errors.HFValidationError as error:
            raise UnusableError(f"There is no such folder. {folders.REMEDY}") from error
        except errors.RevisionNotFoundError as error:
            raise UnusableError(
                f"It has no revision '{self.revision}'. After the @, give a commit, tag or branch "
                "from its page on Hugging Face."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise UnusableError(
                "There is no such folder, and Hugging Face has no open model of that name. Check "
                "the spelling of '{setting}'; for a private model, run: hf auth login"
            ) from error
        except Exception as error:  # The hub, its HTTP client and the file system all raise.
            if isinstance(error, errors.EntryNotFoundError) and not isinstance(
                error, errors.LocalEntryNotFoundError
            ):
                raise UnusableError(
                    f"On Hugging Face it lacks a {folders.CONFIG} or weights for transformers. "
                    "Set '{setting}' to another model, or leave it at its default."
                ) from error
            if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 404:
                raise UnusableError(  # A mirror's 404 need not say which is unknown.
                    f"There is no such folder, and on Hugging Face the name '{self.name}' or the "
                    f"revision '{self.revision}' is unknown. Check the spelling of '{{setting}}'."
                ) from error
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            raise UnusableError(
                f"It is not on this computer yet, and the download from Hugging Face failed "
                f"({cause}). Try again or, if you are offline, set '{{setting}}' to a folder that "
                f"holds its {folders.CONFIG} and {folders.WEIGHTS[0]}."
            ) from error


@contextmanager
def _in_small_steps() -> Iterator[None]:
    """Download in small chunks and without Xet, so that it reports progress and can be stopped."""
    before = constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE
    constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = True, _CHUNK
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = before
