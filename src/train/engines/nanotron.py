"""The nanotron engine: data, tensor and pipeline parallelism with ZeRO-1, on its own trainer."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from train.engines import Engine
from train.engines.groups import parameter_groups, set_lr
from train.engines.nanotron_patches import HAS_FLASH_ATTENTION, Trainer
from train.engines.nanotron_weights import joined, parts_by_name, separated
from train.layout import stage_layers
from train.model.loss import IGNORED
from train.model.weights import initial_weight
from train.plan import Plan
from train.ranks import Ranks
from train.shape import EMBEDDING, HEAD, INIT_STD, NORM_EPS

# isort: split
# nanotron can be imported only after its patches.
from nanotron import config as settings
from nanotron.parallel.pipeline_parallel.tensor_pointer import TensorPointer


def _config(plan: Plan) -> Any:
    run, shape, layout, adam = plan.run, plan.run.model, plan.layout, plan.run.optimizer
    llama = settings.LlamaConfig(
        hidden_size=shape.hidden,
        intermediate_size=shape.intermediate,
        num_attention_heads=shape.heads,
        num_hidden_layers=shape.layers,
        num_key_value_heads=shape.kv_heads,
        max_position_embeddings=run.sequence_length,
        rms_norm_eps=NORM_EPS,
        vocab_size=plan.vocabulary,
    )
    zero, bf16 = layout.dp > 1, plan.precision == "bf16"
    return settings.Config(
        general=settings.GeneralArgs("corpora"),
        # Asynchronous tensor-parallel communication makes nanotron 0.4 diverge.
        parallelism=settings.ParallelismArgs(
            layout.dp, layout.pp, layout.tp, "1f1b", tp_linear_async_communication=False
        ),
        model=settings.ModelArgs(llama, settings.RandomInit(INIT_STD), plan.dtype),
        tokenizer=settings.TokenizerArgs(),
        logging=settings.LoggingArgs("error", "error"),
        tokens=settings.TokensArgs(
            run.sequence_length, plan.steps, plan.micro_batch_size, plan.micro_batches
        ),
        optimizer=settings.OptimizerArgs(
            zero_stage=int(zero),
            weight_decay=adam.weight_decay,
            clip_grad=adam.clip,
            accumulate_grad_in_fp32=bf16,
            adam_eps=adam.eps,
            adam_beta1=adam.betas[0],
            adam_beta2=adam.betas[1],
            # In fp32, ZeRO hands AdamW a tensor subclass, which the fused kernel does not take.
            torch_adam_is_fused=bf16 or not zero,
            learning_rate_scheduler=settings.LRSchedulerArgs(adam.lr, lr_warmup_style="linear"),
        ),
    )


def _slices(parameter: Any) -> list[tuple[Any, Any]]:
    """Where each piece of this rank's shard lies: in the shard, and in the whole weight."""
    if not parameter.is_sharded:
        return [(..., ...)]
    pairs = parameter.get_sharded_info().local_global_slices_pairs
    return [(pair.local_slices, pair.global_slices) for pair in pairs]


