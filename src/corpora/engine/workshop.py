"""The working folder of a build: it makes tasks, runs stages and clears out stale results."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from corpora.engine.executor import Executor, run_in_turn
from corpora.engine.fingerprint import code_fingerprint, fingerprint
from corpora.engine.local import LocalExecutor
from corpora.engine.status import FailedTask, StageStatus, Status
from corpora.engine.task import Task
from corpora.errors import CorporaError, without_secrets
from corpora.progress import Progress

MAX_DEATHS = 3
_OnDone = Callable[[Task], None]


class Workshop:
    """Use as a context manager, so that workers stop with the build."""

    def __init__(
        self,
        folder: Path,
        executor: Executor,
        progress: Progress | None,
        status_in: Path | None = None,
    ) -> None:
        self._executor = executor
        self.folder, self.workers = folder / "stages", self._executor.workers
        self._progress, self._in_use = progress or Progress(), set[Path]()
        self._status_in = status_in or folder
        self._status = Status(
            executor=type(self._executor).__name__.removesuffix("Executor").lower()
        )

    @classmethod
    @contextmanager
    def temporary(cls, workers: int | None, progress: Progress | None) -> Iterator["Workshop"]:
        """A local one, whose results are not kept."""
        with TemporaryDirectory() as name, cls(Path(name), LocalExecutor(workers), progress) as own:
            yield own

    def __enter__(self) -> "Workshop":
        self._status.save(self._status_in)
        return self

    def __exit__(self, kind: object, error: BaseException | None, *_: object) -> None:
        self._executor.close(kill=error is not None)
        self._status.state = "interrupted" if error else "finished"
        if isinstance(error, Exception):
            known = isinstance(error, CorporaError | OSError)
            message = without_secrets(str(error)) if known else type(error).__name__
            self._status.state, self._status.error = "failed", message
        self._status.save(self._status_in)

    def task(
        self, stage: str, key: Any, work: Callable[[Path], Any], weight: int, input: str = ""
    ) -> Task:
        """A task whose result depends on nothing but `key` and the code."""
        folder = self.folder / stage / fingerprint(code_fingerprint(), key)
        self._in_use.add(folder)
        return Task(folder, work, max(1, weight), without_secrets(input))

    def run(self, tasks: Sequence[Task], after_each: _OnDone | None = None) -> list[Any]:
        """Run those tasks of one stage that are not done, and return the results of all."""
        return self._run(tasks, self._with_retries, after_each)

    def run_here(self, task: Task) -> Any:
        """Run a task in this process, because it needs what is in memory here or uses all cores."""
        return self._run([task], run_in_turn, None)[0]

    def _run(
        self,
        tasks: Sequence[Task],
        run: Callable[[list[Task], _OnDone], None],
        after_each: _OnDone | None,
    ) -> list[Any]:
        if pending := list({task.folder: task for task in tasks if not task.is_done()}.values()):
            name, weight = pending[0].stage, sum(task.weight for task in pending)
            stage, started = (
                StageStatus(stage=name, tasks=len(pending), bytes=weight),
                time.monotonic(),
            )
            self._status.stages.append(stage)
            self._status.save(self._status_in)
            self._progress.start(name, weight)

            def on_done(task: Task) -> None:
                stage.done, stage.bytes_done = stage.done + 1, stage.bytes_done + task.weight
                stage.seconds = round(time.monotonic() - started, 2)
                self._status.save(self._status_in, at_once=False)
                self._progress.advance(task.weight)
                if after_each:
                    after_each(task)

            try:
                run(pending, on_done)
            except BaseException as error:
                self._executor.close(kill=True)
                for task in pending:
                    if failure := task.failure():
                        self._note(task, str(failure))
                    # One that killed its worker stays marked, so no build runs it in itself.
                    if failure or isinstance(error, KeyboardInterrupt):
                        task.forget_attempts()
                raise
        return [task.result() for task in tasks]

    def _with_retries(self, tasks: list[Task], on_done: _OnDone) -> None:
        pending, deaths, idle_rounds = {task.folder: task for task in tasks}, Counter[Path](), 0

        # What was running when an earlier build died may have been the cause.
        deaths.update(task.folder for task in tasks if task.was_started())
        for task in tasks:
            task.forget_attempts()

        def finished(task: Task) -> None:
            on_done(pending.pop(task.folder))

        while pending:
            # Tasks that were running when a worker died go alone, so the right one is blamed.
            suspects, before = (
                [task for task in pending.values() if deaths[task.folder]],
                len(pending),
            )
            self._executor.run(suspects or list(pending.values()), finished, alone=bool(suspects))
            for task in [task for task in pending.values() if task.is_done()]:
                finished(task)
            died = [task for task in pending.values() if task.was_started()]
            for task in died:
                deaths[task.folder] += 1
                self._note(task, f"its worker died ({deaths[task.folder]} of {MAX_DEATHS} tries)")
                if deaths[task.folder] == MAX_DEATHS:
                    raise CorporaError(
                        f"{task.describe()} killed its worker {MAX_DEATHS} times, perhaps for lack "
                        "of memory or time. Give workers more, or take that input out. Finished "
                        "work is kept."
                    )
                task.forget_attempts()
            idle_rounds = 0 if died or len(pending) < before else idle_rounds + 1
            if idle_rounds == MAX_DEATHS:
                raise CorporaError(
                    f"The workers of the {tasks[0].stage} stage end before they start a task. On a "
                    f"cluster, see the logs in {self.folder.parent / 'jobs'}: every node needs "
                    "this Python environment and that folder."
                )

    def _note(self, task: Task, error: str) -> None:
        self._status.failures.append(FailedTask(stage=task.stage, input=task.input, error=error))
        self._status.save(self._status_in)

    def prune(self) -> None:
        """Delete the results that this build had no use for."""
        for folder in set(self.folder.glob("*/*")) - self._in_use:
            shutil.rmtree(folder)
