"""Whether a layer's ids are classes or objects. Its metadata decides that, never its values."""

from collections.abc import Sequence
from typing import Any, Literal

from napari_egsis.plugin.layers.notes import is_duplicate, notes, role

Kind = Literal["classes", "objects"]


def kind_of(layer: Any) -> Kind | None:
    if role(layer) in ("kept", "objects") or notes(layer).get("objects"):
        return "objects"
    return "classes" if role(layer) in ("result", "seeds", "truth") else None


def shared_kind(result: Any, truth: Any) -> Kind | None:
    """The kind to compare two layers as. Objects can be scored as a class, but not the reverse."""
    kinds = {kind_of(result), kind_of(truth)}
    return "classes" if "classes" in kinds else "objects" if "objects" in kinds else None


def latest(layers: Sequence[Any], part: str, kind: Kind) -> Any:
    """The topmost layer of this kind that can be the `part`, "result" or "truth". Else None."""
    roles = ("truth",) if part == "truth" else ("result", "kept", "objects")
    fitting = (x for x in reversed(layers) if role(x) in roles and kind_of(x) == kind)
    return next((layer for layer in fitting if not is_duplicate(layer)), None)
