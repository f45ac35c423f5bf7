"""What the workshop needs of a place where tasks run."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from corpora.engine.task import Task

ExecutorName = Literal["local", "slurm", "ray"]
# Starting workers costs more than this much work does.
IN_PROCESS_BYTES = 8 << 20
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), "1"
)


class Executor(Protocol):
    workers: int

    def run(self, tasks: Sequence[Task], on_done: Callable[[Task], None], alone: bool) -> None:
        """Try each task of one stage once. A worker's death leaves its tasks undone, and is no
        error. With `alone`, no task's death may take another with it."""

    def close(self, kill: bool) -> None:
        """Stop the workers; with `kill`, in the middle of their tasks."""


def run_in_turn(tasks: Sequence[Task], on_done: Callable[[Task], None]) -> None:
    for task in tasks:
        task.run()
        on_done(task)


def follow_parent(parent: int) -> None:
    """End this process when its parent ends, in whatever way; and leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
