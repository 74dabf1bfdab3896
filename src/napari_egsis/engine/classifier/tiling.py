"""Apply a classifier to a whole array, which may be lazy and of any size."""

import math
import uuid
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from napari_egsis.core.arrays import Array
from napari_egsis.core.chunks import ChunkCache
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.statistics import ImageStatistics
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.image.layout import MAX_PIXELS
from napari_egsis.engine.instances.finding import min_pixels, segment_tile
from napari_egsis.engine.instances.inputs import surroundings
from napari_egsis.engine.instances.stitching import stitch
from napari_egsis.engine.seeds import whole_numbers

SEEDS_REMEDY = "Paint 1 on the background, 2 on the objects, and leave the rest 0."


@dataclass(frozen=True, eq=False)
class TiledImage:
    """An image, read by frame and tile. A frame is a plane or the volume, and starts at a `z`."""

    model: Model
    pixels: Any
    """The (channel, z, y, x) image, in numpy or dask."""
    seeds: Any
    """The (z, y, x) seeds in numpy or dask, or None."""
    spacing: tuple[float, ...] | None
    shape: tuple[int, ...]
    """The shape of the labels, which lacks z for a plane."""
    _statistics: dict[int, tuple[ImageStatistics, ...]] = field(default_factory=dict)

    def classes(self) -> Any:
        """The class ids, as a dask array if they are past the size limit."""

        def classify(z: int, prediction: Prediction, window: Window) -> Array:
            painted = self._painted(z, prediction.surroundings(window, corrected=True))
            return self.model.id_array.take(prediction.tile(window, painted).classes)

        return self._assembled(classify, self.model.dtype)

    def objects(self) -> Any:
        """The object ids, as a dask array if they are past the size limit."""
        packed, lookups, count = {}, {}, 0
        for z, prediction, windows in self._frames():
            pieces = {}
            for window in windows:
                painted = self._painted(z, surroundings(prediction, window))
                labels, pieces[window] = segment_tile(prediction, window, painted)
                packed[z, window] = zstd_encode(labels.tobytes())
            numbering = stitch(pieces, min_pixels(prediction))
            for window, ids in numbering.lookups.items():
                lookups[z, window] = np.where(ids, ids + count, 0)
            count += len(numbering.classes) - 1

        def unpack(z: int, _: Prediction, window: Window) -> Array:
            labels = np.frombuffer(zstd_decode(packed[z, window]), np.uint32)
            return lookups[z, window].take(labels).reshape(window.shape)

        return self._assembled(unpack, np.dtype(np.uint32))

    def probabilities(self) -> Array:
        found = np.empty((len(self.model.ids), *self.pixels.shape[1:]), np.float32)
        for z, prediction, windows in self._frames():
            for window in windows:
                found[:, *window.moved((z, 0, 0)).slices] = prediction.tile(window).probabilities()
        return found.reshape(-1, *self.shape)

    def _assembled(self, label: Callable[[int, Prediction, Window], Array], dtype: Any) -> Any:
        """Join the labels of all tiles: now, or on demand if they are past the size limit."""
        shape = self.pixels.shape[1:]
        if math.prod(shape) <= MAX_PIXELS:
            labels = np.empty(shape, dtype)
            for z, prediction, windows in self._frames():
                for window in windows:
                    labels[window.moved((z, 0, 0)).slices] = label(z, prediction, window)
            return labels.reshape(self.shape)
        import dask.array  # Slow to load, and only lazy images need it.

        tile = self._prediction(0).scene.tile

        def block(block_id: tuple[int, ...]) -> Array:
            z = block_id[0] if self.model.domain.ndim == 2 else 0
            starts = np.multiply(block_id, tile)
            window = Window.of(starts, np.minimum(starts + tile, shape)).moved((-z, 0, 0))
            return label(z, self._prediction(z), window)

        chunks, name = dask.array.core.normalize_chunks(tile, shape), f"predict-{uuid.uuid4().hex}"
        meta = np.empty((0, 0, 0), dtype)
        blocks = dask.array.map_blocks(block, name=name, chunks=chunks, dtype=dtype, meta=meta)
        return blocks[0] if len(self.shape) == 2 else blocks

    def _frames(self) -> Iterator[tuple[int, Prediction, Iterator[Window]]]:
        for z in range(self.pixels.shape[1] if self.model.domain.ndim == 2 else 1):
            prediction = self._prediction(z)
            image = prediction.scene
            yield z, prediction, Window.whole(image.native_shape).tiles(image.tile)

    def _prediction(self, z: int) -> Prediction:
        """A frame's prediction. Only its statistics are kept, so that its chunks are freed."""
        pixels = self.pixels[:, z : z + 1] if self.model.domain.ndim == 2 else self.pixels
        pixels = pixels if isinstance(pixels, np.ndarray) else ChunkCache(pixels)
        image = self.model.domain.scene(pixels, self.spacing)
        if z in self._statistics:
            return Prediction(self.model, image, self._statistics[z])
        prediction = Prediction.of(self.model, image)
        self._statistics[z] = prediction.found
        if prediction.warning:
            warnings.warn(f"This image's result may be wrong. {prediction.warning}", stacklevel=5)
        return prediction

    def _painted(self, z: int, window: Window) -> Painted | None:
        if self.seeds is None:
            return None
        seeds = self.seeds[window.moved((z, 0, 0)).slices]
        seeds = seeds if isinstance(seeds, np.ndarray) else seeds.compute(scheduler="synchronous")
        return window, self.model.marks(whole_numbers(seeds, "The seeds", SEEDS_REMEDY))
