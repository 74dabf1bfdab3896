"""Run SAM on one crop: compute its embedding once, and then masks for any prompt."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.pretrained.weights import Weights

SIDE = 1024
"""SAM's input is stretched to a square of this many pixels across."""
OUTSIDE, INSIDE, FIRST_CORNER, LAST_CORNER = range(4)
MAX_ODDS = 8.0
_STEPS_PER_UNIT = 15
"""Cached log-odds are rounded to this many steps per unit, so that they fit in a byte."""
_CACHED_PROMPTS = 64
"""Each prompt's masks take 256 kB. An update repeats most prompts of the one before."""


@dataclass(frozen=True)
class EncoderInput:
    """A crop's pixels at no more than SAM's resolution. Inputs are compared by their checksum."""

    weights: Weights
    shape: tuple[int, ...]
    checksum: bytes
    levels: Array = field(compare=False)

    @classmethod
    def of(cls, weights: Weights, levels: Array) -> Self:
        size = np.minimum(levels.shape[:0:-1], SIDE).tolist()
        planes = (Image.fromarray(plane.astype(np.float32)) for plane in levels)
        small = np.array([plane.resize(size, Image.Resampling.BILINEAR) for plane in planes])
        small = small.round().astype(np.uint16)
        return cls(weights, small.shape, hashlib.sha256(small.data).digest(), small)


@dataclass(frozen=True)
class Prompt:
    points: tuple[tuple[float, float, int], ...]
    """The y and x of each, from 0 to 1, and its kind. A box's corners come first."""
    after: "tuple[Prompt, int] | None" = None
    """An earlier prompt, and which of its masks this one is to improve."""


@dataclass(frozen=True)
class Mask:
    odds: Array
    """The (y, x) log-odds."""
    quality: float
    """The IoU that SAM predicts for the mask."""


class Predictor:
    def __init__(self, crop: EncoderInput) -> None:
        model = crop.weights.load()  # This comes first, since it explains if PyTorch is missing.
        import torch

        from napari_egsis.engine.sam.decoder import Embedding, decoder_of

        rgb = torch.from_numpy(as_rgb(crop.levels / np.float32(MAX_LEVEL)))[None]
        side = model.config.prompt_encoder_config.image_size
        rgb = torch.nn.functional.interpolate(rgb, side, mode="bilinear")
        with DEVICE_LOCK:
            with torch.inference_mode():
                self._embedding = Embedding.of(model.get_image_embeddings(rgb.to(model.device)))
            self._decoder = decoder_of(model)
        self.cache: dict[Prompt, tuple[Array, list[float]]] = {}

    def masks(self, prompt: Prompt) -> list[Mask]:
        """SAM's four masks: one for an unambiguous prompt, and three for a whole and its parts."""
        remembered = self.cache.pop(prompt, None)
        self.cache[prompt] = odds, quality = remembered or self._decode(prompt)
        for oldest in list(self.cache)[:-_CACHED_PROMPTS]:
            self.cache.pop(oldest, None)
        return list(map(Mask, odds / np.float32(_STEPS_PER_UNIT), quality))

    def _decode(self, prompt: Prompt) -> tuple[Array, list[float]]:
        points, after = np.array(prompt.points), prompt.after
        mask = None if after is None else self.masks(after[0])[after[1]].odds
        with DEVICE_LOCK:
            odds, quality = self._decoder(self._embedding, points[:, :2], points[:, 2], mask)
        steps = np.round(odds.clip(-MAX_ODDS, MAX_ODDS) * _STEPS_PER_UNIT)
        return steps.astype(np.int8), quality.tolist()
