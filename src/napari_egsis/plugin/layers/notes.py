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


def holds_objects(layer: Layer) -> bool:
    """Whether a layer's notes say that it has an id per object."""
    return role(layer) in ("kept", "objects") or bool(notes(layer).get("objects"))


def source_of(layer: Layer) -> Any:
    """Where napari says that the layer, or the one that it is a copy of, came from."""
    return ((layer.source.parent and layer.source.parent()) or layer).source


def is_duplicate(layer: Layer) -> bool:
    """Whether the user duplicated the layer. A duplicate has our notes, but is not ours."""
    return layer.source.parent is not None
