"""Muon, on all matrices of one size at once.

torch's own takes them one by one, and under FSDP multiplies them while sharded, at about a hundred
collectives a layer. Here a stack changes hands twice, and each rank works on whole matrices.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Shard

# The quintic Newton-Schulz iteration of Jordan et al., "Muon" (2024).
_COEFFICIENTS, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
# AdamW's updates have about this root mean square, so one learning rate serves both.
_ADAMW_RMS = 0.2


def orthogonalised(stack: Tensor) -> Tensor:
    """Each matrix with its singular values brought near one."""
    if isinstance(stack, DTensor):
        mesh, dealt = stack.device_mesh, stack.redistribute(placements=[Shard(0)])
        own = orthogonalised(dealt.to_local())
        done = DTensor.from_local(own, mesh, [Shard(0)], shape=dealt.shape, stride=dealt.stride())
        return done.redistribute(placements=stack.placements)
    if stack.shape[1] > stack.shape[2]:
        return orthogonalised(stack.mT).mT.contiguous()
    x: Tensor = stack / torch.linalg.matrix_norm(stack, keepdim=True).clamp(min=1e-7)
    first, third, fifth = _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth), x, beta=first
        )
    return x


class Muon(torch.optim.Optimizer):
    """With Nesterov momentum and decoupled weight decay. `dtype` is that of the iteration."""

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self._momentum, self._dtype = momentum, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_size = defaultdict(list)
            for matrix in group["params"]:
                by_size[matrix.shape].append(matrix)
            for size, matrices in by_size.items():
                updates = orthogonalised(torch.stack([self._direction(m) for m in matrices]))
                rate = group["lr"] * _ADAMW_RMS * max(size) ** 0.5
                for matrix, update in zip(matrices, updates.unbind(), strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"]).add_(update, alpha=-rate)

    def _direction(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        if not (state := self.state[matrix]):
            state["momentum_buffer"] = torch.zeros_like(matrix)
        average = state["momentum_buffer"].lerp_(matrix.grad, 1 - self._momentum)
        return matrix.grad.lerp(average, self._momentum).to(self._dtype)
