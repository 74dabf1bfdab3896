"""Fit a network to random crops of the samples."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from napari_egsis.engine.training.learner import Learner
from training.seeded.samples import UNIT

_BATCH, _CROP = 8, 112
_RATE = 0.008


def train(layers, samples, steps):
    """Yield the weights after every 1,000 steps."""
    random, learner, losses = np.random.default_rng(0), Learner(layers), []
    for step in range(1, steps + 1):
        crops = [_crop(random, samples[n]) for n in random.integers(len(samples), size=_BATCH)]
        batch = torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).float() / UNIT
        inputs, targets, weights = batch.split([batch.shape[1] - 2, 1, 1], dim=1)
        inputs[:, :3] *= torch.from_numpy(_color_gains(random))
        with torch.autocast("cpu", torch.bfloat16):
            logits = learner(inputs)
        weights = weights + 0.01
        loss = binary_cross_entropy_with_logits(logits.float(), targets, weights) / weights.mean()
        learner.step(learner.gradients(loss), _RATE * min(step / 100, 1.005 - step / steps))
        losses.append(loss.item())
        if step % 1000 == 0 or step == steps:
            print(f"Step {step}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
            yield learner.layers()


def _crop(random, sample):
    """A crop around some cell that has weight, turned and mirrored."""
    places = np.argwhere(sample[::4, ::4, -1]) * 4
    place = places[random.integers(len(places))] if len(places) else np.zeros(2, int)
    y, x = (place - _CROP // 2).clip(0, max(len(sample) - _CROP, 0))
    crop = torch.from_numpy(sample[y : y + _CROP, x : x + _CROP])
    crop = crop.transpose(0, 1) if random.random() < 0.5 else crop
    return crop.flip([axis for axis in (0, 1) if random.random() < 0.5]).numpy()


def _color_gains(random):
    """Vary the contrast of each channel, and invert the hues at random."""
    gains = np.exp(random.normal(0, 0.2, (_BATCH, 3, 1, 1)))
    gains[:, 1:] *= random.choice([-1, 1], (_BATCH, 2, 1, 1))
    return np.float32(gains)
