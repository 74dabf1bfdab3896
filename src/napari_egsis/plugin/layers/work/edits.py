"""Write into a result layer without overwriting what the user has edited by hand."""

from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array

_KEY = "egsis ledger"


class EditTracker:
    """It lives in the layer's metadata, so that it outlasts the dock."""

    def __init__(self, data: Array, edited: Array | None = None) -> None:
        self._computed, self._shown = data.copy(), data.copy()
        self._edited = np.zeros(data.shape, bool) if edited is None else edited

    def as_metadata(self) -> dict[str, Any]:
        return {_KEY: self}

    @property
    def computed(self) -> Array:
        """The result as it was last written or opened, without later edits."""
        return self._computed

    def fits(self, data: Any) -> bool:
        return (
            isinstance(data, np.ndarray)
            and data.shape == self._shown.shape
            and data.flags.writeable
        )

    def edited(self, data: Array, index: Any = ...) -> Array:
        """The pixels with the user's values. One set back to the computed value is free again."""
        touched = data[index] != self._shown[index]
        if touched.any():
            self._widen(data.dtype)
            self._edited[index][touched] = (data[index] != self._computed[index])[touched]
            self._shown[index] = data[index]
        return self._edited[index]

    def write(self, data: Array, index: Any, labels: Array | int) -> None:
        edited = self.edited(data, index)
        self._widen(data.dtype)
        self._computed[index] = labels
        np.copyto(data[index], self._computed[index], casting="unsafe", where=~edited)
        self._shown[index] = data[index]

    def clear(self, data: Array) -> None:
        for array in (data, self._computed, self._shown, self._edited):
            array.fill(0)

    def _widen(self, dtype: np.dtype[Any]) -> None:
        self._computed, self._shown = (
            a.astype(dtype, copy=False) for a in (self._computed, self._shown)
        )


def edit_tracker_of(layer: Any) -> EditTracker | None:
    """None unless the layer is a result that can still be written."""
    tracker = layer and layer.metadata.get(_KEY)
    return tracker if isinstance(tracker, EditTracker) and tracker.fits(layer.data) else None
