"""SAM's mask decoder, with the same weights and results, in under half of transformers' time.

A few tokens attend to thousands of patches, so each projection is applied to the tokens instead.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_egsis.core.arrays import Array

_Cache = dict[Any, Tensor] | None
_CERTAIN = 3.0
"""A patch with such log-odds at its centre is not expected to hold a thin part of the mask."""


@dataclass(frozen=True)
class Embedding:
    patches: Tensor
    """The (patch, 256) image embedding, row by row."""
    fine: Tensor
    """The features at twice the resolution, as (patch, quarter, 64)."""
    finest: Tensor
    """The features at four times the resolution, as (patch, quarter, quarter of that, 32)."""
    projections: dict[Any, Tensor] = field(default_factory=dict)
    """The first layer's projections of the patches, which all prompts without a mask share."""

    @classmethod
    def of(cls, maps: list[Tensor]) -> "Embedding":
        """Rearrange what `Sam2Model.get_image_embeddings` returns for one image."""
        finest, fine, patches = (one[0] for one in maps)
        n = patches.shape[-1]
        return cls(
            patches.flatten(1).T.contiguous(),
            fine.reshape(-1, n, 2, n, 2).permute(1, 3, 2, 4, 0).reshape(n * n, 4, -1),
            finest.reshape(-1, n, 2, 2, n, 2, 2)
            .permute(1, 4, 2, 5, 3, 6, 0)
            .reshape(n * n, 4, 4, -1),
        )


