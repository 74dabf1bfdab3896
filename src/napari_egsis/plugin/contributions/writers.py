"""Save a Labels layer as class ids, as a mask, or as a trimap."""

from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.engine.image.layout import check_size
from napari_egsis.io import documents
from napari_egsis.io.pictures import write_labels
from napari_egsis.io.trimaps import trimap_from_seeds
from napari_egsis.plugin.layers.notes import KEY


def write_ids(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    settings = _notes(meta).get("settings")
    record = settings and documents.stamp("result", {"settings": settings})
    write_labels(path, _finest(data, meta), record)
    return [path]


def write_mask(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """Objects are 255. 1 is background, except among kept objects or in a mask, where 0 is."""
    labels = _finest(data, meta)
    counts_one = _notes(meta).get("role") not in ("result", "seeds") and not labels.all()
    write_labels(path, (labels > (0 if counts_one else BACKGROUND)) * np.uint8(255))
    return [path]


def write_trimap(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    write_labels(path, trimap_from_seeds(_finest(data, meta)))
    return [path]


def _notes(meta: dict[str, Any]) -> dict[str, Any]:
    return meta.get("metadata", {}).get(KEY, {})


def _finest(data: Any, meta: dict[str, Any]) -> Array:
    finest = data[0] if meta.get("multiscale") else data
    check_size("The layer", int(np.prod(finest.shape)))
    return np.asarray(finest)
