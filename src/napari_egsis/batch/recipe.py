"""How to segment each case of a data set."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from napari_egsis.api import Segmenter, segment, segment_box
from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Inputs
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    spacing: tuple[float, ...] | None = None
    channel_axis: int | None = None

    def apply(self, inputs: Inputs) -> Array:
        settings, axis, spacing = self.settings, inputs.channel_axis, self.spacing_of(inputs)
        if inputs.box is None:
            return segment(
                inputs.image, inputs.seeds, settings=settings, channel_axis=axis, spacing=spacing
            )
        return segment_box(
            inputs.image,
            inputs.box,
            seeds=inputs.seeds,
            settings=settings,
            channel_axis=axis,
            spacing=spacing,
        )

    def timed(self, inputs: Inputs) -> tuple[Array, float]:
        start = time.perf_counter()
        return self.apply(inputs), time.perf_counter() - start

    def segmenter(self, inputs: Inputs) -> Segmenter:
        axis, spacing = inputs.channel_axis, self.spacing_of(inputs)
        return Segmenter(inputs.image, settings=self.settings, channel_axis=axis, spacing=spacing)

    def spacing_of(self, inputs: Inputs) -> tuple[float, ...]:
        return self.spacing or (1.0,) * inputs.seeds.ndim


def parse_spacing(text: str) -> tuple[float, ...] | None:
    try:
        return tuple(float(step) for step in text.split(",")) if text.strip() else None
    except ValueError:
        raise InputError(
            f"The spacing must be numbers with commas between, such as 6,1,1, not {text!r}."
        ) from None


@contextmanager
def noting_failure(row: dict[str, object]) -> Iterator[None]:
    """One case's failure, of whatever kind, goes into its row and stops no other case."""
    try:
        yield
    except InputError as error:
        row["problem"] = str(error)
    except Exception as error:
        row["problem"] = f"{type(error).__name__}: {error}"
