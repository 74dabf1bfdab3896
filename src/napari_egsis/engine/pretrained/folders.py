"""A folder of weights, as transformers writes it."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

from napari_egsis.engine.pretrained.networks import Network, UnusableError

CONFIG = "config.json"
INDEX = "model.safetensors.index.json"
WEIGHTS = ("model.safetensors", INDEX, "pytorch_model.bin")
"""transformers reads the first of these files that it finds. An index lists a model's shards."""
REMEDY = f"Set '{{setting}}' to a folder that holds the model's {CONFIG} and {WEIGHTS[0]}."


def weight_files(folder: Path) -> list[Path]:
    """The folder's files of weights, or an empty list if any is missing."""
    first = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    if first is None:
        return []
    files = [folder / name for name in shards(first)] if first.name == INDEX else [first]
    return files if all(file.is_file() for file in files) else []


def shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(index.parent, f"{INDEX} lists no files") from error


def check_config(folder: Path, network: Network) -> None:
    if not (folder / CONFIG).is_file():
        raise UnusableError(f"Its folder has no {CONFIG}. {REMEDY}")
    try:
        found = json.loads((folder / CONFIG).read_bytes())["model_type"]
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(folder, f"{CONFIG} states no model_type") from error
    if found not in network.model_types:
        raise UnusableError(
            f"It is a {found} model. Set '{{setting}}' to {network.title} weights, or leave it at "
            "its default."
        )


def damaged(folder: Path, cause: str) -> UnusableError:
    """The error for a damaged folder. In the hub's cache, the whole model must be deleted."""
    remedy = f"Copy its {CONFIG} and its weights again, from one model."
    if folder.parent.name == "snapshots":
        remedy = f"Delete {folder.parent.parent}, and it is downloaded again."
    return UnusableError(f"It is damaged: {cause}. {remedy}")


def checksum(folder: Path) -> str:
    """The checksum of a folder's weights, which is computed again only when a file changes."""
    states = ((file.absolute(), file.stat()) for file in weight_files(folder))
    return _checksum(tuple((file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in states))


@lru_cache(maxsize=16)
def _checksum(states: tuple[tuple[Path, int, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in states:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return f"sha256:{digest.hexdigest()}"
