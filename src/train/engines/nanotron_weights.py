"""Weights between our layout and nanotron's, which joins matrices and interleaves RoPE."""

import torch
from torch import Tensor

from train.shape import EMBEDDING, FINAL_NORM, HEAD, Shape

_IN_A_LAYER = {
    "input_layernorm": ["input_layernorm"],
    "attn.qkv_proj": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attn.o_proj": ["self_attn.o_proj"],
    "post_attention_layernorm": ["post_attention_layernorm"],
    "mlp.gate_up_proj": ["mlp.gate_proj", "mlp.up_proj"],
    "mlp.down_proj": ["mlp.down_proj"],
}


def parts_by_name(shape: Shape) -> dict[str, list[str]]:
    """For each of nanotron's weights, ours that are stacked in it."""
    parts = {
        "model.token_position_embeddings.pp_block.token_embedding.weight": [EMBEDDING],
        "model.final_layer_norm.pp_block.weight": [FINAL_NORM],
        "model.lm_head.pp_block.weight": [HEAD],
    }
    for layer in range(shape.layers):
        for theirs, ours in _IN_A_LAYER.items():
            names = [f"model.layers.{layer}.{name}.weight" for name in ours]
            parts[f"model.decoder.{layer}.pp_block.{theirs}.weight"] = names
    return parts


def _regrouped(name: str, weight: Tensor, head_rows: tuple[int, int]) -> Tensor:
    """We rotate row i of a head with row i + half, and nanotron row 2i with row 2i + 1."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return weight
    return weight.view(-1, *head_rows, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def joined(parts: dict[str, Tensor], shape: Shape, rows: int) -> Tensor:
    """One of nanotron's weights, with zeros for the rows that pad a vocabulary."""
    halves = (2, shape.head_size // 2)
    whole = torch.cat([_regrouped(name, part, halves) for name, part in parts.items()])
    return torch.cat([whole, whole.new_zeros(rows - len(whole), *whole.shape[1:])])


def separated(whole: Tensor, rows: dict[str, int], shape: Shape) -> dict[str, Tensor]:
    """The reverse of `joined`."""
    pairs, sizes = (shape.head_size // 2, 2), list(rows.values())
    parts = zip(rows, torch.split(whole[: sum(sizes)], sizes), strict=True)
    return {name: _regrouped(name, part, pairs).clone() for name, part in parts}
