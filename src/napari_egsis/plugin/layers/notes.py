"""What the plugin notes in a layer's metadata: its role, the work it belongs to, and more."""

from typing import Any

from napari.layers import Layer

KEY = "egsis"
LayerData = tuple[Any, dict[str, Any], str]


def notes(layer: Layer | None) -> dict[str, Any]:
    return {} if layer is None else layer.metadata.get(KEY, {})


def note(layer: Layer, **entries: Any) -> None:
    layer.metadata[KEY] = notes(layer) | entries


def noted(role: str, **entries: Any) -> dict[str, Any]:
    """The metadata of a new layer."""
    return {KEY: {"role": role, **entries}}


def role(layer: Layer) -> str | None:
    return notes(layer).get("role")


def is_duplicate(layer: Layer) -> bool:
    """A copy, or a part that was split off, has the notes too, but is the user's own."""
    return layer.source.parent is not None
