"""Every change that is made to nanotron 0.4. Importing this module applies the first three.

Each function says what fails without it. They alter the process, so only ranks import this.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from train.model.attention import attend
from train.model.decoder import rotary_angles

HAS_FLASH_ATTENTION = torch.cuda.is_available() and find_spec("flash_attn_2_cuda") is not None


def _module(name: str, **members: Any) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def _keep_wandb_out() -> None:
    """nanotron reports to Weights & Biases whenever it can import it."""
    sys.modules["wandb"] = None  # type: ignore[assignment]


def _break_import_cycle() -> None:
    """Its logging and its config import each other, for the sake of one annotation."""
    _module("nanotron.config")
    _module("nanotron.config.config", LoggingArgs=object)
    import_module("nanotron.logging")
    del sys.modules["nanotron.config"], sys.modules["nanotron.config.config"]


def _attention(q: Tensor, k: Tensor, v: Tensor, max_seqlen_q: int, **_: Any) -> Tensor:
    """Our sequences are packed to one length, so variable-length attention is the causal kind."""
    q, k, v = (x.view(-1, max_seqlen_q, *x.shape[1:]).transpose(1, 2) for x in (q, k, v))
    return attend(q, k, v, mask=None).transpose(1, 2).flatten(0, 1)


class _InterleavedRotary(torch.nn.Module):
    def __init__(self, dim: int, interleaved: bool) -> None:
        super().__init__()
        assert interleaved
        self._head_size = dim

    def forward(self, q: Tensor, kv: Tensor) -> tuple[Tensor, Tensor]:
        angles = rotary_angles(q.shape[1], self._head_size, q.device)
        turn = torch.polar(torch.ones_like(angles), angles)

        def rotated(x: Tensor) -> Tensor:
            pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
            return torch.view_as_real(pairs * turn).flatten(-2).to(x.dtype)

        return rotated(q), torch.stack([rotated(kv[:, :, 0]), kv[:, :, 1]], 2)


def _rms_norm(x: Tensor, weight: Tensor, _bias: None, eps: float, **_: Any) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, eps)


def _stand_in_for_flash_attention() -> None:
    """Its model imports flash-attn, which needs a GPU and a long build."""
    _module("flash_attn", bert_padding=None)
    _module(
        "flash_attn.flash_attn_interface",
        flash_attn_varlen_func=_attention,
        flash_attn_with_kvcache=None,
    )
    _module("flash_attn.layers.rotary", RotaryEmbedding=_InterleavedRotary)
    _module("flash_attn.ops.triton.layer_norm", layer_norm_fn=_rms_norm)


_keep_wandb_out()
_break_import_cycle()
if not HAS_FLASH_ATTENTION:
    _stand_in_for_flash_attention()
# Its tensor-parallel layers assert this. The launcher sets it too, before CUDA starts.
os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"

from nanotron import distributed as nanotron_distributed  # noqa: E402
from nanotron import trainer  # noqa: E402
from nanotron.models import llama  # noqa: E402
from nanotron.parallel import ParallelContext  # noqa: E402
from nanotron.parallel.pipeline_parallel.p2p import P2P  # noqa: E402


def _nothing(*_: Any, **__: Any) -> None:
    pass


class _CudaMeansCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def moved(value: Any) -> Any:
            names_cuda = isinstance(value, str | torch.device) and str(value) == "cuda"
            return "cpu" if names_cuda else value

        return func(*map(moved, args), **{key: moved(v) for key, v in (kwargs or {}).items()})


@contextmanager
def _built_on(device: torch.device) -> Iterator[None]:
    """It names "cuda" wherever it allocates. The rotary table that it fills is for generation."""
    ParallelContext.set_device = trainer.log_memory = _nothing
    llama.RotaryEmbedding.init_rotary_embeddings = _nothing
    if device.type == "cuda":
        yield
    else:
        with _CudaMeansCpu():
            yield


def _send_without_waiting() -> Callable[[], None]:
    """On gloo a send waits for its receiver, and 1F1B has two stages that send at once."""
    pending: list[Any] = []

    def send(tensor: Tensor, **where: Any) -> None:
        pending.append(distributed.isend(tensor.clone(), **where))

    def send_tensors(p2p: Any, tensors: list[Tensor], **where: Any) -> None:
        pending.extend(p2p.isend_tensors(tensors, **where))

    def finish() -> None:
        while pending:
            pending.pop().wait()

    nanotron_distributed.send, P2P.send_tensors = send, send_tensors
    return finish


def _use_torch_attention_in_fp32(dtype: torch.dtype) -> None:
    """flash-attn's kernel takes only 16-bit values."""
    if dtype == torch.float32:
        llama.flash_attn_varlen_func = _attention


class _NoSchedule:
    """Its scheduler repeats step 0's rate after a resume. The loop sets each step's instead."""

    step = _nothing


class Trainer(trainer.DistributedTrainer):  # type: ignore[misc]
    """nanotron's trainer, with our weights and stages, driven one step at a time."""

    def __init__(
        self,
        config: Any,
        device: torch.device,
        vocabulary: int,
        stage_layers: list[int],
        initialise: Callable[[Any], None],
    ) -> None:
        self._device, self._vocabulary = device, vocabulary
        self._stage_layers, self._initialise = stage_layers, initialise
        self.post_train_step = _send_without_waiting() if device.type == "cpu" else _nothing
        _use_torch_attention_in_fp32(config.model.dtype)
        trainer.get_config_from_file = lambda given, **_: given  # It takes only a path.
        trainer.lr_scheduler_builder = lambda **_: _NoSchedule()
        with _built_on(device):
            super().__init__(config, model_class=self._staged_model)
        # What its own loop would set before the first step.
        self.pipeline_engine = config.parallelism.pp_engine
        self.pipeline_engine.nb_microbatches = self.n_micro_batches_per_batch
        model = self.unwrapped_model
        model.module_id_to_prefix = {id(m): f"{n}." if n else "" for n, m in model.named_modules()}

    def _staged_model(self, **arguments: Any) -> Any:
        """Its own placement can leave a stage without weights, when the output head is large."""
        whole = llama.LlamaForTraining(**arguments)
        model, last = whole.model, len(self._stage_layers) - 1
        stages = [stage for stage, count in enumerate(self._stage_layers) for _ in range(count)]
        ends = (model.final_layer_norm, model.lm_head, model.cast_to_fp32, whole.loss)
        blocks = (model.token_position_embeddings, *model.decoder, *ends)
        for block, stage in zip(blocks, (0, *stages, *[last] * len(ends)), strict=True):
            block.build_and_set_rank = lambda _, own=block.build_and_set_rank, at=stage: own(at)
        model.p2p.device = self._device
        return whole

    def _load_model_checkpoint(self, model: Any) -> Any:
        """Its own initialisation gives all tensor-parallel shards the same values, for good."""
        whole = getattr(model, "module", model)
        whole.output_pp_rank = len(self._stage_layers) - 1
        self.init_checkpoint_path = None
        self._initialise(whole)
        if hasattr(whole.model.lm_head, "pp_block"):
            self._hide_padding(whole.model.lm_head.pp_block)
        return model

    def _hide_padding(self, head: Any) -> None:
        """It pads the vocabulary to a multiple of tp, and would count the padding in the loss."""
        rows = len(head.weight)
        ids = torch.arange(rows, device=self._device) + rows * self.parallel_context.tp_pg.rank()
        if (padding := ids >= self._vocabulary).any():
            head.register_forward_hook(lambda _, __, out: out.masked_fill(padding, -torch.inf))
