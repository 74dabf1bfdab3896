"""Generate scenes, train one network on them, and write its weights into the package."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from napari_egsis.engine.seeded import networks
from training.fitting import random_layers
from training.seeded.fitting import train
from training.seeded.samples import SAMPLERS

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training.seeded", description=__doc__)
    parser.add_argument("network", choices=SAMPLERS)
    parser.add_argument("--scenes", type=int, default=6000, help="each takes about 1 MB")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--output")
    options, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, spawn, threadpool_limits, (1,)) as pool:
        made = pool.map(SAMPLERS[options.network], range(options.scenes), chunksize=16)
        samples = [one for several in made for one in several]
    torch.set_flush_denormal(True)  # Subnormal numbers are very slow.
    *_, layers = train(random_layers(samples[0].shape[2] - 2, 1), samples, options.steps)
    output = options.output or Path(networks.__file__).parent / options.network / "weights.npz"
    np.savez_compressed(output, **{name: np.float16(one) for name, one in layers.items()})
