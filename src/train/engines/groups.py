"""Which weights share a learning rate and a weight decay, in either engine."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.optim import Optimizer as TorchOptimizer

from train.run import Optimizer


def parameter_groups(
    named: Iterable[tuple[str, Tensor]], settings: Optimizer
) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, parameter in named:
        scale = settings.embedding_lr_scale if "embed" in name else 1
        decay = 0 if "embed" in name or "norm" in name else settings.weight_decay
        groups[scale, decay].append(parameter)
    return [
        {"params": parameters, "lr_scale": scale, "weight_decay": decay}
        for (scale, decay), parameters in groups.items()
    ]


def set_lr(optimizer: TorchOptimizer, lr: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = lr * group["lr_scale"]
