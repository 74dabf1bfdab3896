"""The random crops that each step of training learns from."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.network.planes import MARKS, image_planes
from napari_egsis.engine.training.samples import TrainingPlane

_SIDE = 72
_PASTED, _CROWDED = 0.4, 0.35
"""This share of the crops gets another's examples pasted in, unless they cover the second share."""
_UNTURNED = 0.4
"""This share of the crops is only mirrored, since interpolation blurs the finest detail."""
_ZOOM, _STRETCH = 0.2, 0.08
"""The deviations of the logarithm of a crop's size, as a whole and along each axis."""
_GAIN, _STORED_GAIN, _OFFSET, _TINT, _NOISE = 0.4, 0.1, 0.25, 0.5, 0.08
"""The deviations by which a crop's exposure varies. `_TINT` is each channel's own share."""


class Crops:
    """Cuts crops at random, turned, mirrored, rescaled and exposed anew."""

    def __init__(self, planes: Sequence[TrainingPlane], model: Model) -> None:
        assert model.trained
        self._planes, self._sums = planes, np.cumsum([plane.share for plane in planes])
        self._inputs, self._objects = model.trained.input_count, model.trained.finds_objects
        # Where the stored brightness tells classes apart, it must not vary much.
        self._gain = _STORED_GAIN if any(one.levels for one in model.channel_stats) else _GAIN
        steps = torch.arange(_SIDE) - (_SIDE - 1) / 2
        self._offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
        noise = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32)
        noise[1] = ndimage.gaussian_filter(noise[1], 12)
        self._noise = torch.from_numpy(noise / noise.std(axis=(1, 2), keepdims=True))

    def batch(self, random: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        """The (crop, plane, row, column) inputs, and the other planes likewise."""
        crops = torch.stack([self._cut(random) for _ in range(count)])
        for crop in crops if self._objects else ():
            if random.random() < _PASTED:
                self._paste(self._cut(random), crop)
        return self._exposed(random, crops[:, : self._inputs]), crops[:, self._inputs :]

    def _paste(self, other: Tensor, crop: Tensor) -> None:
        """Lay the examples of one crop over another, which shows objects that touch and cross."""
        foreground, height, *_, free = other[self._inputs :]
        cover = foreground * (height > 0.02) * free
        if cover.mean() < _CROWDED:
            near = functional.avg_pool2d(cover[None], 7, 1, 3)[0]
            crop[self._inputs + 1] *= (1 - 2.2 * near).clamp(0)  # What lies under them ends there.
            crop.lerp_(other, cover)

    def _cut(self, random: np.random.Generator) -> Tensor:
        plane = self._planes[self._sums.searchsorted(random.uniform(0, self._sums[-1]))]
        values = torch.from_numpy(plane.values)
        size = np.array(values.shape[:0:-1])
        centre = random.choice(plane.centres)[::-1] + random.integers(-_SIDE // 3, _SIDE // 3, 2)
        # Most crops stay within the plane, and some show its edge.
        inset = np.minimum(_SIDE // 2 - random.integers(8), size // 2)
        centre = centre.clip(inset, size - inset)
        turn, scales = (
            np.pi / 2 * int(random.integers(4)),
            np.array([random.choice([-1.0, 1.0]), 1]),
        )
        if random.random() > _UNTURNED:
            turn = random.uniform(0, 2 * np.pi)
            scales *= np.exp(random.normal(0, _ZOOM) + random.normal(0, _STRETCH, 2))
        matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * scales
        places = self._offsets @ torch.tensor(2 * matrix / size, dtype=torch.float32)
        places += torch.tensor(2 * centre / size - 1, dtype=torch.float32)
        return functional.grid_sample(values[None], places[None], "bilinear", "reflection", False)[
            0
        ]

    def _exposed(self, random: np.random.Generator, inputs: Tensor) -> Tensor:
        """Vary the gain, the offset, the shading, the color and the noise of each crop."""
        count, (levels, details) = len(inputs), image_planes(self._inputs)

        def drawn(deviation: float, planes: int = 1) -> Tensor:
            return torch.from_numpy(np.float32(random.normal(0, deviation, (count, planes, 1, 1))))

        corners = random.integers(self._noise.shape[1] - _SIDE, size=(count, 2))
        noise = torch.stack([self._noise[:, y : y + _SIDE, x : x + _SIDE] for y, x in corners])
        grain = noise[:, :1] * drawn(_NOISE)
        gains = (drawn(self._gain) + drawn(self._gain * _TINT, len(levels))).exp()
        offsets = (
            drawn(_OFFSET) + drawn(_OFFSET * _TINT, len(levels)) + noise[:, 1:] * drawn(_OFFSET / 2)
        )
        inputs[:, levels] = ((2 * inputs[:, levels]).sinh() * gains + offsets + grain).asinh() / 2
        inputs[:, details] = ((2 * inputs[:, details]).sinh() * gains + 2 * grain).asinh() / 2
        inputs[:, MARKS] *= drawn(1)[:, 0] > 1  # One crop in six shows its marks.
        return inputs
