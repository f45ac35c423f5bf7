"""A `corpora` command as a Slurm job, which stops and requeues itself before its time is up."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpora.disk import write_whole
from corpora.errors import CorporaError
from corpora.resources import Slurm

_LONGEST_NOTICE_SECONDS = 600
_CPUS_PER_GPU, _GIGABYTES_PER_GPU = 4, 24
# Every command keeps its finished work on SIGTERM, and goes on from it when it is run again.
_BODY = """
export CORPORA_SLURM_NODES=$SLURM_JOB_NUM_NODES
cd {folder} || exit
{command} &
command=$!
trap 'kill -TERM $command; wait $command; scontrol requeue "$SLURM_JOB_ID"' USR1
trap 'wait $command' TERM
wait $command
"""


@dataclass(frozen=True)
class Submitted:
    """A job in Slurm's queue."""

    job: str
    script: Path
    log: Path


def _options(slurm: Slurm, script: Path, log: Path) -> dict[str, object]:
    shares = slurm.gpus or 1
    return {
        "job-name": re.sub(r"[^\w.-]", "_", f"corpora-{script.parent.name}"),
        "output": re.sub(r"[^\w.-]", "_", log.name),
        "open-mode": "append",
        "requeue": "",
        "signal": f"B:USR1@{min(slurm.seconds // 4, _LONGEST_NOTICE_SECONDS)}",
        "partition": slurm.partition,
        "time": slurm.time,
        "nodes": slurm.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": slurm.cpus or shares * _CPUS_PER_GPU,
        "mem": slurm.memory or f"{slurm.gpus * _GIGABYTES_PER_GPU or 8}G",
        **({"gpus-per-node": slurm.gpus} if slurm.gpus else {}),
        **slurm.options,
    }


def header(options: Mapping[str, object]) -> str:
    """A script's #SBATCH lines."""
    return "".join(
        f"#SBATCH --{key}{f'={shlex.quote(str(value))}' if value else ''}\n"
        for key, value in options.items()
    )


def submit(slurm: Slurm, arguments: Sequence[str], script: Path, folder: Path) -> Submitted:
    """Write a script that runs `corpora ARGUMENTS` in `folder`, and submit it."""
    options = _options(slurm, script, script.with_suffix(".log"))
    command = shlex.join([sys.executable, "-P", "-m", "corpora", *arguments])
    body = _BODY.format(folder=shlex.quote(str(folder)), command=command)
    write_whole(script, f"#!/bin/bash\n{header(options)}{body}")
    remedy = f"The job is written; to submit it, run `sbatch {script.name}` in {script.parent}."
    if not shutil.which("sbatch"):
        raise CorporaError(f"There is no `sbatch` on this machine. {remedy}")
    sbatch = ["sbatch", "--parsable", str(script)]
    done = subprocess.run(sbatch, cwd=script.parent, capture_output=True, text=True)
    if done.returncode:
        raise CorporaError(f"{done.stderr.strip()}\nCheck the `slurm` block. {remedy}")
    job = done.stdout.split()[-1].partition(";")[0]
    return Submitted(job, script, script.parent / str(options["output"]))