class NanotronEngine(Engine):
    def __init__(self, plan: Plan, ranks: Ranks) -> None:
        self._plan, self._ranks, self._shape = plan, ranks, plan.run.model
        self._sizes, self._parts = self._shape.tensors(plan.vocabulary), parts_by_name(self._shape)
        flash = HAS_FLASH_ATTENTION and plan.precision == "bf16"
        self.attention = "flash-attn" if flash else "torch SDPA"
        stages = stage_layers(self._shape, plan.vocabulary, plan.layout.pp)
        self.trainer = Trainer(_config(plan), ranks.device, plan.vocabulary, stages, self._fill)
        context = self.trainer.parallel_context
        self.model, self.replica = self.trainer.unwrapped_model, context.dp_pg.rank()
        self._stage, self._first_shard = context.pp_pg.rank(), context.tp_pg.rank() == 0
        self._adamw = self.trainer.optimizer.get_base_optimizer()
        self._group_parameters()

    @torch.no_grad()
    def _fill(self, model: Any) -> None:
        for name, parameter in model.named_parameters():
            seed, names = self._plan.run.seed, self._parts[name]
            parts = {part: initial_weight(part, self._sizes[part], seed) for part in names}
            size = parameter.get_sharded_info().unsharded_shape if parameter.is_sharded else None
            whole = joined(parts, self._shape, (size or parameter.shape)[0])
            for own, among_all in _slices(parameter):
                parameter[own].copy_(whole[among_all])

    def _group_parameters(self) -> None:
        """nanotron puts all weights in one group, which would decay the norms too."""
        names = self.trainer.optimizer.id_to_name
        named = [(names[id(p)], p) for p in self._adamw.param_groups.pop()["params"]]
        for group in parameter_groups(named, self._plan.run.optimizer):
            self._adamw.add_param_group(group)

    def batch(self, inputs: Tensor, labels: Tensor) -> dict[str, Any]:
        """Inputs go to the first stage and labels to the last; the others get pointers."""
        last = self._plan.layout.pp - 1
        tensors = {
            "input_ids": (inputs, 0),
            "input_mask": (torch.ones_like(inputs, dtype=torch.bool), 0),
            "label_ids": (labels.clamp(min=0), last),
            "label_mask": (labels != IGNORED, last),
        }
        return {
            key: tensor.contiguous().to(self._ranks.device)
            if stage == self._stage
            else TensorPointer(stage)
            for key, (tensor, stage) in tensors.items()
        }

    def _once(self, loss: Any) -> float:
        """All shards of the last stage have the loss, and no other rank."""
        return float(loss) if isinstance(loss, Tensor) and self._first_shard else 0.0

    def step(self, rows: Tensor, lr: float) -> tuple[float, float]:
        set_lr(self._adamw, lr)
        micros = torch.split(rows, self._plan.micro_batch_size)
        _, loss = self.trainer.training_step(self.batch(m[:, :-1], m[:, 1:]) for m in micros)
        return self._once(loss) / self._plan.layout.dp, self.trainer.grad_norm_unclipped.item()

    @torch.no_grad()
    def summed_loss(self, inputs: Tensor, labels: Tensor) -> float:
        mean = self._once(self.model(**self.batch(inputs, labels))["loss"])
        counted = int((labels != IGNORED).sum())
        return mean * counted if counted else 0.0

    def _files(self, folder: Path) -> tuple[Path, Path]:
        """Replicas share their weights, and each has its own part of the optimizer's state."""
        shard = f"pp{self._stage}-tp{self.trainer.parallel_context.tp_pg.rank()}"
        return folder / f"weights-{shard}.pt", folder / f"optimizer-{shard}-dp{self.replica}.pt"

    def save(self, folder: Path) -> None:
        # Not nanotron's serialiser: under numpy 2 it writes offsets that it cannot read back.
        weights, optimizer = self._files(folder)
        if self.replica == 0:
            torch.save({name: p.data for name, p in self.model.named_parameters()}, weights)
        torch.save(self.trainer.optimizer.state_dict(), optimizer)

    @torch.no_grad()
    def load(self, folder: Path) -> None:
        weights, optimizer = (torch.load(f, "cpu", weights_only=True) for f in self._files(folder))
        for name, parameter in self.model.named_parameters():
            parameter.copy_(weights[name])
        self.trainer.optimizer.load_state_dict(optimizer | {"param_groups": self._groups()})

    def _groups(self) -> Any:
        return self._adamw.state_dict()["param_groups"]

    @torch.no_grad()
    def weights(self) -> dict[str, Tensor]:
        """The first replica's ranks each add their shard to a tensor of zeros."""
        own = dict(self.model.named_parameters())
        weights: dict[str, Tensor] = {}
        padded = self.trainer.model_config.vocab_size
        for name, parts in self._parts.items() if self.replica == 0 else ():
            rows = {part: self._sizes[part][0] for part in parts}
            height = padded if parts[0] in (EMBEDDING, HEAD) else sum(rows.values())
            size = (height, *self._sizes[parts[0]][1:])
            whole = torch.zeros(size, device=self._ranks.device)
            if name in own and (own[name].is_sharded or self._first_shard):
                for mine, among_all in _slices(own[name]):
                    whole[among_all] = own[name][mine]
            distributed.all_reduce(whole, group=self.trainer.parallel_context.mp_pg)
            if self._ranks.leads:
                weights |= separated(whole.cpu(), rows, self._shape)
        return weights
