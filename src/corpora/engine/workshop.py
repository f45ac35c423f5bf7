"""The working folder of a build: it makes tasks, runs stages and clears out stale results."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import loky

from corpora.engine.fingerprint import code_fingerprint, fingerprint
from corpora.engine.local import PooledExecutor
from corpora.engine.task import Stage, Task
from corpora.progress import Progress


class Workshop:
    """Use as a context manager, so that workers stop with the build."""

    def __init__(self, folder: Path, workers: int | None, progress: Progress | None) -> None:
        self.folder = folder / "stages"
        self.tasks_run = 0
        self._progress = progress or Progress()
        self.workers: int = workers or loky.cpu_count()
        self._executor = PooledExecutor(self.workers, folder)
        self._in_use: set[Path] = set()

    def __enter__(self) -> "Workshop":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._executor.close(kill=failure is not None)

    def task(self, stage: str, key: Any, work: Callable[[Path], Any], weight: int) -> Task:
        """A task whose result depends on nothing but `key` and the code."""
        folder = self.folder / stage / fingerprint(code_fingerprint(), key)
        self._in_use.add(folder)
        return Task(folder, work, max(1, weight))

    def run(self, tasks: Sequence[Task]) -> list[Any]:
        """Run those tasks of one stage that are not done, and return the results of all."""
        if pending := list({task.folder: task for task in tasks if not task.is_done()}.values()):
            name = pending[0].folder.parent.name
            self._progress.start(name, sum(task.weight for task in pending))
            self._executor.run_stage(
                Stage(name, pending), lambda task: self._progress.advance(task.weight)
            )
            self.tasks_run += len(pending)
        return [task.result() for task in tasks]

    def run_here(self, task: Task) -> Any:
        """Run a task in this process, because it needs what is in memory here or uses all cores."""
        if not task.is_done():
            self._progress.start(task.folder.parent.name, task.weight)
            task.run()
            self._progress.advance(task.weight)
            self.tasks_run += 1
        return task.result()

    def prune(self) -> None:
        """Delete the results that this build had no use for."""
        for folder in set(self.folder.glob("*/*")) - self._in_use:
            shutil.rmtree(folder)
