"""This process's place among the ranks of a run."""

import os
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

# Ranks wait for one that compiles, or writes a checkpoint to a slow disk.
_PATIENCE = timedelta(minutes=30)


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    own: int = 0
    count: int = 1

    @classmethod
    def join(cls, device_type: str) -> "Ranks":
        """Meet the other ranks that torchrun started."""
        device = torch.device("cpu")
        if device_type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        distributed.init_process_group(
            "nccl" if device_type == "cuda" else "gloo", timeout=_PATIENCE
        )
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        """Whether this is the rank that writes the run's files."""
        return self.own == 0

    def total(self, *values: float) -> list[float]:
        """Each value summed over all ranks. It also makes them wait for each other."""
        if self.count == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def wait(self) -> None:
        self.total(0)
