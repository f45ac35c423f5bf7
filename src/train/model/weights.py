"""The first weights. Each tensor has its own seed, so any engine and layout starts alike."""

import hashlib

import torch

from train.shape import INIT_STD


def initial_weight(name: str, size: tuple[int, ...], seed: int) -> torch.Tensor:
    """One whole tensor, in fp32 on the CPU."""
    if len(size) == 1:
        return torch.ones(size)
    digest = hashlib.sha256(f"{seed} {name}".encode()).digest()
    generator = torch.Generator().manual_seed(int.from_bytes(digest[:7]))
    return torch.empty(size).normal_(std=INIT_STD, generator=generator)
