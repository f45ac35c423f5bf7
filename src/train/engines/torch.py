"""The torch engine: one device, or data parallelism with FSDP2."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch.distributed import fsdp
from torch.distributed.checkpoint import state_dict_loader, state_dict_saver
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from train.engines import Engine
from train.engines.groups import parameter_groups, set_lr
from train.engines.muon import Muon
from train.model.decoder import Decoder
from train.model.weights import initial_weight
from train.plan import Plan
from train.ranks import Ranks

# cuDNN's kernel is the one that uses Hopper's own instructions.
_GPU_ATTENTION = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


class TorchEngine(Engine):
    def __init__(self, plan: Plan, ranks: Ranks) -> None:
        self._plan, self._ranks, self.replica = plan, ranks, ranks.own
        run, on_gpu = plan.run, ranks.device.type == "cuda"
        masked = run.document_masks or run.sequence_length > run.model.window
        self.attention = "FlexAttention" if masked and on_gpu else "torch SDPA"
        separator = plan.eos_id if run.document_masks else None
        with torch.device("meta"):
            self.model = Decoder(
                run.model, plan.vocabulary, plan.dtype, separator, plan.activation_checkpointing
            )
        # Graphs of earlier runs in this process would count against the limit on recompiling.
        torch.compiler.reset()
        if plan.compile:
            self.model.compile_parts()
        if ranks.count > 1:
            self._shard()
        self.model.to_empty(device=ranks.device)
        self._parameters = dict(self.model.named_parameters())
        with torch.no_grad():
            for name, parameter in self._parameters.items():
                whole = initial_weight(name, tuple(parameter.shape), run.seed).to(ranks.device)
                parameter.copy_(_sharded_like(parameter, whole))
        self._optimizers = self._make_optimizers()

    def _shard(self) -> None:
        mesh = init_device_mesh(self._ranks.device.type, (self._ranks.count,))
        precision = fsdp.MixedPrecisionPolicy(
            self._plan.dtype, torch.float32, cast_forward_inputs=False
        )
        reshard = not self._plan.keep_gathered
        for layer in self.model.model.layers:
            fsdp.fully_shard(layer, mesh=mesh, mp_policy=precision, reshard_after_forward=reshard)
        fsdp.fully_shard(self.model, mesh=mesh, mp_policy=precision, reshard_after_forward=False)

    def _make_optimizers(self) -> list[torch.optim.Optimizer]:
        settings, others = self._plan.run.optimizer, dict(self._parameters)
        optimizers: list[torch.optim.Optimizer] = []
        if settings.name == "muon":
            names = [name for name in others if name.endswith("_proj.weight")]
            groups = parameter_groups([(name, others.pop(name)) for name in names], settings)
            optimizers.append(Muon(groups, settings.momentum, self._plan.dtype))
        groups = parameter_groups(others.items(), settings)
        adamw = torch.optim.AdamW(groups, betas=settings.betas, eps=settings.eps, fused=True)
        return [*optimizers, adamw]

    def _kernels(self) -> AbstractContextManager[Any]:
        on_gpu = self._ranks.device.type == "cuda"
        return sdpa_kernel(_GPU_ATTENTION, set_priority=True) if on_gpu else nullcontext()

    def step(self, rows: Tensor, lr: float) -> tuple[float, float]:
        rows = rows.to(self._ranks.device)
        targets = rows[:, 1:].numel()
        total = torch.zeros((), device=rows.device)
        for number, micro in enumerate(torch.split(rows, self._plan.micro_batch_size), 1):
            if isinstance(self.model, fsdp.FSDPModule) and self._plan.keep_gathered:
                last = number == self._plan.micro_batches
                self.model.set_requires_gradient_sync(last)
                self.model.set_reshard_after_backward(last)
            with self._kernels():
                loss = self.model(micro[:, :-1].contiguous(), micro[:, 1:].contiguous()) / targets
                loss.backward()
            total += loss.detach()
        clip = self._plan.run.optimizer.clip
        norm = torch.nn.utils.clip_grad_norm_(self._parameters.values(), clip, foreach=True)
        self._apply_gradients(lr)
        return total.item() / self._ranks.count, _whole(norm).item()

    def _apply_gradients(self, lr: float) -> None:
        for optimizer in self._optimizers:
            set_lr(optimizer, lr)
            optimizer.step()
            optimizer.zero_grad()

    @torch.no_grad()
    def summed_loss(self, inputs: Tensor, labels: Tensor) -> float:
        device = self._ranks.device
        # On a CPU, compiling the layers again without gradients would cost more than it saves.
        stance = "force_eager" if device.type == "cpu" else "default"
        with torch.compiler.set_stance(stance), self._kernels():
            loss = float(self.model(inputs.to(device), labels.to(device)))
        for module in self.model.modules():
            if isinstance(module, fsdp.FSDPModule):
                module.reshard()
        return loss

    def _state(self) -> dict[str, Tensor]:
        """Keyed by the weights' names and nothing else, so any number of ranks can read it."""
        state = {}
        for name, parameter in self._parameters.items():
            state[name] = parameter.detach()
            for optimizer in self._optimizers:
                state |= {f"{name}/{k}": v for k, v in optimizer.state.get(parameter, {}).items()}
        return state

    def save(self, folder: Path) -> None:
        with warnings.catch_warnings(action="ignore"):  # One process is meant.
            state_dict_saver.save(self._state(), checkpoint_id=folder, no_dist=self._alone)

    def load(self, folder: Path) -> None:
        # Optimizers allocate their state in their first step.
        for parameter in self._parameters.values():
            parameter.grad = torch.zeros_like(parameter)
        self._apply_gradients(lr=0)
        with warnings.catch_warnings(action="ignore"):
            state_dict_loader.load(self._state(), checkpoint_id=folder, no_dist=self._alone)

    @property
    def _alone(self) -> bool:
        return self._ranks.count == 1

    def weights(self) -> dict[str, Tensor]:
        gathered = ((name, _whole(p.detach())) for name, p in self._parameters.items())
        return {name: tensor.cpu() for name, tensor in gathered if self._ranks.leads}


def _whole(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def _sharded_like(parameter: Tensor, whole: Tensor) -> Tensor:
    if not isinstance(parameter, DTensor):
        return whole
    mesh, placements = parameter.device_mesh, parameter.placements
    return cast(Tensor, distribute_tensor(whole, mesh, placements, src_data_rank=None))
