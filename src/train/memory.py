"""An estimate of one rank's memory, and the micro-batch that it allows."""

from dataclasses import dataclass

from train.layout import Layout, stage_layers
from train.run import Run

_USABLE = 0.85
_RUNTIME_BYTES = {"cpu": 0.5e9, "cuda": 2e9}
# Beyond these, a larger micro-batch is no faster: a GPU is full, and a CPU leaves its cache.
_ENOUGH_TOKENS = {"cpu": 2048, "cuda": 32768}
LOSS_CHUNK_TOKENS = {"cpu": 512, "cuda": 8192}


@dataclass(frozen=True)
class Footprint:
    """What decides a rank's memory, other than the micro-batch."""

    run: Run
    layout: Layout
    vocabulary: int
    device: str
    value_bytes: int
    capacity: int

    @property
    def keep_gathered(self) -> bool:
        """Whether FSDP has room for whole weights and gradients all through a step."""
        return self._gathered_bytes < self.capacity / 4

    @property
    def _gathered_bytes(self) -> int:
        return self.run.model.parameters(self.vocabulary) * (self.value_bytes + 4)

    def choose(self) -> tuple[int, bool]:
        """The micro-batch size, and whether to recompute activations."""
        run, pp = self.run, self.layout.pp
        own = run.batch_size // self.layout.dp
        # A pipeline idles while it fills, so it wants several micro-batches for each stage.
        most = min(_ENOUGH_TOKENS[self.device] // run.sequence_length, own // (4 * pp - 3))
        sizes = [size for size in range(max(most, 1), 0, -1) if own % size == 0]
        sizes = [run.micro_batch_size] if run.micro_batch_size else sizes
        modes = [run.activation_checkpointing is True]
        if run.activation_checkpointing == "auto" and self.layout.engine == "torch":
            modes.append(True)
        options = [(size, recompute) for recompute in modes for size in sizes]
        fitting = (option for option in options if self.bytes(*option) <= _USABLE * self.capacity)
        return next(fitting, options[-1])

    def bytes(self, micro_batch: int, recompute: bool) -> int:
        tokens = micro_batch * self.run.sequence_length
        by_engine = self._torch if self.layout.engine == "torch" else self._nanotron
        return int(by_engine(tokens, recompute) + _RUNTIME_BYTES[self.device])

    def _layer_activations(self, tokens: int) -> int:
        shape = self.run.model
        return tokens * self.value_bytes * (10 * shape.hidden + 4 * shape.intermediate)

    def _torch(self, tokens: int, recompute: bool) -> float:
        shape, dp = self.run.model, self.layout.dp
        # Weight, gradient and two moments in fp32; then the copy that the products use.
        state = shape.parameters(self.vocabulary) * 16 / dp
        if dp > 1 and self.keep_gathered:
            state += self._gathered_bytes
        layer = self._layer_activations(tokens) + shape.layer_parameters * self.value_bytes
        boundary = tokens * shape.hidden * self.value_bytes
        layers = shape.layers * boundary + 2 * layer if recompute else shape.layers * layer
        chunk = min(tokens, LOSS_CHUNK_TOKENS[self.device])
        return state + layers + self.vocabulary * (12 * chunk + 12 * shape.hidden)

    def _nanotron(self, tokens: int, _recompute: bool) -> float:
        shape, dp, tp, pp = self.run.model, self.layout.dp, self.layout.tp, self.layout.pp
        # Weight and gradient; in bf16 also an fp32 gradient and master weight. ZeRO-1 shards.
        per_parameter = 8 + (12 if self.value_bytes == 2 else 8) / dp
        stages = []
        for stage, layers in enumerate(stage_layers(shape, self.vocabulary, pp)):
            first, last = stage == 0, stage == pp - 1
            tables = (first + last) * self.vocabulary * shape.hidden
            state = (layers * shape.layer_parameters + tables) * per_parameter
            activations = (pp - stage) * layers * self._layer_activations(tokens)
            stages.append((state + activations + last * tokens * self.vocabulary * 12) / tp)
        return max(stages)
