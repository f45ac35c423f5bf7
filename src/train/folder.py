"""A run's folder: who owns it, what is in it, and where a rerun goes on."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpora.disk import claimed, write_whole
from corpora.errors import InputError
from corpora.store.manifest import PENDING
from train.checkpoints import check_continuation, discard, read_record
from train.plan import Plan

Metrics = dict[str, Any]
"""One line of metrics.jsonl."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan, self.metrics = path / "plan.json", path / "metrics.jsonl"
        self.model, self.log = path / "model", path / "ranks.log"
        self.stop = path / "stop"
        """While this file exists, the run is asked to save and stop."""
        self.failure = path / ".failure"
        """The message of the first rank that failed."""
        self._checkpoints = path / "checkpoints"

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator["RunFolder"]:
        """Mark the folder as a run's and lock it. The lock dies with this process."""
        folder = cls(path)
        with claimed(path, "run", ours=folder.plan.exists() and folder.metrics.exists()):
            yield folder

    def checkpoint(self, step: int) -> Path:
        return self._checkpoints / f"{step:08d}"

    def saved_steps(self) -> list[int]:
        return sorted(int(p.name) for p in self._checkpoints.glob("*") if p.name.isdecimal())

    def prune(self, keep: int) -> None:
        for step in self.saved_steps()[:-keep]:
            discard(self.checkpoint(step))

    def position(self, plan: Plan, allow_changes: bool) -> tuple[int, bool]:
        """The step that the folder has reached, and whether its model is the plan's last.

        Raises `InputError` if it holds another run, or would start on withdrawn text.
        """
        saved = self.saved_steps()
        latest = self.checkpoint(saved[-1]) if saved else self.model
        if not latest.exists():
            if Path(plan.corpus, PENDING).exists():
                raise InputError(
                    f"{plan.corpus} holds text that has been withdrawn since it was built. Run "
                    "`corpora build` again before you train on it."
                )
            return 0, False
        record = read_record(latest)
        check_continuation(self.path, record, plan, allow_changes)
        finished = self.model.exists() and read_record(self.model).step == plan.steps
        if not saved and not finished:
            raise InputError(
                f"{self.path} has no checkpoint to go on from. Give --out a new folder."
            )
        return (plan.steps if finished else record.step), finished

    def prepare(self, plan: Plan, step: int) -> None:
        """Forget all that happened after this step."""
        for partial in (*self.path.glob(".*.partial"), *self._checkpoints.glob(".*.partial")):
            shutil.rmtree(partial)
        if self.model.exists():
            self.model.rename(self.path / f"model-{read_record(self.model).step:08d}")
        self.stop.unlink(missing_ok=True)
        self.failure.unlink(missing_ok=True)
        kept = (json.dumps(row) + "\n" for row in self.read_metrics() if row["step"] <= step)
        write_whole(self.metrics, "".join(kept))
        write_whole(self.plan, plan.model_dump_json(indent=1))

    def acknowledge_stop(self) -> None:
        self.stop.write_text("saved")

    def ended_in_order(self) -> bool:
        """The stop file alone proves nothing: when a rank dies, torchrun signals the others."""
        return self.model.exists() or (self.stop.exists() and self.stop.stat().st_size > 0)

    def append_metrics(self, row: Metrics, durable: bool) -> None:
        with self.metrics.open("a") as file:
            print(json.dumps(row), file=file, flush=True)
            if durable:
                os.fsync(file.fileno())

    def read_metrics(self) -> list[Metrics]:
        """Every whole line; a kill may have cut the last."""
        lines = self.metrics.read_bytes().split(b"\n")[:-1] if self.metrics.exists() else []
        rows = []
        for number, line in enumerate(lines, 1):
            try:
                rows.append(dict(row := json.loads(line), step=int(row["step"])))
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{self.metrics}, line {number}: damaged. Delete it.") from None
        return rows
