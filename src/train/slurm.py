"""A run as a Slurm job."""

import os

import yaml

from corpora.disk import write_whole
from corpora.errors import InputError
from corpora.slurm import Submitted, submit
from train.folder import RunFolder
from train.hardware import Hardware
from train.job import run_path
from train.plan import Plan, plan_run, refuse_obstacles
from train.run import Run


def plan_job(run: Run) -> Plan:
    """The plan for the nodes that the run file asks for."""
    if run.slurm is None:
        raise InputError(
            f"{run.origin}: --slurm needs a `slurm` block, such as "
            '`slurm: {partition: gpu, nodes: 2, gpus: 8, time: "4:00:00"}`.'
        )
    return plan_run(run, Hardware.requested(run.slurm))


def submit_run(
    run: Run | str | os.PathLike[str], out: str | os.PathLike[str], *, allow_changes: bool = False
) -> Submitted | None:
    """Check a run, write `out`/slurm.sh and submit it; None if the run is already finished.

    The job has a copy of the run file, so later edits do not count.
    """
    plan, path = plan_job(run if isinstance(run, Run) else Run.load(run)), run_path(out)
    refuse_obstacles(plan)
    with RunFolder.claim(path) as folder:
        if folder.position(plan, allow_changes)[1]:
            return None
        settings = plan.run.model_dump(mode="json", exclude_none=True) | {"corpus": plan.corpus}
        write_whole(path / "slurm.yaml", yaml.safe_dump(settings, sort_keys=False))
    slurm = plan.run.slurm
    assert slurm
    if not slurm.gpus:
        ranks = plan.layout.ranks // slurm.nodes
        memory = slurm.memory or f"{ranks * (plan.memory // 10**9 + 1) + 1}G"
        slurm = slurm.model_copy(update={"cpus": slurm.cpus or ranks, "memory": memory})
    arguments = ["train", "slurm.yaml", "--out", str(path), *["--allow-changes"] * allow_changes]
    return submit(slurm, arguments, path / "slurm.sh", path)
