"""Train the network that follows objects through slices, on generated stacks alone."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from napari_egsis.engine.propagation import network
from napari_egsis.engine.propagation.network import PLANES
from napari_egsis.engine.training.learner import Learner
from training.fitting import random_layers
from training.pairs import samples

_BATCH, _RATE = 16, 0.004


def train(layers, crops, steps, random):
    learner, losses = Learner(layers), []
    torch.set_flush_denormal(True)  # Subnormal numbers are very slow.
    for step in range(1, steps + 1):
        batch = torch.from_numpy(
            np.stack([crops[n] for n in random.integers(len(crops), size=_BATCH)])
        )
        batch = batch.float().flip([axis for axis in (2, 3) if random.random() < 0.5])
        batch = batch.transpose(2, 3) if random.random() < 0.5 else batch
        inputs, targets, within = batch.split([PLANES, 1, 1], dim=1)
        with torch.autocast("cpu"):
            logits = learner(inputs)
        logits = logits.float().contiguous()
        shares = logits.sigmoid() * within
        common, total = (one.sum(dim=(1, 2, 3)) for one in (shares * targets, shares + targets))
        overlap = (common + 5) / (total - common + 5)
        loss = 5 * binary_cross_entropy_with_logits(logits, targets, within) + 1 - overlap.mean()
        learner.step(learner.gradients(loss), _RATE * min(step / 100, 1.01 - step / steps))
        losses.append(loss.item())
        if step % 1000 == 0:
            print(f"Step {step}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
    return learner.layers()


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training.following", description=__doc__)
    parser.add_argument("--stacks", type=int, default=4900)
    parser.add_argument("--steps", type=int, default=32_000)
    parser.add_argument("--output", default=Path(network.__file__).with_name("weights.npz"))
    options, random = parser.parse_args(), np.random.default_rng(0)
    crops = [crop for seed in range(options.stacks) for crop in samples(seed)]
    layers = train(random_layers(PLANES, 1), crops, options.steps, random)
    np.savez_compressed(options.output, **{name: np.float16(one) for name, one in layers.items()})
