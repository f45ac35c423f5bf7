"""A Mistral decoder. Its weights have transformers' names, so export renames nothing."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from train.model.attention import Mask, attend, attention_mask
from train.model.loss import Scorer, score, summed_loss
from train.shape import NORM_EPS, ROPE_BASE, Shape


class Weight(nn.Module):
    """A tensor that is stored in fp32 and used in the activations' precision."""

    def __init__(self, *size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size))


def project(x: Tensor, *matrices: Weight) -> Tensor:
    """Several projections of one input, as one product."""
    weights = [matrix.weight.to(x.dtype) for matrix in matrices]
    return functional.linear(x, torch.cat(weights) if len(weights) > 1 else weights[0])


def normalise(x: Tensor, gain: Tensor) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain.to(x.dtype), NORM_EPS)


def rotary_angles(length: int, head_size: int, device: torch.device) -> Tensor:
    """[length, 1, head size / 2], to broadcast over heads."""
    rates = 1 / ROPE_BASE ** (torch.arange(0, head_size, 2, device=device).float() / head_size)
    return torch.outer(torch.arange(length, device=device).float(), rates)[:, None]


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head_counts = [shape.heads, shape.kv_heads, shape.kv_heads]
        self.q_proj, self.k_proj, self.v_proj = (
            Weight(heads * shape.head_size, shape.hidden) for heads in self.head_counts
        )
        self.o_proj = Weight(shape.hidden, shape.hidden)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Mask) -> Tensor:
        heads = project(x, self.q_proj, self.k_proj, self.v_proj)
        heads = heads.view(*x.shape[:2], sum(self.head_counts), -1)
        queries, keys, values = torch.split(heads, self.head_counts, 2)
        queries, keys = _rotate(queries, cos, sin), _rotate(keys, cos, sin)
        mixed = attend(queries.transpose(1, 2), keys.transpose(1, 2), values.transpose(1, 2), mask)
        return project(mixed.transpose(1, 2).flatten(2), self.o_proj)


class GatedMLP(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gate_proj = Weight(shape.intermediate, shape.hidden)
        self.up_proj = Weight(shape.intermediate, shape.hidden)
        self.down_proj = Weight(shape.hidden, shape.intermediate)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = project(x, self.gate_proj), project(x, self.up_proj)
        return project(functional.silu(gate) * up, self.down_proj)


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.input_layernorm, self.self_attn = Weight(shape.hidden), Attention(shape)
        self.post_attention_layernorm, self.mlp = Weight(shape.hidden), GatedMLP(shape)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Mask) -> Tensor:
        x = x + self.self_attn(normalise(x, self.input_layernorm.weight), cos, sin, mask)
        output: Tensor = x + self.mlp(normalise(x, self.post_attention_layernorm.weight))
        return output


class Trunk(nn.Module):
    def __init__(self, shape: Shape, vocabulary: int) -> None:
        super().__init__()
        self.embed_tokens = Weight(vocabulary, shape.hidden)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.norm = Weight(shape.hidden)


class Decoder(nn.Module):
    """`separator` is the id at which attention stops, if documents are masked."""

    def __init__(
        self,
        shape: Shape,
        vocabulary: int,
        dtype: torch.dtype = torch.float32,
        separator: int | None = None,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.shape, self.dtype, self.separator, self.recompute = shape, dtype, separator, recompute
        self.model, self.lm_head = Trunk(shape, vocabulary), Weight(vocabulary, shape.hidden)
        self._normalise = normalise
        self._scorer: Scorer = score

    def compile_parts(self) -> None:
        """Layers share one compiled graph, so depth adds no compile time."""
        for layer in self.model.layers:
            layer.forward = torch.compile(layer.forward, dynamic=False)
        self._normalise = torch.compile(normalise, dynamic=False)
        self._scorer = torch.compile(score, dynamic=False)

    def forward(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        """The summed loss; or, without labels, the logits."""
        mask = attention_mask(inputs, self.shape, self.separator)
        angles = rotary_angles(inputs.shape[1], self.shape.head_size, inputs.device)
        context = angles.cos(), angles.sin(), mask
        x = functional.embedding(inputs, self.model.embed_tokens.weight).to(self.dtype)
        for layer in self.model.layers:
            if self.recompute:
                x = checkpoint(layer, x, *context, use_reentrant=False, preserve_rng_state=False)
            else:
                x = layer(x, *context)
        x = self._normalise(x, self.model.norm.weight)
        if labels is None:
            return project(x, self.lm_head)
        return summed_loss(x, self.lm_head.weight, labels, self._scorer)
