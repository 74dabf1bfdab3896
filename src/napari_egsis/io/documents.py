"""The JSON documents of this package, each of which states its kind and version."""

import json
from collections.abc import Callable
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io.work_migration import work_as_project

Content = dict[str, Any]
"""A document without its "format" and "version"."""


def _result_with_role(content: Content) -> Content:
    """Add the role "result" to a record with input checksums, which only the command wrote."""
    added = {"role": "result", "axes": None, "series": None, "units": None}
    return content | added if "sha256" in content else content


def _work_with_files_apart(content: Content) -> Content:
    """Keep each file of the folder a separate image, as version 2 did."""
    folder = content.get("folder")
    return (
        content | {"folder": folder | {"pattern": "none"}} if isinstance(folder, dict) else content
    )


def _result_with_more_geometry(content: Content) -> Content:
    """Change nothing: the geometry's new entries, such as the frames' times, are optional."""
    return content


def _ratings_with_checksums(content: Content) -> Content:
    return content | {"choices": [choice | {"sha256": None} for choice in content["choices"]]}


def _classifier_with_channel_stats(content: Content) -> Content:
    """Nest each channel's statistics. Version 1 used all channels and one set of filters."""
    if not isinstance(channels := content.get("channels"), list):
        return content
    nested = [
        {"name": one.get("name"), "stain": {key: one[key] for key in one if key != "name"}}
        for one in channels
        if isinstance(one, dict)
    ]
    return content | {"channels": nested, "class_filters": None}


def _classifier_with_network(content: Content) -> Content:
    """Change nothing: the new entries are optional."""
    return content


MIGRATIONS: dict[str, tuple[Callable[[Content], Content], ...]] = {
    "settings": (),
    "work": (work_as_project, _work_with_files_apart),
    "result": (_result_with_role, _result_with_more_geometry),
    "ratings": (_ratings_with_checksums,),
    "classifier": (_classifier_with_channel_stats, _classifier_with_network),
}
"""Each format's migrations, from version 1 to 2 and so on. Appending one adds a version."""


class FormatError(InputError):
    """The document is whole, but of another kind or of a version that this release cannot read."""


def present_version(kind: str) -> int:
    return len(MIGRATIONS[kind]) + 1


def stamp(kind: str, content: Content) -> dict[str, Any]:
    return {"format": f"napari-egsis {kind}", "version": present_version(kind), **content}


def encode(kind: str, content: Content) -> bytes:
    """Work is not indented: nobody edits it, and indenting a large project takes half a second."""
    indent = None if kind == "work" else 2
    return (json.dumps(stamp(kind, content), indent=indent) + "\n").encode()


def decode(kind: str, data: bytes) -> Content:
    """Parse and migrate a document in any Unicode encoding, with or without a BOM."""
    try:
        document = json.loads(data, object_pairs_hook=_unique)
    except UnicodeDecodeError as error:
        raise InputError("It is not Unicode text. Save it with the encoding UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"It is not valid JSON ({error}). Mend that place.") from error
    return migrate(kind, document)


def migrate(kind: str, document: Any) -> Content:
    """The content of a parsed document of any version so far, in the present version's form."""
    if not isinstance(document, dict) or document.get("format") != f"napari-egsis {kind}":
        raise FormatError(f'It lacks the entry "format": "napari-egsis {kind}".')
    version, present = document.get("version"), present_version(kind)
    if type(version) is not int or version < 1:
        found = f"is {json.dumps(version)}" if "version" in document else "is missing"
        raise FormatError(
            f'Its "version" {found}, and must be a whole number from 1 up, without quotes.'
        )
    if version > present:
        raise FormatError(
            f"Its version is {version}, and this napari-egsis reads up to version {present}. "
            "A newer release wrote it, so update napari-egsis."
        )
    content = {key: value for key, value in document.items() if key not in ("format", "version")}
    for step in MIGRATIONS[kind][version - 1 :]:
        content = step(content)
    return content


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"The entry {key!r} appears twice. Remove one.")
    return dict(pairs)
