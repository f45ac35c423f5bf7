"""What a job may use of a cluster."""

import re
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from corpora.settings import Settings


def _slurm_seconds(time: str) -> int:
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)):
        raise ValueError(f"'{time}' is not a Slurm time. Write it as 4:00:00 or 2-00:00:00.")
    parts = list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(n * unit for n, unit in zip(parts, units, strict=False))


def _readable_time(time: str) -> str:
    _slurm_seconds(time)
    return time


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("a Slurm setting must be one line of plain text")
    return text


_SlurmText = Annotated[str, AfterValidator(_one_line)]


class Slurm(Settings):
    """Resources for each job on a Slurm cluster."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    partition: _SlurmText
    """The partition to submit to."""
    time: Annotated[str, AfterValidator(_readable_time)] = "4:00:00"
    """The time limit of a job."""
    cpus: int | None = Field(default=None, ge=1)
    """Cores for each task, which in training is a node. If absent, it suits the work."""
    memory: _SlurmText | None = None
    """Memory for each task, such as 2G. If absent, it suits the work."""
    nodes: int = Field(default=1, ge=1)
    """Nodes of a training job."""
    gpus: int = Field(default=0, ge=0)
    """GPUs on each node of a training job."""
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")], _SlurmText] = {}
    """More of sbatch's long options, such as `{account: lab, exclusive: ""}`."""

    @property
    def seconds(self) -> int:
        """The time limit."""
        return _slurm_seconds(self.time)


class Ray(Settings):
    """A Ray cluster, and the resources of each job on it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    address: str | None = None
    """HOST:PORT of its head. If absent, RAY_ADDRESS or the one that runs on this machine."""
    cpus: int = Field(default=1, ge=1)
    """Cores for each job."""
    memory: str = Field(default="2G", pattern=r"^[1-9]\d*[MG]$")
    """Memory for each job."""
    time: Annotated[str, AfterValidator(_readable_time)] = "4:00:00"
    """A job that takes longer is stopped, and what it has left is sent again."""

    @property
    def memory_bytes(self) -> int:
        return int(self.memory[:-1]) << {"M": 20, "G": 30}[self.memory[-1]]

    @property
    def seconds(self) -> int:
        return _slurm_seconds(self.time)
