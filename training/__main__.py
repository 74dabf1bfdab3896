"""Generate scenes, train the network on them, and write its weights into the package."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from napari_egsis.engine.network import unet as network
from training.fitting import train
from training.samples import sample

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("--scenes", type=int, default=3200)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--output", default=Path(network.__file__).with_suffix(".npz"))
    options, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, spawn, threadpool_limits, (1,)) as pool:
        made = pool.map(sample, range(options.scenes), chunksize=16)
        samples = [one for one in made if one is not None]
    np.savez_compressed(options.output, **train(samples, options.steps).matrices())
