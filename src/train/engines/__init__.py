"""An engine holds a rank's part of the model and optimizer. The loop knows only this interface."""

from abc import ABC, abstractmethod
from pathlib import Path

from torch import Tensor

from train.plan import Plan
from train.ranks import Ranks


class Engine(ABC):
    """Every rank calls each method at the same time. A sum over all ranks counts each loss once."""

    replica: int
    """This rank's data-parallel number, which decides its rows of a batch."""
    attention: str
    """The name of the attention kernel in use."""

    @abstractmethod
    def step(self, rows: Tensor, lr: float) -> tuple[float, float]:
        """Learn from this replica's rows. Returns its part of the mean loss, and the grad norm."""

    @abstractmethod
    def summed_loss(self, inputs: Tensor, labels: Tensor) -> float:
        """Score one micro-batch without learning."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write this rank's weights and optimizer state."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """On the leading rank, the whole model on the CPU under transformers' names."""


def start_engine(plan: Plan, ranks: Ranks) -> Engine:
    """The plan's engine, holding the initial weights."""
    if plan.layout.engine == "nanotron":
        from train.engines.nanotron import NanotronEngine

        return NanotronEngine(plan, ranks)
    from train.engines.torch import TorchEngine

    return TorchEngine(plan, ranks)
