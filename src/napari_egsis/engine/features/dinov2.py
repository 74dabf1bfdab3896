"""Describe superpixels by the patch tokens of DINOv2 (Oquab et al., 2023)."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.ndimage import zoom

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.intensity import TOP
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError

_PATCHES = 40
"""Along the longer side of a plane."""
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def describe(picture: Picture, name: str, progress: Progress) -> Array:
    """A unit vector per superpixel. Of a volume, one slice per layer of superpixels is read."""
    progress(f"Loading {name}", 0.1)
    model = load(name)
    centres, (depth, *plane) = picture.superpixels.centres, picture.levels.shape[1:]
    stride = max(1, int(picture.side / picture.spacing[0]))
    slices = np.minimum(centres[:, 0].round() // stride * stride + stride // 2, depth - 1)
    extents = picture.spacing[1:] * plane
    grid = np.maximum(np.round(extents / extents.max() * min(_PATCHES, max(plane))), 1).astype(int)
    features = np.empty((len(centres), model.config.hidden_size), np.float32)
    for z in np.unique(slices).astype(int):
        progress("Computing DINOv2 features", 0.2 + 0.7 * z / depth)
        places = (centres[slices == z, 1:] + 0.5) / plane
        features[slices == z] = _tokens(
            model, as_rgb(picture.levels[:, z] / np.float32(TOP)), grid, places
        )
    return features


@lru_cache(maxsize=1)
def load(name: str) -> Any:
    try:
        import torch
        from transformers import AutoConfig, Dinov2Model
    except ImportError as error:
        raise InputError(
            "DINOv2 features need PyTorch and transformers, which are the 'deep' extra. In the "
            'napari-egsis folder, run: pip install ".[deep]"'
        ) from error
    try:
        config = AutoConfig.from_pretrained(name)
        if config.model_type != "dinov2":
            raise ValueError(f"it is a {config.model_type} model")
        loaded: Any = Dinov2Model.from_pretrained(name, config=config, output_loading_info=True)
        model, report = loaded
        if missing := set(report["missing_keys"]) - {"embeddings.mask_token"}:
            raise ValueError(f"its file lacks {len(missing)} of the network's weights")
    except Exception as error:  # The hub's, the file system's and the weight reader's own kinds.
        raise InputError(
            f"The DINOv2 model '{name}' could not be loaded. The first use downloads it from "
            "Hugging Face; if you are offline, set 'model' to a folder that holds its config.json "
            f"and model.safetensors. The cause: {str(error).splitlines()[0]}"
        ) from error
    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()


def as_rgb(unit: Array) -> Array:
    """The network's input, from any number of channels that run from 0 to 1."""
    if len(unit) > 3:
        unit = np.array([group.mean(axis=0) for group in np.array_split(unit, 3)])
    return (zoom(unit, (3 / len(unit), 1, 1), order=1) - _MEAN) / _DEVIATION


def _tokens(model: Any, rgb: Array, grid: Array, places: Array) -> Array:
    """Interpolate the tokens at (y, x) `places`, which run from 0 to 1."""
    import torch
    from torch.nn import functional

    with torch.inference_mode():
        pixels = torch.from_numpy(rgb)[None].to(model.device)
        size = (grid * model.config.patch_size).tolist()
        pixels = functional.interpolate(pixels, size, mode="bilinear", antialias=True)
        tokens = model(pixel_values=pixels).last_hidden_state[0, 1:].float().cpu()
        tokens = functional.normalize(tokens, dim=1).T.reshape(1, -1, *grid.tolist())
        points = torch.from_numpy((2 * places[:, ::-1] - 1).astype(np.float32))[None, None]
        sampled = functional.grid_sample(tokens, points, padding_mode="border", align_corners=False)
        return np.asarray(sampled[0, :, 0].T.numpy())
