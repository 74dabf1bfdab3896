"""The U-Net of `engine/network/unet.py` in PyTorch, and the optimizer that changes its weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_egsis.engine.network.unet import Layers, block_of

_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
"""The polynomial that raises small singular values, and how often it is applied."""
_PLAIN_RATE = 0.3
"""Adam's learning rate for the biases and the head, relative to that of the other weights."""
_DECAY = 0.02


class Learner:
    """The hidden layers learn by Muon (Jordan et al., 2024), and the rest by Adam.

    Muon moves a matrix equally far in all directions of its gradient. A network this small then
    needs far fewer steps than with Adam.
    """

    def __init__(self, layers: Layers, device: str = "cpu") -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(np.ascontiguousarray(values), device=device, requires_grad=True)

        self._weights = {name: tensor(matrix[:-1].T) for name, matrix in layers.items()}
        self._biases = {name: tensor(matrix[-1]) for name, matrix in layers.items()}
        self._hidden = [weights for name, weights in self._weights.items() if name != "head.0"]
        self._plain = [self._weights["head.0"], *self._biases.values()]
        self._momenta = [torch.zeros_like(weights) for weights in self._hidden]
        self._adam = torch.optim.Adam(self._plain, betas=(_MOMENTUM, 0.99), foreach=True)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Map (crop, plane, y, x) inputs to (crop, output, y, x) logits."""
        cells = functional.pixel_unshuffle(inputs, 2).contiguous(memory_format=torch.channels_last)
        fine = self._through(cells, "fine")
        middle = self._through(fine, "middle", stride=2)
        middle = middle + self._doubled(self._through(middle, "coarse", stride=2), "lift_coarse.0")
        fine = fine + self._doubled(self._through(middle, "middle_up"), "lift_middle.0")
        found = self._mixed(self._through(fine, "fine_up"), "head.0")
        return functional.pixel_shuffle(found.permute(0, 3, 1, 2), 2)

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        """The gradients for `step`. Several threads may compute them at once."""
        return torch.autograd.grad(loss, [*self._hidden, *self._plain])

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Move each hidden matrix by `rate` in every direction."""
        with torch.no_grad():
            directions = []
            for momentum, gradient in zip(self._momenta, gradients, strict=False):
                # An idle unit's momentum would decay to subnormal numbers, which are very slow.
                momentum.lerp_(gradient, 1 - _MOMENTUM).add_(1e-15)
                directions.append(gradient.lerp(momentum, _MOMENTUM))
            for weights, direction in zip(self._hidden, _orthogonalised(directions), strict=True):
                weights.mul_(1 - _DECAY * rate).sub_(direction, alpha=rate)
        for values, gradient in zip(self._plain, gradients[len(self._hidden) :], strict=True):
            values.grad = gradient
        self._adam.param_groups[0]["lr"] = _PLAIN_RATE * rate
        self._adam.step()

    def layers(self) -> Layers:
        """A copy of the weights, rounded to the 16 bits that files keep."""
        joined = {n: torch.vstack([w.T, self._biases[n]]) for n, w in self._weights.items()}
        return {name: one.detach().half().float().cpu().numpy() for name, one in joined.items()}

    def _through(self, values: Tensor, block: str, stride: int = 1) -> Tensor:
        layers = zip(block_of(self._weights, block), block_of(self._biases, block), strict=True)
        for number, (weights, bias) in enumerate(layers):
            kernel = weights.view(len(weights), 3, 3, -1).permute(0, 3, 1, 2)
            values = functional.conv2d(values, kernel, bias, 1 if number else stride, 1).relu_()
        return values

    def _mixed(self, values: Tensor, name: str) -> Tensor:
        """Apply a 1 × 1 layer, and give the result with its channels last."""
        return functional.linear(
            values.permute(0, 2, 3, 1), self._weights[name], self._biases[name]
        )

    def _doubled(self, values: Tensor, name: str) -> Tensor:
        count, _, height, width = values.shape
        cells = self._mixed(values, name).view(count, height, width, 2, -1).transpose(2, 3)
        return cells.reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


def _orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """The matrices with all their singular values set to about 1, by Newton and Schulz's iteration.

    It runs on each matrix's product with its transpose, which is far smaller than the matrix.
    """
    wide = [one.T if len(one) > one.shape[1] else one for one in matrices]
    found = list(matrices)
    for size in {len(one) for one in wide}:
        alike = [n for n, one in enumerate(wide) if len(one) == size]
        grams = torch.stack([wide[n] @ wide[n].T for n in alike])
        norms = grams.flatten(1).norm(dim=1)[:, None, None] + 1e-18
        identity = torch.eye(size, device=grams.device)
        grams, product = grams / norms + 1e-6 * identity, identity * norms.rsqrt()
        for _ in range(_ITERATIONS):
            a, b, c = _QUINTIC
            factor = torch.baddbmm(grams, grams, grams, beta=b, alpha=c) + a * identity
            grams, product = factor @ grams @ factor, factor @ product
        for n, own in zip(alike, product, strict=True):
            found[n] = own @ matrices[n] if wide[n] is matrices[n] else matrices[n] @ own.T
    return found
