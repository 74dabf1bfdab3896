"""The networks that can be used, and what they share."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import zoom

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.extras import how_to_install, is_installed

_PACKAGES = ("torch", "transformers", "huggingface_hub")
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


@dataclass(frozen=True)
class Network:
    title: str
    setting: str
    """The setting that names the network's weights."""
    architecture: str
    """The name of the network's class in transformers."""
    model_types: tuple[str, ...]
    """The values that `model_type` may have in its config.json."""
    unused: tuple[str, ...] = ()
    """Weights that a file may lack."""

    def without_extra(self) -> InputError:
        return InputError(
            f"{self.title} needs PyTorch and transformers, which are the 'deep' extra. "
            + how_to_install("deep")
        )


DINOV2 = Network("DINOv2", "model", "Dinov2Model", ("dinov2",), ("embeddings.mask_token",))
SAM2 = Network("SAM 2.1", "prior_model", "Sam2Model", ("sam2", "sam2_video"))


class UnusableError(Exception):
    """Why some weights cannot be used, and the remedy. `{setting}` stands for their setting."""


def extra_is_installed() -> bool:
    """Whether the 'deep' extra is installed, found without importing it."""
    return all(map(is_installed, _PACKAGES))


def as_rgb(unit: Array) -> Array:
    """Convert any number of channels from 0 to 1 to (3, y, x), normalised as for ImageNet."""
    if len(unit) > 3:
        unit = np.array([group.mean(axis=0) for group in np.array_split(unit, 3)])
    return (zoom(unit, (3 / len(unit), 1, 1), order=1) - _MEAN) / _DEVIATION
