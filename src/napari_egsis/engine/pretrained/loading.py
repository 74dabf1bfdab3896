"""Load a network from a folder, and check that every weight came from the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from napari_egsis.engine.pretrained import folders
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK, chosen_device, find_device
from napari_egsis.engine.pretrained.networks import Network

_loaded: dict[Network, tuple[tuple[Path, str, str], Any]] = {}
"""The last loaded model of each network, with its folder, revision and device."""
_lock = Lock()


def load(network: Network, folder: Path, revision: str) -> Any:
    choice = chosen_device()
    key = (folder.absolute(), revision, choice)
    if (last := _loaded.get(network)) and last[0] == key:
        return last[1]
    with _lock:  # transformers changes global state while it imports and loads.
        if network not in _loaded or _loaded[network][0] != key:
            _loaded[network] = key, _read(network, folder, choice)
        return _loaded[network][1]


def _read(network: Network, folder: Path, choice: str) -> Any:
    try:
        import torch
        import transformers

        architecture = getattr(transformers, network.architecture)
    except (ImportError, AttributeError, OSError) as error:  # The extra is too old or broken.
        raise network.without_extra() from error
    device = find_device(choice)
    try:
        with _quiet(transformers.logging):
            model, report = architecture.from_pretrained(
                folder,
                dtype=torch.float32,
                local_files_only=True,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
    except MemoryError:
        raise
    except Exception as error:  # The file system and each reader of weights have their own errors.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise folders.damaged(folder, f"it cannot be read ({cause})") from error
    parts = {name for name, _ in model.named_children()}
    # Weights of other parts are allowed, such as a classifier's head or SAM's video memory.
    surplus = [key for key in report["unexpected_keys"] if key.split(".")[0] in parts]
    if missing := set(report["missing_keys"]) - set(network.unused):
        raise folders.damaged(folder, f"its file lacks {len(missing)} of the network's weights")
    if unfit := len(report["mismatched_keys"]) + len(surplus):
        raise folders.damaged(folder, f"{unfit} of its weights do not fit its {folders.CONFIG}")
    with DEVICE_LOCK:
        return model.to(device).eval().requires_grad_(False)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
