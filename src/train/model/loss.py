"""The output head and cross-entropy as one step, a chunk of tokens at a time.

A chunk's gradients are taken while its logits exist, so logits are never kept or recomputed.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from train.memory import LOSS_CHUNK_TOKENS

IGNORED = -100
"""The label of a position that does not count."""
_ALIGNMENT = 64
Scorer = Callable[[Tensor, Tensor, int, bool], tuple[Tensor, Tensor | None]]


def score(
    logits: Tensor, labels: Tensor, vocabulary: int, learning: bool
) -> tuple[Tensor, Tensor | None]:
    """A chunk's summed loss and that sum's gradient, written for a compiler to fuse."""
    ids = torch.arange(logits.shape[1], device=logits.device)
    wide = logits.float()
    if vocabulary < logits.shape[1]:
        wide = wide.masked_fill(ids >= vocabulary, -torch.inf)
    counted, targets = (labels != IGNORED)[:, None], labels.clamp(min=0)[:, None]
    log_probabilities = wide.log_softmax(1)
    loss = -(log_probabilities.gather(1, targets) * counted).sum()
    if not learning:
        return loss, None
    probabilities = log_probabilities.exp_()
    if torch.compiler.is_compiling():
        # A comparison fuses with the rest, and a scatter would not.
        slope = probabilities - (ids == targets).float()
    else:
        slope = probabilities.scatter_add_(1, targets, -torch.ones_like(wide[:, :1]))
    return loss, slope.mul_(counted).to(logits.dtype)


class _HeadLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, head: Tensor, labels: Tensor, scorer: Scorer, learning: bool
    ) -> Tensor:
        vocabulary, size = len(head), LOSS_CHUNK_TOKENS[hidden.device.type]
        # An odd vocabulary, such as 50,257, would get slow matrix kernels.
        weight = functional.pad(head.to(hidden.dtype), (0, 0, 0, -vocabulary % _ALIGNMENT))
        total = hidden.new_zeros((), dtype=torch.float32)
        hidden_slope = torch.empty_like(hidden)
        head_slope = torch.zeros_like(weight, dtype=torch.float32)
        for start in range(0, len(hidden), size):
            chunk = slice(start, start + size)
            loss, slope = scorer(hidden[chunk] @ weight.T, labels[chunk], vocabulary, learning)
            total += loss
            if slope is not None:
                torch.mm(slope, weight, out=hidden_slope[chunk])
                head_slope += slope.T @ hidden[chunk]
        ctx.save_for_backward(hidden_slope, head_slope[:vocabulary])
        return total

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        hidden_slope, head_slope = ctx.saved_tensors
        return hidden_slope * outer[0], head_slope * outer[0], None, None, None


def summed_loss(hidden: Tensor, head: Tensor, labels: Tensor, scorer: Scorer = score) -> Tensor:
    """The cross-entropy of `hidden @ head.T`, in nats, summed over the labels that count."""
    arguments = hidden.flatten(0, -2), head, labels.flatten(), scorer, torch.is_grad_enabled()
    loss: Tensor = _HeadLoss.apply(*arguments)  # type: ignore[no-untyped-call]
    return loss
