"""A run as a Slurm job, which saves and requeues itself when its time is nearly up."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from corpora.disk import write_whole
from corpora.errors import CorporaError, InputError
from corpora.settings import Slurm
from train.folder import RunFolder
from train.hardware import Hardware
from train.job import run_path
from train.plan import Plan, plan_run, refuse_obstacles
from train.run import Run

_LONGEST_NOTICE_SECONDS = 600
_CPUS_PER_GPU, _GIGABYTES_PER_GPU = 4, 24


@dataclass(frozen=True)
class Submitted:
    """A job in Slurm's queue."""

    job: str | None
    """Its id; None if the run was already finished."""
    script: Path


def plan_job(run: Run) -> Plan:
    """The plan for the nodes that the run file asks for."""
    if run.slurm is None:
        raise InputError(
            f"{run.origin}: --slurm needs a `slurm` block, such as "
            '`slurm: {partition: gpu, nodes: 2, gpus: 8, time: "4:00:00"}`.'
        )
    return plan_run(run, Hardware.requested(run.slurm))


def _resources(plan: Plan, slurm: Slurm) -> dict[str, object]:
    ranks = plan.layout.ranks // slurm.nodes
    gigabytes = ranks * (_GIGABYTES_PER_GPU if slurm.gpus else plan.memory // 10**9 + 1) + 1
    return {
        "partition": slurm.partition,
        "nodes": slurm.nodes,
        "ntasks-per-node": 1,
        "gpus-per-node": slurm.gpus or None,
        "cpus-per-task": slurm.cpus or max(slurm.gpus * _CPUS_PER_GPU, ranks),
        "mem": slurm.memory or f"{gigabytes}G",
        "time": slurm.time,
        "signal": f"B:USR1@{min(slurm.seconds // 4, _LONGEST_NOTICE_SECONDS)}",
        **slurm.options,
    }


def job_script(plan: Plan, path: Path, allow_changes: bool = False) -> str:
    assert plan.run.slurm
    options = _resources(plan, plan.run.slurm)
    name = re.sub(r"[^\w.-]", "_", path.name)
    lines = [f"--job-name=train-{name}", "--requeue", "--open-mode=append", "--output=slurm.log"]
    lines += [
        f"--{key}={shlex.quote(str(value))}" if value != "" else f"--{key}"
        for key, value in options.items()
        if value is not None
    ]
    command = [sys.executable, "-P", "-m", "corpora", "train", str(path / "slurm.yaml")]
    command += ["--out", str(path), "--in-slurm-job", *["--allow-changes"] * allow_changes]
    header = "".join(f"#SBATCH {line}\n" for line in lines)
    return f"#!/bin/bash\n{header}\nexec {shlex.join(command)}\n"


def submit_run(
    run: Run | str | os.PathLike[str], out: str | os.PathLike[str], *, allow_changes: bool = False
) -> Submitted:
    """Check a run, write `out`/slurm.sh and submit it. Later edits to the run file do not count."""
    plan, path = plan_job(run if isinstance(run, Run) else Run.load(run)), run_path(out)
    refuse_obstacles(plan)
    script = path / "slurm.sh"
    with RunFolder.claim(path) as folder:
        if folder.position(plan, allow_changes)[1]:
            return Submitted(None, script)
        settings = plan.run.model_dump(mode="json", exclude_none=True) | {"corpus": plan.corpus}
        write_whole(path / "slurm.yaml", yaml.safe_dump(settings, sort_keys=False))
        write_whole(script, job_script(plan, path, allow_changes))
    answer = _ask_slurm("sbatch", "--parsable", script.name, folder=path)
    return Submitted(answer.split()[-1].partition(";")[0], script)


def requeue_this_job(path: Path) -> None:
    _ask_slurm("scontrol", "requeue", os.environ["SLURM_JOB_ID"], folder=path)


def _ask_slurm(*command: str, folder: Path) -> str:
    remedy = f"The job is written; to submit it, run `sbatch slurm.sh` in {folder}."
    if not shutil.which(command[0]):
        raise CorporaError(f"There is no `{command[0]}` on this machine. {remedy}")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise CorporaError(f"{done.stderr.strip()}\nCheck the run file's `slurm` block. {remedy}")
    return done.stdout
