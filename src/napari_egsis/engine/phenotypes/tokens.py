"""DINOv2's tokens of a crop around each object."""

from collections.abc import Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import as_rgb
from napari_egsis.engine.seeded.features import dinov2

COLUMNS = 768
"""Every model gives this many features, so that a row's length tells whether it has them."""
_PATCHES = 5
"""The network sees each crop as this many patches along a side."""


def tokens_of(name: str, crops: Sequence[tuple[Array, Array]]) -> Array:
    """A row for each (channel, y, x) crop and its (y, x) mask."""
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
        tokens = model(torch.cat(images).to(model.device)).last_hidden_state.float().cpu()
        shares = torch.cat(masks).flatten(1)[..., None]
        own = (tokens[:, 1:] * shares).sum(dim=1) / shares.sum(dim=1).clamp(min=1e-9)
        rows = torch.cat([own, tokens[:, 0]], dim=1).numpy()
    folded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % COLUMNS)])
    return np.asarray(folded.reshape(len(rows), -1, COLUMNS).sum(axis=1))
