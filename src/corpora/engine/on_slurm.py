"""Stages as Slurm job arrays, through datatrove's executor."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from datatrove.executor import SlurmPipelineExecutor

from corpora.engine.cluster import ClusterExecutor, Jobs
from corpora.engine.fingerprint import fingerprint
from corpora.engine.job import SECRETS
from corpora.errors import CorporaError, InputError
from corpora.resources import Slurm
from corpora.slurm import header

DEFAULT_JOBS, DEFAULT_MEMORY = 100, "2G"
_MAX_UNANSWERED = 100
_NEVER_STARTS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|\w+PerJob\w*|Invalid\w+|BadConstraints"
)


class _Array(SlurmPipelineExecutor):  # type: ignore[misc]
    """Without its parent's dump of settings and its job of statistics, and with paths quoted."""

    def save_executor_as_json(self, indent: int = 4) -> None:
        pass

    def launch_merge_stats(self) -> None:
        pass

    def get_launch_file_contents(self, sbatch_args: dict[str, Any], run_script: str) -> str:
        options = {key: value for key, value in sbatch_args.items() if key != "mem-per-cpu"}
        launch = [sys.executable, "-P", "-m", "datatrove.tools.launch_pickled_pipeline"]
        command = shlex.join([*launch, self.logging_dir.resolve_paths("executor.pik")])
        return f"#!/bin/bash\n{header(options)}exec {command}\n"


class SlurmExecutor(ClusterExecutor):
    def __init__(
        self, work: Path, workers: int | None, secrets: Sequence[str], slurm: Slurm | None
    ) -> None:
        if slurm is None:
            raise InputError("--executor slurm needs `slurm: {partition: NAME}` in the recipe.")
        if own := {"array", "clusters", "nodes", "ntasks", "wait"} & set(slurm.options):
            raise InputError(
                f"slurm.options: a build cannot follow jobs with `{min(own)}`. Remove it."
            )
        if not shutil.which("sbatch"):
            raise CorporaError("There is no `sbatch` on this machine. Run this on a login node.")
        self._slurm, self._name = slurm, f"corpora-build-{fingerprint(str(work.resolve()))[:8]}"
        self._unanswered = 0
        self._cancel()  # What a build that was killed left behind.
        super().__init__(work, workers or DEFAULT_JOBS, secrets)

    def _start(self, folder: Path, jobs: int) -> Callable[[], bool]:
        slurm = self._slurm
        array = _Array(
            [Jobs(folder, {})],
            jobs,
            slurm.time,
            slurm.partition,
            cpus_per_task=slurm.cpus or 1,
            job_name=self._name,
            qos=None,
            logging_dir=str(folder),
            sbatch_args={
                "mem": slurm.memory or DEFAULT_MEMORY,
                **slurm.options,
                "job-name": self._name,
            },
            # We submit again at once what Slurm would requeue after minutes.
            requeue=False,
            requeue_signals=None,
            max_array_launch_parallel=True,
        )
        os.environ[SECRETS] = json.dumps(self._secrets)
        try:
            array.launch_job()
        except subprocess.CalledProcessError:
            raise CorporaError("Slurm refused the job. Check the recipe's `slurm` block.") from None
        finally:
            del os.environ[SECRETS]
        return self._is_queued

    def _is_queued(self) -> bool:
        asked = subprocess.run(
            ["squeue", "-h", "-o%r", "-n", self._name], capture_output=True, text=True
        )
        # A controller that is busy says nothing about the jobs.
        self._unanswered = self._unanswered + 1 if asked.returncode else 0
        if self._unanswered > _MAX_UNANSWERED:
            raise CorporaError(f"{asked.stderr.strip()}. Run the same command when Slurm is back.")
        if reason := _NEVER_STARTS.search(asked.stdout):
            raise CorporaError(
                f"Slurm will not start the jobs ({reason[0]}). Check the `slurm` block."
            )
        return bool(asked.returncode or asked.stdout.strip())

    def _cancel(self) -> None:
        subprocess.run(["scancel", "--name", self._name], capture_output=True)

    def close(self, kill: bool) -> None:
        self._cancel()
        super().close(kill)
