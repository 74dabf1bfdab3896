"""SAM for one view of an image: its embedding once, and then masks for any prompt."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.intensity import TOP
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.pretrained.weights import Weights

SIDE = 1024
"""That of the square to which SAM's input is stretched."""
OUTSIDE, INSIDE, FIRST_CORNER, LAST_CORNER = range(4)
_REMEMBERED = 64
"""Prompts, of 1 MB each. Most of an update's prompts are those of the last one."""


@dataclass(frozen=True)
class Input:
    """A view's pixels, no more than SAM can see, and known by their checksum."""

    weights: Weights
    checksum: bytes
    levels: Array = field(compare=False)

    @classmethod
    def of(cls, weights: Weights, levels: Array) -> Self:
        size = np.minimum(levels.shape[:0:-1], SIDE).tolist()
        planes = (Image.fromarray(plane.astype(np.float32)) for plane in levels)
        small = np.array([plane.resize(size, Image.Resampling.BILINEAR) for plane in planes])
        return cls(weights, hashlib.sha1(small.data).digest() + bytes(str(size), "ascii"), small)


@dataclass(frozen=True)
class Prompt:
    points: tuple[tuple[float, float, int], ...]
    """The y and x of each, from 0 to 1, and its kind. A box's corners come first."""
    after: "tuple[Prompt, int] | None" = None
    """The mask of an earlier prompt, which this one is to improve."""


@dataclass(frozen=True)
class Mask:
    odds: Array
    """(y, x) log-odds."""
    quality: float
    """The IoU that SAM expects of it."""
    source: tuple[Prompt, int]


class Embedded:
    def __init__(self, view: Input) -> None:
        model = view.weights.load()
        import torch

        from napari_egsis.engine.prior.decoder import Embedding

        with torch.inference_mode():
            rgb = torch.from_numpy(as_rgb(view.levels / np.float32(TOP)))[None].to(model.device)
            side = model.config.prompt_encoder_config.image_size
            rgb = torch.nn.functional.interpolate(rgb, side, mode="bilinear")
            self.embedding = Embedding.of(model.get_image_embeddings(rgb))
        self.decoder = _decoder(model)

    def masks(self, prompt: Prompt) -> list[Mask]:
        """For a prompt that leaves no doubt, and for the whole, a part, and a part of that."""
        return _masks(self, prompt)


@lru_cache(maxsize=_REMEMBERED)
def _masks(embedded: Embedded, prompt: Prompt) -> list[Mask]:
    before = prompt.after and _masks(embedded, prompt.after[0])[prompt.after[1]].odds
    points = np.array(prompt.points)
    odds, quality = embedded.decoder(embedded.embedding, points[:, :2], points[:, 2], before)
    return [Mask(odds[n], float(quality[n]), (prompt, n)) for n in range(len(odds))]


@lru_cache(maxsize=1)
def _decoder(model: Any) -> Any:
    from napari_egsis.engine.prior.decoder import Decoder

    return Decoder(model)
