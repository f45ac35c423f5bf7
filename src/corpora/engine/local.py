"""The local executor: one pool of processes for all stages, which notices a dead worker."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import as_completed
from pathlib import Path

import loky
from datatrove.executor import LocalPipelineExecutor

from corpora.engine.task import Stage, Task
from corpora.errors import CorporaError

# Starting workers costs more than this much work does.
IN_PROCESS_BYTES = 8 << 20
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS")


class PooledExecutor(LocalPipelineExecutor):  # type: ignore[misc]
    """Runs one stage after another.

    Unlike its parent it writes no settings or tracebacks to disk, where they would expose
    passwords and unmasked text.
    """

    def __init__(self, workers: int, folder: Path) -> None:
        super().__init__([], workers=workers, logging_dir=str(folder))
        self._pool: loky.ProcessPoolExecutor | None = None

    def run_stage(self, stage: Stage, on_done: Callable[[Task], None]) -> None:
        """Run the stage's tasks, the heaviest first."""
        self.pipeline, self.tasks, self._on_done = [stage], len(stage.tasks), on_done
        self.run()

    def run(self) -> None:
        (stage,) = self.pipeline
        small = sum(task.weight for task in stage.tasks) < IN_PROCESS_BYTES
        if self.workers == 1 or (self._pool is None and (small or self.world_size == 1)):
            for rank, task in enumerate(stage.tasks):
                stage.run(None, rank, self.world_size)
                self._on_done(task)
            return
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.workers,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            # loky would take a first large task for a leak, and restart the worker with a warning.
            env=dict.fromkeys(_ONE_THREAD, "1") | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        )
        try:
            ordered = sorted(stage.tasks, key=lambda task: -task.weight)
            running = {self._pool.submit(task.run): task for task in ordered}
            for future in as_completed(running):
                future.result()
                self._on_done(running[future])
        except loky.BrokenProcessPool:
            raise CorporaError(
                f"A worker died in the {stage.name} stage, perhaps for lack of memory. Finished "
                "work is kept: run the same command again, with fewer --workers if it recurs."
            ) from None

    def close(self, kill: bool) -> None:
        """Stop the workers; with `kill`, in the middle of their tasks."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)


def _start_worker(coordinator: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def die_with_coordinator() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=die_with_coordinator, daemon=True).start()
