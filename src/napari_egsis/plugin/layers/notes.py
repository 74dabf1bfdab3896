"""What the plugin notes in a layer's metadata: its role, the work it belongs to, and more."""

from collections.abc import Iterable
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


def companions(
    layers: Iterable[Layer], seeds: Layer | None, wanted: str | None = None
) -> list[Layer]:
    """The layers of the seeds' work, with the `wanted` role. A duplicate is the user's own."""
    work = notes(seeds).get("work")
    return [
        layer
        for layer in layers
        if work
        and notes(layer).get("work") == work
        and wanted in (None, role(layer))
        and not layer.source.parent
    ]


def companion(layers: Iterable[Layer], seeds: Layer | None, wanted: str) -> Any:
    return next(iter(companions(layers, seeds, wanted)), None)
