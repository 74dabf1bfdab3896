"""DINOv2's tokens of a crop around each object."""

from collections.abc import Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.phenotypes.columns import TOKENS
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.seeded.features import dinov2

_PATCHES = 7
"""The network sees each crop as this many patches along a side."""


def tokens_of(name: str, crops: Sequence[tuple[Array, Array]]) -> Array:
    """A row for each (channel, y, x) crop and its (y, x) mask.

    The tokens under the mask are averaged, half-way and two thirds through the network. Later
    layers tell cells apart less well.
    """
    model = dinov2.load(name)
    import torch
    from torch.nn.functional import adaptive_avg_pool2d, interpolate

    side = _PATCHES * model.config.patch_size
    with DEVICE_LOCK, torch.inference_mode():
        images, masks = [], []
        for values, mask in crops:
            rgb = torch.from_numpy(as_rgb(values / (np.abs(values).max() or 1)))
            images.append(interpolate(rgb[None], (side, side), mode="bicubic", antialias=True))
            masks.append(adaptive_avg_pool2d(torch.from_numpy(mask)[None].float(), _PATCHES))
        shares = torch.cat(masks).flatten(1)[..., None]
        shares /= shares.sum(dim=1, keepdim=True).clamp(min=1e-9)
        state, pooled = model.embeddings(torch.cat(images).to(model.device)), []
        layers = model.encoder.layer
        for layer in layers[: max(2 * len(layers) // 3, 1)]:
            state = layer(state)
            state = state[0] if isinstance(state, tuple) else state  # Older transformers do this.
            pooled.append((model.layernorm(state)[:, 1:].float().cpu() * shares).sum(dim=1))
        rows = torch.cat([pooled[(len(layers) - 1) // 2], pooled[-1]], dim=1).numpy()
    folded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % TOKENS)])
    return np.asarray(folded.reshape(len(rows), -1, TOKENS).sum(axis=1))
