"""Show the next image in the layers of the last one.

napari takes about half a second to remove a layer and add another, and an image has up to six.
"""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_egsis.plugin.layers.transforms import TRANSFORM, place, transform_of

_IMAGE_LOOK = ("contrast_limits_range", "contrast_limits", "gamma", "blending", "opacity")


def is_plain(layer: Any) -> bool:
    """Whether a layer holds one plane in memory, and napari ties it to no file or sample."""
    source = layer.source
    in_memory = isinstance(layer.data, np.ndarray) and layer.ndim == 2
    return in_memory and not (source.path or source.sample or source.parent)


def can_show(layer: Any, new: Any) -> bool:
    """Whether an image layer can take the place of `new`."""
    alike = all(getattr(layer, name) == getattr(new, name) for name in ("rgb", "dtype", "units"))
    return alike and is_plain(layer) and is_plain(new)


def show_in(layer: Layer, new: Any) -> None:
    """Give a layer in the viewer the name, notes and place of `new`, and move any pixels over."""
    names = ["name", "metadata", "visible"]
    if isinstance(new, Image):
        names += ["data", "axis_labels", *_IMAGE_LOOK, *["colormap"] * (not new.rgb)]
    elif isinstance(new, Labels):
        names += ["data"]
    for name in names:
        if name in ("data", "metadata") or getattr(layer, name) != getattr(new, name):
            setattr(layer, name, getattr(new, name))
    place(layer, {name: value for name, value in transform_of(new).items() if name in TRANSFORM})
    if isinstance(new, Image | Labels):
        # A layer refers to itself, so only a rare full collection would free its pixels.
        new.data = new.data[:1, :1].copy()
