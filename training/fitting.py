"""Fit the network to random crops of the samples."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import binary_cross_entropy_with_logits

from napari_egsis.engine.image.intensity import arcsinh
from napari_egsis.engine.network import unet
from napari_egsis.engine.training.learner import Learner

_BATCH, _CROP = 8, 80
_RATE = 0.003
_IMAGE_ALONE = 0.2
"""This share of the crops lacks the odds and the strokes, as in training on a user's examples."""


def random_layers(inputs, outputs):
    """He's initialisation, with biases of 0."""
    random, layers = np.random.default_rng(0), {}
    for name, (rows, columns) in unet.shapes(inputs, outputs).items():
        weights = random.normal(0, np.sqrt(2 / rows), (rows - 1, columns))
        layers[name] = np.pad(weights, [(0, 1), (0, 0)]).astype(np.float32)
    return layers


def train(layers, samples, steps):
    """Yield the weights after every 500 steps."""
    random, learner, losses = np.random.default_rng(0), Learner(layers), []
    samples = [one for one in samples if min(one.shape[1:]) >= _CROP]
    patches = ndimage.gaussian_filter(random.normal(size=(1024, 1024)), 5)
    patches = np.float32(patches / patches.std())
    for step in range(1, steps + 1):
        chosen = random.integers(len(samples), size=_BATCH)
        crops = [_crop(random, samples[n], patches) for n in chosen]
        inputs, targets, weights = torch.from_numpy(np.stack(crops)).split([5, 2, 1], dim=1)
        weights = weights * torch.cat([torch.ones_like(weights), 0.3 + 2 * targets[:, :1]], dim=1)
        loss = binary_cross_entropy_with_logits(learner(inputs), targets, weights)
        learner.step(learner.gradients(loss), _RATE * min(step / 200, 1.02 - step / steps))
        losses.append(loss.item())
        if step % 500 == 0 or step == steps:
            print(f"Step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
            yield learner.layers()


def _crop(random, sample, patches):
    """A random crop, turned and mirrored, with its brightness and log-odds perturbed."""
    room = np.array(sample.shape[1:]) - _CROP
    y, x = random.integers(-10, room + 11).clip(0, room)
    crop = torch.from_numpy(sample[:, y : y + _CROP, x : x + _CROP]).float().numpy()
    crop = np.rot90(crop, random.integers(4), (1, 2))[:, :: random.choice([-1, 1])].copy()
    gains = np.float32(np.exp(random.normal(0, [0.4, 0.3])))[[0, 1, 0], None, None]
    brightness, odds, detail = np.sinh(2 * crop[[0, 1, 4]]) * gains
    # Real images mislead the classifier more than these do: in patches, and by what is bright.
    first, second = (
        patches[y : y + _CROP, x : x + _CROP] * random.exponential(size)
        for size, (y, x) in zip((0.25, 0.6), random.integers(900, size=(2, 2)), strict=True)
    )
    brightness += random.normal(0, 0.2) + first
    detail += 0.8 * first
    odds += random.normal(0.2, 0.8) + second + random.uniform(0, 1) * first
    crop[[0, 1, 4]] = arcsinh(np.float32([brightness, odds, detail])) / 2
    if random.random() < _IMAGE_ALONE:
        crop[1:3] = 0
    return crop
