"""The devices that a run will have, and how fast they could be."""

import ctypes
import os
import platform
import time
from typing import Literal

import torch
from pydantic import BaseModel

from corpora.resources import Slurm

# Dense bf16 TFLOP/s, from the makers' data sheets. The first name that matches counts.
_PEAK_TFLOPS = {
    "H100 PCIe": 756,
    "H100 NVL": 835,
    "H200 NVL": 835,
    "H100": 989,
    "H200": 989,
    "B200": 2250,
    "A100": 312,
    "L40S": 362,
    "MI300X": 1307,
}
_ASSUMED_GPU_BYTES = 80 * 10**9


class Hardware(BaseModel):
    """The nodes of a run, which are all alike."""

    device: Literal["cpu", "cuda"]
    name: str
    nodes: int
    gpus: int
    """On each node."""
    memory: int
    """Bytes of one GPU; or of a node, without GPUs."""
    native_bf16: bool

    @classmethod
    def here(cls, nodes: int = 1) -> "Hardware":
        if torch.cuda.is_available():
            gpu = torch.cuda.get_device_properties(0)
            return cls(
                device="cuda",
                name=gpu.name,
                nodes=nodes,
                gpus=torch.cuda.device_count(),
                memory=gpu.total_memory,
                native_bf16=gpu.major >= 8,
            )
        return cls(
            device="cpu",
            name="CPU",
            nodes=nodes,
            gpus=0,
            memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
            native_bf16=torch.cpu._is_avx512_bf16_supported(),
        )

    @classmethod
    def requested(cls, slurm: Slurm) -> "Hardware":
        """A guess at a job's nodes. The job plans again once it has them."""
        if not slurm.gpus:
            cpu = {"device": "cpu", "name": "CPU", "gpus": 0}
            return cls.here(slurm.nodes).model_copy(update=cpu)
        return cls(
            device="cuda",
            name="GPU",
            nodes=slurm.nodes,
            gpus=slurm.gpus,
            memory=_ASSUMED_GPU_BYTES,
            native_bf16=True,
        )


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The data sheet's rate for a known GPU in bf16; otherwise that of a large matrix product."""
    on_gpu = device.type == "cuda"
    if on_gpu and dtype == torch.bfloat16:
        for name, tflops in _PEAK_TFLOPS.items():
            if name in torch.cuda.get_device_name(device):
                return tflops * 1e12
    size = 8192 if on_gpu else 1024
    matrix, seconds = torch.ones(size, size, device=device, dtype=dtype), []
    for _ in range(4):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def reuse_freed_memory() -> None:
    """glibc maps each large tensor afresh, and its page faults can take a fifth of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
