"""A model's dimensions, and what follows from them: its tensors and its arithmetic."""

import math
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from corpora.errors import suggestion
from corpora.settings import Settings, read_yaml

MINERVA_VOCABULARY = 32768
ROPE_BASE, NORM_EPS, INIT_STD = 10_000.0, 1e-5, 0.02
EMBEDDING, FINAL_NORM, HEAD = "model.embed_tokens.weight", "model.norm.weight", "lm_head.weight"


@cache
def presets() -> dict[str, dict[str, str]]:
    """The shipped shapes, by name."""
    return dict(read_yaml(Path(__file__).with_name("presets.yaml")))


def preset(value: Any) -> Any:
    """The dimensions that a name, or a block with a `preset` key, stands for."""
    block = {"preset": value} if isinstance(value, str) else value
    if not isinstance(block, dict) or "preset" not in block:
        return block
    name = str(block["preset"])
    if name.lower() not in presets():
        raise ValueError(f"there is no preset '{name}'. {suggestion(name, presets())}")
    return presets()[name.lower()] | {key: v for key, v in block.items() if key != "preset"}


class Shape(Settings):
    """A Mistral-style decoder with untied embeddings."""

    layers: int = Field(ge=1, le=1024)
    """Decoder layers."""
    hidden: int = Field(ge=2, le=1 << 16)
    """The width of the residual stream."""
    intermediate: int = Field(ge=1, le=1 << 18)
    """The width of the gated MLP."""
    heads: int = Field(ge=1)
    """Query heads."""
    kv_heads: int = Field(ge=1)
    """Key and value heads."""
    window: int = Field(default=2048, ge=1)
    """How many tokens, itself included, a token attends to."""
    context: int = Field(default=16384, ge=2, le=1 << 20)
    """The longest text that the exported model declares."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.hidden % (2 * self.heads):
            raise ValueError(f"hidden must be a multiple of {2 * self.heads}, twice the heads")
        if self.heads % self.kv_heads:
            raise ValueError(f"heads ({self.heads}) must be a multiple of kv_heads")
        return self

    @property
    def head_size(self) -> int:
        return self.hidden // self.heads

    def layer_tensors(self) -> dict[str, tuple[int, ...]]:
        """The size of each weight in a layer."""
        hidden, keys = self.hidden, self.kv_heads * self.head_size
        return {
            "input_layernorm.weight": (hidden,),
            "self_attn.q_proj.weight": (hidden, hidden),
            "self_attn.k_proj.weight": (keys, hidden),
            "self_attn.v_proj.weight": (keys, hidden),
            "self_attn.o_proj.weight": (hidden, hidden),
            "post_attention_layernorm.weight": (hidden,),
            "mlp.gate_proj.weight": (self.intermediate, hidden),
            "mlp.up_proj.weight": (self.intermediate, hidden),
            "mlp.down_proj.weight": (hidden, self.intermediate),
        }

    def tensors(self, vocabulary: int) -> dict[str, tuple[int, ...]]:
        """The size of every weight, under the name that transformers gives it."""
        layers = {
            f"model.layers.{number}.{name}": size
            for number in range(self.layers)
            for name, size in self.layer_tensors().items()
        }
        table = (vocabulary, self.hidden)
        return {EMBEDDING: table, **layers, FINAL_NORM: (self.hidden,), HEAD: table}

    @property
    def layer_parameters(self) -> int:
        return sum(map(math.prod, self.layer_tensors().values()))

    def parameters(self, vocabulary: int) -> int:
        return sum(map(math.prod, self.tensors(vocabulary).values()))

    def flops_per_token(self, vocabulary: int, length: int) -> float:
        """Forward and backward, counting only the keys that causal attention can see."""
        window = min(self.window, length)
        mean_keys = window - window * (window - 1) / (2 * length)
        multiplied = self.layers * self.layer_parameters + vocabulary * self.hidden
        return 6 * multiplied + 12 * self.layers * self.hidden * mean_keys
