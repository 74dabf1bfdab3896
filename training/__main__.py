"""Generate scenes, train the network on them, and write its weights into the package."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import SHARED_PLANES
from training.fitting import random_layers, train
from training.samples import sample

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("--scenes", type=int, default=3600)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument(
        "--afresh",
        action="store_true",
        help="start from random weights, and not from the shipped ones",
    )
    parser.add_argument(
        "--output", default=Path(unet.__file__).with_name(f"weights-{unet.NEWEST}.npz")
    )
    options, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, spawn, threadpool_limits, (1,)) as pool:
        made = pool.map(sample, range(options.scenes), chunksize=16)
        samples = [one for one in made if one is not None]
    torch.set_flush_denormal(True)  # Subnormal numbers are very slow.
    *_, layers = train(
        random_layers(SHARED_PLANES, 2) if options.afresh else unet.shipped(),
        samples,
        options.steps,
    )
    np.savez_compressed(options.output, **{name: np.float16(one) for name, one in layers.items()})
