"""The local executor: one pool of processes for all stages, which notices a dead worker."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed

import loky

from corpora.engine.executor import IN_PROCESS_BYTES, ONE_THREAD, follow_parent, run_in_turn
from corpora.engine.task import Task


class LocalExecutor:
    def __init__(self, workers: int | None) -> None:
        self.workers: int = workers or loky.cpu_count()
        self._pool: loky.ProcessPoolExecutor | None = None

    def run(self, tasks: Sequence[Task], on_done: Callable[[Task], None], alone: bool) -> None:
        small = len(tasks) == 1 or sum(task.weight for task in tasks) < IN_PROCESS_BYTES
        if alone:
            for task in tasks:
                self._in_pool([task], on_done)
        elif self.workers == 1 or (small and self._pool is None):
            run_in_turn(tasks, on_done)
        else:
            self._in_pool(tasks, on_done)

    def _in_pool(self, tasks: Sequence[Task], on_done: Callable[[Task], None]) -> None:
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.workers,
            initializer=follow_parent,
            initargs=(os.getpid(),),
            # loky would take a first large task for a leak, and restart the worker with a warning.
            env=ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        )
        try:
            heaviest_first = sorted(tasks, key=lambda task: -task.weight)
            running = {self._pool.submit(task.run): task for task in heaviest_first}
            for future in as_completed(running):
                future.result()
                on_done(running[future])
        except loky.BrokenProcessPool:
            self.close(kill=True)

    def close(self, kill: bool) -> None:
        if self._pool is not None:
            # Asked politely, a worker would wait for ever for a lock that a dead one holds.
            self._pool.shutdown(kill_workers=True)
            self._pool = None
