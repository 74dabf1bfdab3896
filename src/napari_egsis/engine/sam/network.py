"""SAM for one view of an image: its embedding once, and then masks for any prompt."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import TOP
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.pretrained.weights import Weights

SIDE = 1024
"""That of the square to which SAM's input is stretched."""
OUTSIDE, INSIDE, FIRST_CORNER, LAST_CORNER = range(4)
SURE = 8.0
"""Log-odds are clipped here."""
_STEPS = 15
"""They are remembered in this many steps to the unit, as bytes."""
_REMEMBERED = 64
"""Prompts per view, of 256 kB each. Most of an update's prompts are those of the last one."""


@dataclass(frozen=True)
class Input:
    """A view's pixels, no more than SAM can see, and known by their checksum."""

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
    """(y, x) log-odds."""
    quality: float
    """The IoU that SAM expects of it."""


class Embedded:
    def __init__(self, view: Input) -> None:
        model = view.weights.load()  # It explains if PyTorch is missing.
        import torch

        from napari_egsis.engine.sam.decoder import Embedding, decoder_of

        rgb = torch.from_numpy(as_rgb(view.levels / np.float32(TOP)))[None]
        side = model.config.prompt_encoder_config.image_size
        rgb = torch.nn.functional.interpolate(rgb, side, mode="bilinear")
        with DEVICE_LOCK:
            with torch.inference_mode():
                self._embedding = Embedding.of(model.get_image_embeddings(rgb.to(model.device)))
            self._decoder = decoder_of(model)
        self.answers: dict[Prompt, tuple[Array, list[float]]] = {}

    def masks(self, prompt: Prompt) -> list[Mask]:
        """One for a prompt that leaves no doubt, and three for the whole and its parts."""
        remembered = self.answers.pop(prompt, None)
        self.answers[prompt] = odds, quality = remembered or self._ask(prompt)
        for oldest in list(self.answers)[:-_REMEMBERED]:
            self.answers.pop(oldest, None)
        return list(map(Mask, odds / np.float32(_STEPS), quality))

    def _ask(self, prompt: Prompt) -> tuple[Array, list[float]]:
        points, after = np.array(prompt.points), prompt.after
        mask = None if after is None else self.masks(after[0])[after[1]].odds
        with DEVICE_LOCK:
            odds, quality = self._decoder(self._embedding, points[:, :2], points[:, 2], mask)
        return np.round(odds.clip(-SURE, SURE) * _STEPS).astype(np.int8), quality.tolist()
