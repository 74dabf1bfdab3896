"""The network in PyTorch, and its weights as `engine/instances/network.py` reads them."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

_FINE, _MIDDLE, _COARSE = 16, 32, 64


def _block(*widths, stride=1):
    layers = []
    for before, after in pairwise(widths):
        convolution = nn.Conv2d(before, after, 3, 1 if layers else stride, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.fine, self.fine_up = _block(16, _FINE, _FINE), _block(_FINE, _FINE, _FINE)
        self.middle = _block(_FINE, _MIDDLE, _MIDDLE, _MIDDLE, stride=2)
        self.middle_up = _block(_MIDDLE, _MIDDLE, _MIDDLE)
        self.coarse = _block(_MIDDLE, _COARSE, _COARSE, _COARSE, stride=2)
        self.lift_coarse = nn.Conv2d(_COARSE, 4 * _MIDDLE, 1)
        self.lift_middle = nn.Conv2d(_MIDDLE, 4 * _FINE, 1)
        self.head = nn.Conv2d(_FINE, 8, 1)

    def forward(self, inputs):
        fine = self.fine(functional.pixel_unshuffle(inputs, 2))
        middle = self.middle(fine)
        middle = middle + functional.pixel_shuffle(self.lift_coarse(self.coarse(middle)), 2)
        fine = fine + functional.pixel_shuffle(self.lift_middle(self.middle_up(middle)), 2)
        return functional.pixel_shuffle(self.head(self.fine_up(fine)), 2)

    @torch.no_grad()
    def matrices(self):
        """The weights by block and layer: a row per input by y, x and channel, then the bias."""
        found = {}
        for name, block in self.eval().named_children():
            layers = [block]
            if isinstance(block, nn.Sequential):
                layers = list(map(fuse_conv_bn_eval, block[::3], block[1::3]))
            for number, layer in enumerate(layers):
                rows = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)
                matrix = torch.vstack([rows, layer.bias])
                if name.startswith("lift"):  # Its columns go by y, x and channel too.
                    matrix = matrix.unflatten(1, (-1, 4)).transpose(1, 2).flatten(1)
                found[f"{name}.{number}"] = matrix.numpy().astype(np.float16)
        return found
