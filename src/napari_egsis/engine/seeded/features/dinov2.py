"""Describe superpixels by the patch tokens of DINOv2 (Oquab et al., 2023)."""

from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK
from napari_egsis.engine.pretrained.networks import DINOV2, as_rgb
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeded.picture import Picture

_PATCHES = 40
"""The number of patches along the longer side of a plane."""


def describe(picture: Picture, name: str, progress: Progress) -> Array:
    """A token for each superpixel. In a volume, one slice per layer of superpixels is read."""
    progress(f"Loading {name}", 0.1)
    model = load(name, progress)
    centres, (depth, *plane) = picture.superpixels.centres, picture.levels.shape[1:]
    stride = max(1, int(picture.side / picture.spacing[0]))
    slices = np.minimum(centres[:, 0].round() // stride * stride + stride // 2, depth - 1)
    extents = picture.spacing[1:] * plane
    grid = np.maximum(np.round(extents / extents.max() * min(_PATCHES, max(plane))), 1).astype(int)
    features = np.empty((len(centres), model.config.hidden_size), np.float32)
    for z in np.unique(slices).astype(int):
        progress("Computing DINOv2 features", 0.2 + 0.7 * z / depth)
        places = (centres[slices == z, 1:] + 0.5) / plane
        rgb = as_rgb(picture.levels[:, z] / np.float32(MAX_LEVEL))
        features[slices == z] = _tokens(model, rgb, grid, places)
    return features


def load(name: str, progress: Progress = silent) -> Any:
    return Weights(DINOV2, name).load(progress)


def _tokens(model: Any, rgb: Array, grid: Array, places: Array) -> Array:
    """Interpolate the tokens at (y, x) `places`, which run from 0 to 1."""
    import torch
    from torch.nn import functional

    with DEVICE_LOCK, torch.inference_mode():
        pixels = torch.from_numpy(rgb)[None]
        size = (grid * model.config.patch_size).tolist()
        pixels = functional.interpolate(pixels, size, mode="bilinear", antialias=True)
        tokens = model(pixel_values=pixels.to(model.device)).last_hidden_state[0, 1:].float().cpu()
        tokens = functional.normalize(tokens, dim=1).T.reshape(1, -1, *grid.tolist())
        points = torch.from_numpy((2 * places[:, ::-1] - 1).astype(np.float32))[None, None]
        sampled = functional.grid_sample(tokens, points, padding_mode="border", align_corners=False)
        return np.asarray(sampled[0, :, 0].T.numpy())
