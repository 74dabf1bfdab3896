"""All that relies on napari's internals, each where napari has no public event for the need.

`tests/plugin/layers/test_internals.py` checks every assumption that is made here.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Painted = tuple[Any, Any, Any]
"""An index into a layer's data, a mask within that or an ellipsis, and the labels."""
PAINTING = {"paint": "new_label", "paint_polygon": "new_label", "data_setitem": "value"}
"""The methods that paint whatever is under them, each with its parameter for the label."""


def without_proxy(viewer: T) -> T:
    """Unwrap the proxy that napari gives a dock, whose layers cannot be compared with `is`."""
    return getattr(viewer, "__wrapped__", viewer)


def redirect_history(layer: Any, undo: Callable[[], None], redo: Callable[[], None]) -> None:
    """Replace a Labels layer's undo and redo, which have no event that could stop them.

    The layer's own history knows nothing of what a project writes into it, and would corrupt that.
    """
    layer.undo, layer.redo = undo, redo


def report_all_painting(layer: Any) -> None:
    """Make a Labels layer's `paint` event cover pixels that already had the painted label.

    napari reports only pixels that change, so each method first paints with another label.
    """

    def twice(paint: Any, parameter: str) -> Any:
        signature = inspect.signature(paint)

        def wrapper(*arguments: Any, **options: Any) -> None:
            if not layer.preserve_labels:
                given = signature.bind(*arguments, **options).arguments
                paint(**given | {parameter: (np.asarray(given[parameter]) ^ 1).tolist()})
            paint(*arguments, **options)

        return wrapper

    for name, parameter in PAINTING.items():
        setattr(layer, name, twice(getattr(layer, name), parameter))


def restore_methods(layer: Any) -> None:
    """Give a layer napari's own methods again."""
    for name in ("undo", "redo", *PAINTING):
        vars(layer).pop(name, None)


def take_tracks(layer: Any, new: Any, colors: Any) -> None:
    """Give a Tracks layer the points and the graph of a `new` one, with a color for each point.

    Setting `data` and `graph` would index them again, which stalls the window if they are many.
    """
    layer._manager = new._manager
    layer.track_colors = colors
    layer.events.rebuild_tracks()
    layer.events.rebuild_graph()
    layer.events.properties()
    layer.refresh()


def painted_in(event: Any) -> Iterator[Painted]:
    """Yield what a `paint` event painted. napari's two forms of history entry are not public."""
    for entry in event.value:
        if hasattr(entry, "slice_key"):
            yield entry.slice_key, ... if entry.mask is None else entry.mask, entry.new_value
        else:
            indices, _, labels = entry
            yield indices, ..., labels
