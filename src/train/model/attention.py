"""Which tokens see which, and the fused kernel that suits that rule and the device."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import flex_attention as flex

from train.shape import Shape

Mask = Tensor | flex.BlockMask | None
"""None is plain causal attention, which has the fastest kernels."""
Rule = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

# Only compiled is FlexAttention fused.
_flex_attention = torch.compile(flex.flex_attention, dynamic=False)
_block_mask = torch.compile(flex.create_block_mask, dynamic=False)


def visibility(inputs: Tensor, window: int, separator: int | None) -> Rule:
    """An end marker opens the next document, since it is the input that predicts its first id."""
    documents = None if separator is None else (inputs == separator).cumsum(1)

    def sees(row: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        near = (key <= query) & (query - key < window)
        return near if documents is None else near & (documents[row, query] == documents[row, key])

    return sees


def attention_mask(inputs: Tensor, shape: Shape, separator: int | None) -> Mask:
    if separator is None and inputs.shape[1] <= shape.window:
        return None
    rule = visibility(inputs, shape.window, separator)
    # FlexAttention has no backward pass on a CPU, and no kernel for the smallest heads.
    fused = inputs.is_cuda and shape.head_size >= 16
    return block_mask(rule, inputs) if fused else dense_mask(rule, inputs)


def block_mask(rule: Rule, inputs: Tensor) -> flex.BlockMask:
    rows, length = inputs.shape
    return _block_mask(rule, rows, None, length, length, device=inputs.device)


def dense_mask(rule: Rule, inputs: Tensor) -> Tensor:
    rows, places = (torch.arange(size, device=inputs.device) for size in inputs.shape)
    return rule(rows[:, None, None, None], rows[:1], places[:, None], places)


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Mask) -> Tensor:
    """All are [batch, heads, length, head size]; keys and values may have fewer heads."""
    if isinstance(mask, flex.BlockMask):
        return _flex_attention(queries, keys, values, block_mask=mask, enable_gqa=True)
    if queries.is_cuda and queries.dtype == torch.float32:
        # The only fused kernel for fp32 lacks grouped heads, and the fallback holds all scores.
        copies = queries.shape[1] // keys.shape[1]
        keys, values = (x.repeat_interleave(copies, 1) for x in (keys, values))
    return functional.scaled_dot_product_attention(
        queries, keys, values, mask, is_causal=mask is None, enable_gqa=keys.shape != queries.shape
    )
