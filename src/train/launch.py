"""Starting a run's ranks through torchrun, and following them through metrics.jsonl."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

import torch

from corpora.errors import CorporaError
from train.folder import Metrics, RunFolder
from train.plan import Plan

_POLL_SECONDS = 0.2


def _command(plan: Plan, folder: RunFolder, in_slurm_job: bool) -> list[str]:
    nodes = plan.hardware.nodes
    torchrun = [sys.executable, "-P", "-m", "torch.distributed.run"]
    torchrun += [f"--nnodes={nodes}", f"--nproc-per-node={plan.layout.ranks // nodes}"]
    if nodes == 1:
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    else:
        with socket.create_server(("", 0)) as free:
            endpoint = f"{socket.gethostname()}:{free.getsockname()[1]}"
        torchrun += ["--rdzv-backend=c10d", f"--rdzv-endpoint={endpoint}"]
    srun = ["srun", "--ntasks-per-node=1", "--kill-on-bad-exit", "--cpu-bind=none"]
    ranks = ["--no-python", sys.executable, "-P", "-m", "train.rank", str(folder.path)]
    return [*(srun if in_slurm_job and nodes > 1 else []), *torchrun, *ranks]


def _environment(plan: Plan) -> dict[str, str]:
    threads = max(torch.get_num_threads() * plan.hardware.nodes // plan.layout.ranks, 1)
    # torchrun would kill ranks 30 seconds after a SIGTERM, in the middle of a checkpoint.
    defaults = {"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "900"}
    if plan.hardware.nodes == 1 and sys.platform == "linux":
        defaults["GLOO_SOCKET_IFNAME"] = "lo"
    required = {"OMP_NUM_THREADS": str(threads)}
    if plan.layout.engine == "nanotron":
        required["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    return defaults | dict(os.environ) | required


def launch_ranks(
    plan: Plan, folder: RunFolder, tell: Callable[[Metrics], None], in_slurm_job: bool
) -> None:
    """Returns when all ranks have ended. They end at once if their input closes: if we die."""
    with (
        folder.log.open("ab") as log,
        folder.metrics.open("rb") as metrics,
    ):
        metrics.seek(0, os.SEEK_END)
        with subprocess.Popen(
            _command(plan, folder, in_slurm_job),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=_environment(plan),
            start_new_session=True,
        ) as torchrun:
            unfinished = b""
            while torchrun.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    torchrun.wait(_POLL_SECONDS)
                *lines, unfinished = (unfinished + metrics.read()).split(b"\n")
                for line in lines:
                    tell(json.loads(line))
    if folder.ended_in_order():
        return
    if folder.failure.exists():
        raise CorporaError(folder.failure.read_text("utf-8"))
    raise CorporaError(
        f"A rank was killed, perhaps for lack of memory; see {folder.log}. The same command goes "
        "on from the last checkpoint."
    )
