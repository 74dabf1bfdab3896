"""How to segment each case of a data set."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from napari_egsis.api import Segmenter, segment, segment_box
from napari_egsis.batch.frames import Place, by_frame
from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError
from napari_egsis.io.cases import AS_IN_THE_FILE, Inputs
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    overrides: Overrides = AS_IN_THE_FILE

    def apply(self, inputs: Inputs) -> Array:
        label = partial(self._apply_to_frame, inputs)
        return by_frame(inputs.seeds, inputs.frames, label, boxed=inputs.box is not None)

    def timed(self, inputs: Inputs) -> tuple[Array, float]:
        start = time.perf_counter()
        return self.apply(inputs), time.perf_counter() - start

    def for_new_seeds(self, inputs: Inputs) -> Callable[[Array], Array]:
        """A function from any seeds to labels. A single frame is prepared only once."""
        if inputs.frames:
            return lambda seeds: self.apply(replace(inputs, seeds=seeds, box=None))
        axis, spacing = inputs.channel_axis, inputs.spacing
        return Segmenter(
            inputs.image, settings=self.settings, channel_axis=axis, spacing=spacing
        ).segment

    def _apply_to_frame(self, inputs: Inputs, seeds: Array, place: Place, lender: Place) -> Array:
        axis = inputs.channel_axis
        image = inputs.image[(slice(None),) * (axis == 0) + place]
        options: dict[str, Any] = {
            "settings": self.settings,
            "channel_axis": axis and axis - inputs.frames,
            "spacing": inputs.spacing,
        }
        if inputs.box is None:
            return segment(image, seeds, **options)
        return segment_box(image, inputs.box[lender], seeds=seeds, **options)


@contextmanager
def noting_failure(row: dict[str, object]) -> Iterator[None]:
    """One case's failure, of whatever kind, goes into its row and stops no other case."""
    try:
        yield
    except InputError as error:
        row["problem"] = str(error)
    except Exception as error:
        row["problem"] = f"{type(error).__name__}: {error}"
