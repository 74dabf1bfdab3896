"""DINOv2's patch tokens on a grid that is fixed to the image, so that every tile sees the same."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from threading import Lock
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.normalisation import Normalisation
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.classifier.features.resampled import ResampledImage, resample
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.seeded.features import dinov2

_BLOCK, _BORDER = 22, 2
"""The network sees a block this many patches wide, and a border of this many around it."""
_WIDTHS = (7, 14, 28)
_BRIGHTEST = 3.0
"""Normalised values are clipped here, so that bright debris does not darken the rest."""
_CACHED_BLOCKS = 96
_cache: OrderedDict[Hashable, Array] = OrderedDict()
_lock = Lock()


@dataclass(frozen=True)
class Tokens:
    model: str
    """The network's name and revision, since the regression suits no other weights."""
    width: int
    """The width of a patch, in working pixels."""

    @classmethod
    def for_objects(cls, model: str, thickness: float) -> Self:
        """Choose the patch width that is nearest to the objects' thickness."""
        return cls(model, min(_WIDTHS, key=lambda width: abs(np.log(width / thickness))))

    def at(
        self,
        image: ResampledImage,
        norms: Sequence[Normalisation],
        places: Array,
        tick: Callable[[], None],
    ) -> Array:
        """The (place, feature) tokens under the (3, place) working pixels."""
        slices = self._slices(image)
        layers = slices[np.abs(places[0][:, None] - slices).argmin(axis=1)]
        cells = (places[1:] // self.width).astype(int)
        blocks, owners = np.unique([layers, *cells // _BLOCK], axis=1, return_inverse=True)
        found = [self._block(image, norms, tuple(block), tick) for block in blocks.T.tolist()]
        rows = np.empty((places.shape[1], len(found[0])), np.float32)
        for number, tokens in enumerate(found):
            rows[owners == number] = tokens[:, *cells[:, owners == number] % _BLOCK].T
        return rows

    def scores(
        self,
        image: ResampledImage,
        norms: Sequence[Normalisation],
        window: Window,
        weigh: Callable[[Array], Array],
        tick: Callable[[], None],
    ) -> Array:
        """The (class, z, y, x) scores. `weigh` turns (token, feature) rows into (class, token)."""
        slices, ratio = self._slices(image), (1, 1 / self.width, 1 / self.width)
        depths = np.interp(np.arange(window.starts[0], window.stops[0]), slices, range(len(slices)))
        layers = range(int(depths[0]), int(np.ceil(depths[-1])) + 1)
        cells = window.scaled(ratio).grown((0, 1, 1), self._grid(image), (1, _BLOCK, _BLOCK))
        spans = (range(cells.starts[a] // _BLOCK, -(-cells.stops[a] // _BLOCK)) for a in (1, 2))
        parts: dict[int, dict[int, list[Array]]] = {}
        for layer, y, x in product(layers, *spans):
            tokens = self._block(image, norms, (int(slices[layer]), y, x), tick)
            scores = weigh(tokens.reshape(len(tokens), -1).T.astype(np.float32))
            row = parts.setdefault(layer, {}).setdefault(y, [])
            row.append(scores.reshape(-1, *tokens.shape[1:]))
        planes = np.stack([np.block(list(rows.values())) for rows in parts.values()], axis=1)
        return resample(interpolated(planes, depths - layers[0], -3), cells, window, ratio)

    def _grid(self, image: ResampledImage) -> tuple[int, ...]:
        return Window.whole(image.shape).scaled((1, 1 / self.width, 1 / self.width)).shape

    def _slices(self, image: ResampledImage) -> Array:
        """The slices that the network is run on, about half a patch apart."""
        stride = max(int(self.width / 2 / image.pyramid.spacing[0]), 1)
        return np.arange(min(stride, image.shape[0]) // 2, image.shape[0], stride)

    def _block(
        self,
        image: ResampledImage,
        norms: Sequence[Normalisation],
        block: tuple[int, ...],
        tick: Callable[[], None],
    ) -> Array:
        """The (feature, y, x) float16 tokens of one block. The image is mirrored at its edges."""
        tick()
        starts = np.multiply(block[1:], _BLOCK)
        stops = np.minimum(starts + _BLOCK, self._grid(image)[1:])
        low, high = (starts - _BORDER) * self.width, (stops + _BORDER) * self.width
        window = Window.of([block[0], *low], [block[0] + 1, *high]).grown(0, image.shape)
        planes = []
        for channel, norm in enumerate(norms):
            values = norm.apply(image.read(channel, window))[0]
            dark, bright = max(norm.low, -_BRIGHTEST), min(norm.high, _BRIGHTEST)
            planes.append(((values - dark) / np.float32(max(bright - dark, 1))).clip(0, 1))
        lacking = zip(window.starts[1:] - low, high - window.stops[1:], strict=True)
        unit = np.pad(np.array(planes), [(0, 0), *lacking], "symmetric")
        key = self.model, self.width, unit.shape, hashlib.sha256(unit.tobytes()).digest()
        with _lock:
            if key not in _cache:
                _cache[key] = self._run(unit)
                if len(_cache) > _CACHED_BLOCKS:
                    _cache.popitem(last=False)
            _cache.move_to_end(key)
            return _cache[key]

    def _run(self, unit: Array) -> Array:
        """Join the last layer's tokens, for meaning, with an earlier layer's, for texture."""
        model = dinov2.load(self.model)
        import torch

        grid = np.floor_divide(unit.shape[1:], self.width).tolist()
        with DEVICE_LOCK, torch.inference_mode():
            pixels = torch.from_numpy(as_rgb(unit))[None]
            size = [n * model.config.patch_size for n in grid]
            pixels = torch.nn.functional.interpolate(pixels, size, mode="bicubic", antialias=True)
            states = model(pixels.to(model.device), output_hidden_states=True).hidden_states
            chosen = (states[2 * (len(states) - 1) // 3], states[-1])
            tokens = torch.cat([model.layernorm(state)[0, 1:] for state in chosen], dim=1)
            found = tokens.T.reshape(-1, *grid).half().cpu().numpy()
        return np.ascontiguousarray(found[:, _BORDER:-_BORDER, _BORDER:-_BORDER])
