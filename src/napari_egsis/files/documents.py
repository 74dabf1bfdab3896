"""The JSON documents of this package, each of which states its kind and version."""

import json
from typing import Any

from napari_egsis.engine.errors import InputError

_VERSIONS = {"settings": 1, "work": 1, "result": 1, "ratings": 1}


def stamp(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": f"napari-egsis {kind}", "version": _VERSIONS[kind], **content}


def encode(kind: str, content: dict[str, Any]) -> bytes:
    return (json.dumps(stamp(kind, content), indent=2) + "\n").encode()


def decode(kind: str, data: bytes) -> dict[str, Any]:
    """The content. `json.loads` takes bytes in any Unicode encoding, with or without a BOM."""
    try:
        document = json.loads(data, object_pairs_hook=_unique)
    except UnicodeDecodeError as error:
        raise InputError("It is not Unicode text. Save it with the encoding UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"It is not valid JSON ({error}). Mend that place.") from error
    if not isinstance(document, dict) or document.pop("format", None) != f"napari-egsis {kind}":
        raise InputError(f'It lacks the entry "format": "napari-egsis {kind}".')
    version = document.pop("version", None)
    if version != _VERSIONS[kind]:
        raise InputError(
            f"Its version is {version!r}, and this napari-egsis reads version {_VERSIONS[kind]}. "
            "If a newer release wrote it, update napari-egsis."
        )
    return document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"The entry {key!r} appears twice. Remove one.")
    return dict(pairs)
