"""Fit the network to random crops of the samples."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import binary_cross_entropy_with_logits

from training.unet import UNet

_BATCH, _CROP = 12, 80


def train(samples, steps):
    torch.manual_seed(0)
    random, net = np.random.default_rng(0), UNet().to(memory_format=torch.channels_last)
    samples = [one for one in samples if min(one.shape[1:]) >= _CROP]
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps, pct_start=0.05)
    losses = []
    for step in range(1, steps + 1):
        crops = [_crop(random, samples[n]) for n in random.integers(len(samples), size=_BATCH)]
        inputs, targets, weights = torch.from_numpy(np.stack(crops)).split([4, 2, 1], dim=1)
        outputs = net(inputs.contiguous(memory_format=torch.channels_last))
        weights = weights * torch.cat([torch.ones_like(weights), 0.3 + 2 * targets[:, :1]], dim=1)
        loss = binary_cross_entropy_with_logits(outputs, targets, weights)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"Step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    return net


def _crop(random, sample):
    """A random crop, turned and mirrored, with its brightness and log-odds perturbed."""
    room = np.array(sample.shape[1:]) - _CROP
    y, x = random.integers(-10, room + 11).clip(0, room)
    crop = np.rot90(sample[:, y : y + _CROP, x : x + _CROP], random.integers(4), (1, 2))
    crop = np.array(crop[:, :: random.choice([-1, 1])], np.float32, order="C")
    brightness, odds = np.sinh(2 * crop[:2]) * np.exp(random.normal(0, [0.4, 0.3]))[:, None, None]
    # Real images mislead the classifier more than these do: in patches, and by what is bright.
    patches = ndimage.gaussian_filter(random.normal(size=(2, _CROP, _CROP)), (0, 5, 5), mode="wrap")
    patches *= random.exponential([0.25, 0.6])[:, None, None] / patches.std()
    brightness += random.normal(0, 0.2) + patches[0]
    odds += random.normal(0.2, 0.8) + patches[1] + random.uniform(0, 1) * patches[0]
    crop[:2] = np.arcsinh([brightness, odds]) / 2
    return crop
