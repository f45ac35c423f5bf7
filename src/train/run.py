"""The run file: every key that a user can write, with its default."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from corpora.resources import Slurm
from corpora.settings import AnyCase, Count, Settings, SettingsFile, short_for
from train.shape import Shape, preset

_Fraction = Annotated[float, Field(ge=0, lt=1)]


def _steps_or_percentage(value: Any) -> str:
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"\d{1,15}|(100|\d?\d(\.\d+)?)%", text):
        raise ValueError(f"'{value}' is unclear. Write a number of steps, or a share such as 2%.")
    return text


def _switch(value: Any) -> Any:
    words = {"auto": "auto", "true": True, "yes": True, "false": False, "no": False}
    if str(value).lower() not in words:
        raise ValueError("expected auto, true or false")
    return words[str(value).lower()]


_Span = Annotated[str, BeforeValidator(_steps_or_percentage, json_schema_input_type=str | int)]
_Switch = Annotated[bool | Literal["auto"], BeforeValidator(_switch)]


class Optimizer(Settings):
    """How gradients change the weights. The defaults are Minerva's."""

    name: Annotated[Literal["adamw", "muon"], AnyCase] = "adamw"
    """`muon` trains the layers' matrices with Muon, and the other weights with AdamW."""
    lr: float = Field(default=2e-4, gt=0, lt=1e31)
    """The peak learning rate. Muon's updates are scaled to AdamW's size."""
    embedding_lr_scale: float = Field(default=1, gt=0, le=1000)
    """The input embedding's learning rate, as a multiple of `lr`."""
    betas: tuple[_Fraction, _Fraction] = (0.9, 0.95)
    """AdamW's decay rates."""
    eps: float = Field(default=1e-8, gt=0)
    """AdamW's epsilon."""
    momentum: _Fraction = 0.95
    """Muon's momentum."""
    weight_decay: float = Field(default=0, ge=0)
    """Decoupled decay of all weights but the input embedding and the norms."""
    clip: float = Field(default=1, gt=0)
    """The largest gradient norm."""


class Schedule(Settings):
    """How the learning rate moves."""

    name: Annotated[Literal["cosine", "wsd"], AnyCase] = "cosine"
    """After the warm-up: a cosine; or stable, then a linear decay."""
    warmup: _Span = "2%"
    """Steps, or a percentage of them, in which the rate rises from zero."""
    decay: _Span = "40%"
    """For `wsd`: the last steps, in which the rate falls."""
    final: float | None = Field(default=None, ge=0, le=1)
    """The rate at the end, as a fraction of the peak: 0.1 for cosine and 0 for wsd if absent."""

    def factor(self, step: int, steps: int) -> float:
        """The share of the peak rate at a step, counted from 1. It is never zero."""
        warmup = _span_steps(self.warmup, steps)
        if step <= warmup:
            return step / warmup
        if self.name == "cosine":
            height = (1 + math.cos(math.pi * (step - warmup - 1) / (steps - warmup))) / 2
        else:
            decay = min(_span_steps(self.decay, steps), steps - warmup)
            height = min(1, (steps - step + 1) / (decay + 1))
        final = {"cosine": 0.1, "wsd": 0}[self.name] if self.final is None else self.final
        return final + (1 - final) * height


def _span_steps(span: str, steps: int) -> int:
    return math.ceil(steps * float(span[:-1]) / 100 - 1e-9) if "%" in span else int(span)


class Parallel(Settings):
    """The layout: dp x tp x pp ranks, one to a device."""

    dp: int | None = Field(default=None, ge=1, le=1 << 16)
    """Data-parallel replicas. If absent, as many as the GPUs allow; one on a CPU."""
    tp: int = Field(default=1, ge=1)
    """Ranks that share each layer."""
    pp: int = Field(default=1, ge=1)
    """Pipeline stages."""


class Run(SettingsFile):
    """All that decides a trained model."""

    corpus: str = Field(min_length=1)
    """The folder of a built corpus."""
    model: Annotated[Shape, BeforeValidator(preset, json_schema_input_type=str | dict[str, Any])]
    """A preset; or dimensions; or `preset` and the dimensions that differ from it."""
    sequence_length: Annotated[Count, Field(ge=2)] = 2048
    """Tokens in a sequence."""
    batch_size: Annotated[Count, Field(le=1 << 20)] = 256
    """Sequences a step, over all ranks."""
    micro_batch_size: Count | None = None
    """Sequences in one forward pass. If absent, it is derived from the device's memory."""
    steps: Count | None = None
    """The run's length in steps."""
    tokens: Count | None = None
    """The run's length in tokens."""
    epochs: float | None = Field(default=None, gt=0, le=1e6)
    """The run's length in passes over the corpus; 1 if no length is given."""
    optimizer: Annotated[Optimizer, short_for("name", Optimizer)] = Optimizer()
    """An optimizer's name, or a block."""
    schedule: Annotated[Schedule, short_for("name", Schedule)] = Schedule()
    """A schedule's name, or a block."""
    document_masks: bool = False
    """Whether attention stops at the start of a token's own document."""
    precision: Annotated[Literal["auto", "fp32", "bf16"], AnyCase] = "auto"
    """`auto` is bf16 where the device has it. The optimizer's weights are always fp32."""
    parallel: Parallel = Parallel()
    """The layout."""
    engine: Annotated[Literal["auto", "torch", "nanotron"], AnyCase] = "auto"
    """`auto` is nanotron when tp or pp is above 1, and torch otherwise."""
    compile: _Switch = "auto"
    """Whether the torch engine compiles. `auto` does on a GPU, and for long runs on a CPU."""
    activation_checkpointing: _Switch = "auto"
    """Whether layers are recomputed to save memory. `auto` does if nothing else fits."""
    checkpoint_every: Count = 500
    """Steps between checkpoints. The last step is always saved."""
    keep_checkpoints: Count = 2
    """How many of the latest checkpoints stay."""
    heldout_every: Count | None = None
    """Steps between held-out measurements; a tenth of the run if absent."""
    heldout_tokens: Count | None = None
    """The most tokens of each section in a measurement. If absent, it suits the run's length."""
    tensorboard: bool = False
    """Whether to write TensorBoard events too."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Decides the first weights and the order of the data."""
    slurm: Slurm | None = None
    """Resources for `--slurm`."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        given = [key for key in ("steps", "tokens", "epochs") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each set the run's length. Keep one.")
        if self.sequence_length > self.model.context:
            raise ValueError(
                f"sequence_length is over the model's context of {self.model.context}. "
                "Lower it, or raise model.context."
            )
        return self

    @property
    def step_tokens(self) -> int:
        """Tokens in one step's batch."""
        return self.batch_size * self.sequence_length
