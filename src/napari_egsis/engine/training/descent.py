"""The steps of gradient descent: cut crops, compute the loss, and move the weights."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.engine.pretrained.devices import DEVICE_LOCK, chosen_device, find_device
from napari_egsis.engine.training.crops import Crops
from napari_egsis.engine.training.learner import Learner

_SHARES, _CROPS = 2, 3
"""A step learns from this many shares of this many crops. On a processor, each has a thread."""


class Descent:
    def __init__(self, network: TrainedNetwork, seed: int) -> None:
        self._device, self._objects = find_device(chosen_device()), network.finds_objects
        self._randoms = np.random.default_rng(seed).spawn(_SHARES)
        with DEVICE_LOCK:
            self._learner = Learner(network.layers, self._device)

    def run(
        self,
        crops: Crops,
        rates: Iterable[float],
        tick: Callable[[], None],
        *,
        holding_out: bool,
    ) -> dict[str, np.ndarray]:
        """Take a step at each learning rate, and return the weights."""

        def gradients(random: np.random.Generator) -> Sequence[Tensor]:
            inputs, others = (one.to(self._device) for one in crops.batch(random, _CROPS))
            logits, targets = self._learner(inputs), others[:, :-1]
            if self._objects:
                wanted, weights = targets.split(2, dim=1)
                losses = functional.binary_cross_entropy_with_logits(
                    logits, wanted, weights, reduction="none"
                )
            else:
                losses = -targets * logits.log_softmax(dim=1)
            return self._learner.gradients(
                (losses * others[:, -1:] if holding_out else losses).mean()
            )

        def step(rate: float) -> None:
            shares = (pool.map if self._device == "cpu" else map)(gradients, self._randoms)
            self._learner.step([sum(own[1:], own[0]) for own in zip(*shares, strict=True)], rate)

        # The network's operations are too small for PyTorch's threads, which mostly wait.
        threads = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(_SHARES + 1, initializer=_prepare_thread) as pool:
                for rate in rates:
                    tick()
                    with DEVICE_LOCK, torch.backends.cudnn.flags(True, deterministic=True):
                        pool.submit(step, rate).result()
        finally:
            torch.set_num_threads(threads)
        with DEVICE_LOCK:
            return dict(self._learner.layers())


def _prepare_thread() -> None:
    torch.get_num_threads()  # This sets a new thread up, which would undo the next line later.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
