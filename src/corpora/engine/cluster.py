"""What Slurm and Ray share: a stage becomes a datatrove pipeline, with one rank for each job."""

import heapq
import os
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from datatrove.pipeline.base import PipelineStep
from datatrove.utils.logging import logger

from corpora.engine.executor import IN_PROCESS_BYTES, ONE_THREAD, run_in_turn
from corpora.engine.job import save_job
from corpora.engine.task import Task

JOBS = "jobs"
# These run on the cluster however small they are, so that a small build is a true trial of it.
_ALWAYS_SENT = ("scan", "count", "write")
_LONGEST_PAUSE, _DISK_DELAY = 10, 30


class Jobs(PipelineStep):  # type: ignore[misc]
    """Rank n runs job n in a child process, whose death datatrove's executors then survive."""

    type, name = "corpora", "tasks"

    def __init__(self, folder: Path, variables: dict[str, str]) -> None:
        super().__init__()
        self.folder, self.variables = folder, variables

    def run(self, data: None = None, rank: int = 0, world_size: int = 1) -> Iterator[None]:
        command = [sys.executable, "-P", "-m", "corpora.engine.job", self.folder / f"{rank}.pickle"]
        own = os.environ | ONE_THREAD | self.variables
        with (self.folder / f"{rank}.log").open("w") as log:
            subprocess.run(command, env=own, stdout=log, stderr=log)  # type: ignore[arg-type]
        (self.folder / f"{rank}.ended").touch()
        return iter(())


class ClusterExecutor(ABC):
    """The working folder has to be on a disk that all nodes share."""

    def __init__(self, work: Path, workers: int, secrets: Sequence[str]) -> None:
        self.workers, self._jobs, self._secrets = workers, work / JOBS, secrets
        shutil.rmtree(self._jobs, ignore_errors=True)
        logger.disable("datatrove")

    @abstractmethod
    def _start(self, folder: Path, jobs: int) -> Callable[[], bool]:
        """Start the jobs in a folder. Returns a function that tells whether any is still there."""

    def run(self, tasks: Sequence[Task], on_done: Callable[[Task], None], alone: bool) -> None:
        stage = tasks[0].stage
        small = sum(task.weight for task in tasks) < IN_PROCESS_BYTES
        if small and stage not in _ALWAYS_SENT and not alone:
            run_in_turn(tasks, on_done)
            return
        (folder := self._jobs / f"{stage.replace(' ', '-')}-{uuid4().hex[:6]}").mkdir(parents=True)
        shares = _dealt(tasks, len(tasks) if alone else self.workers)
        for rank, share in enumerate(shares):
            save_job(folder / f"{rank}.pickle", share, self._secrets)
        is_running, started = self._start(folder, len(shares)), time.monotonic()
        running = True
        while running and any(shares):
            time.sleep(min(0.2 + (time.monotonic() - started) / 30, _LONGEST_PAUSE))
            running = is_running()
            for share in shares:
                while share and share[0].is_done():
                    on_done(share.pop(0))
                if share and (failure := share[0].failure()):
                    raise failure
        left = [share[0] for share in shares if share]
        # A network disk may go on denying for a while that a folder is there.
        for _ in range(_DISK_DELAY):
            with suppress(OSError):
                os.listdir(tasks[0].folder.parent)
            if all(task.is_done() or task.was_started() for task in left):
                break
            time.sleep(1)
        for path in folder.glob("*.pickle"):
            path.unlink()

    def close(self, kill: bool) -> None:
        logger.enable("datatrove")


def _dealt(tasks: Sequence[Task], jobs: int) -> list[list[Task]]:
    """The heaviest first, each to the job that has the least so far."""
    shares: list[list[Task]] = [[] for _ in range(min(jobs, len(tasks)))]
    loads = [(0, number) for number in range(len(shares))]
    for task in sorted(tasks, key=lambda task: -task.weight):
        load, number = loads[0]
        shares[number].append(task)
        heapq.heapreplace(loads, (load + task.weight, number))
    return shares