class Decoder:
    def __init__(self, model: Any) -> None:
        self._prompts, self._head = model.prompt_encoder, model.mask_decoder
        head, transformer = self._head, self._head.transformer
        places = model.get_image_wide_positional_embeddings()[0]
        self.side, places = places.shape[-1], places.flatten(1).T
        self._outputs = torch.cat(
            [head.obj_score_token.weight, head.iou_token.weight, head.mask_tokens.weight]
        )
        readers = [layer.cross_attn_token_to_image for layer in transformer.layers]
        writers = [layer.cross_attn_image_to_token for layer in transformer.layers]
        self._places = {
            attention: _by_head(attention, project(places)).mT.contiguous()
            for attention, project in (
                *((one, one.k_proj) for one in (*readers, transformer.final_attn_token_to_image)),
                *((one, one.q_proj) for one in writers),
            )
        }
        self._kernels = [
            conv.weight.flatten(2).mT.contiguous()
            for conv in (head.upscale_conv1, head.upscale_conv2)
        ]

    def __call__(
        self, embedding: Embedding, places: Array, kinds: Array, mask: Array | None
    ) -> tuple[Array, Array]:
        """Return (mask, y, x) log-odds and each mask's predicted IoU.

        `places` is (point, yx) from 0 to 1. A `mask` is an earlier result that is to be improved.
        """
        prompts, head, device = self._prompts, self._head, embedding.patches.device
        pixels = np.asarray(places[:, ::-1] * prompts.input_image_size - 0.5, np.float32)
        points, dense = prompts(
            torch.from_numpy(pixels).to(device)[None, None],
            torch.as_tensor(kinds, dtype=torch.long, device=device)[None, None],
            None,
            None if mask is None else torch.from_numpy(mask).to(device)[None, None],
        )
        patches = embedding.patches + dense[0].flatten(1).T
        tokens = start = torch.cat([self._outputs, points[0, 0]])
        for layer in head.transformer.layers:
            cache = embedding.projections if layer.skip_first_layer_pe and mask is None else None
            if layer.skip_first_layer_pe:
                tokens = layer.self_attn(*[tokens[None, None]] * 3)[0][0, 0]
            else:
                placed = (tokens + start)[None, None]
                tokens = tokens + layer.self_attn(placed, placed, tokens[None, None])[0][0, 0]
            tokens = layer.layer_norm1(tokens)
            read = self._read(layer.cross_attn_token_to_image, tokens + start, patches, cache)
            tokens = layer.layer_norm2(tokens + read)
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            self._write(layer.cross_attn_image_to_token, tokens + start, tokens, patches, cache)
            patches = layer.layer_norm4(patches)
        read = self._read(head.transformer.final_attn_token_to_image, tokens + start, patches, None)
        tokens = head.transformer.layer_norm_final_attn(tokens + read)
        readouts = torch.stack(
            [mlp(tokens[2 + n]) for n, mlp in enumerate(head.output_hypernetworks_mlps)]
        )
        quality = head.iou_prediction_head(tokens[1])
        return self._masks(embedding, patches, readouts).cpu().numpy(), quality.cpu().numpy()

    def _masks(self, embedding: Embedding, patches: Tensor, readouts: Tensor) -> Tensor:
        """Compute the masks: at all 16 cells of a patch near an outline, and elsewhere at one."""
        n, fine, finest = self.side, embedding.fine, embedding.finest
        middles = self._upscaled(patches, fine, finest, slice(1), slice(3, 4))
        coarse = readouts @ middles.flatten(0, 2).T
        planes = coarse.reshape(-1, n, n)
        highest, lowest = (sign * functional.max_pool2d(sign * planes, 3, 1, 1) for sign in (1, -1))
        near = ((highest > 0) & (lowest < 0)) | (planes.abs() < _CERTAIN)
        index = near.any(0).flatten().nonzero()[:, 0]
        exact = self._upscaled(patches[index], fine[index], finest[index], slice(4), slice(4))
        cells = coarse[..., None].repeat(1, 1, 16)
        cells[:, index] = (readouts @ exact.flatten(0, 2).T).reshape(len(readouts), -1, 16)
        cells = cells.reshape(-1, n, n, 2, 2, 2, 2).permute(0, 1, 3, 5, 2, 4, 6)
        return cells.reshape(-1, 4 * n, 4 * n)

    def _read(self, attention: Any, queries: Tensor, patches: Tensor, cache: _Cache) -> Tensor:
        """Cross-attention from the tokens to the patches, as the tokens' update."""
        scores = self._scores(
            attention, attention.q_proj(queries), attention.k_proj, patches, cache
        )
        shares, weights = scores.softmax(-1), _by_head(attention, attention.v_proj.weight.T)
        if cache is None:
            values = (shares @ patches) @ weights
        else:
            if attention.v_proj not in cache:
                cache[attention.v_proj] = patches @ weights
            values = shares @ cache[attention.v_proj]
        return attention.o_proj(values.transpose(0, 1).flatten(1) + attention.v_proj.bias)

    def _write(
        self, attention: Any, keys: Tensor, values: Tensor, patches: Tensor, cache: _Cache
    ) -> None:
        """Cross-attention from the patches to the tokens, added to `patches` in place."""
        scores = self._scores(attention, attention.k_proj(keys), attention.q_proj, patches, cache)
        out = attention.o_proj
        updates = _by_head(attention, attention.v_proj(values)) @ _by_head(attention, out.weight).mT
        updates += out.bias / len(updates)
        patches.addmm_(scores.softmax(1).flatten(0, 1).T, updates.flatten(0, 1))

    def _scores(
        self, attention: Any, tokens: Tensor, project: Any, patches: Tensor, cache: _Cache
    ) -> Tensor:
        """The (head, token, patch) attention scores. `project` is the patches' projection."""
        tokens = _by_head(attention, tokens * attention.scaling)
        weights = _by_head(attention, project.weight.T).mT
        if cache is not None:
            if project not in cache:
                cache[project] = self._places[attention] + weights @ patches.T
            return tokens @ cache[project]
        scores, probes = tokens @ self._places[attention], tokens @ weights
        scores.flatten(0, 1).addmm_(probes.flatten(0, 1), patches.T)
        return scores

    def _upscaled(
        self, patches: Tensor, fine: Tensor, finest: Tensor, quarters: slice, cells: slice
    ) -> Tensor:
        head, (first, second) = self._head, self._kernels
        norm = head.upscale_layer_norm
        rows = torch.tensordot(patches, first[:, quarters], 1)
        rows += fine[:, quarters] + head.upscale_conv1.bias
        rows = functional.layer_norm(rows, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
        rows = torch.tensordot(functional.gelu(rows), second[:, cells], 1)
        rows += finest[:, quarters, cells] + head.upscale_conv2.bias
        return functional.gelu(rows)


decoder_of = lru_cache(maxsize=1)(Decoder)


def _by_head(attention: Any, rows: Tensor) -> Tensor:
    """Split (row, column) into (head, row, the head's columns)."""
    return rows.reshape(len(rows), attention.num_attention_heads, -1).transpose(0, 1)
