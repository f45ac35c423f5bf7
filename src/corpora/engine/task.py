"""A task owns one folder, named by a fingerprint of all that affects its result.

That is the whole of resuming: a task whose folder is complete is not run again.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datatrove.pipeline.base import PipelineStep

from corpora.disk import write_whole

RECEIPT = "done.json"
SCRATCH = "scratch"


@dataclass(frozen=True)
class Task:
    """`work` fills the folder and returns a small JSON result."""

    folder: Path
    work: Callable[[Path], Any]
    weight: int
    """The work's size in bytes of text, for progress and scheduling."""

    def run(self) -> None:
        self.discard()
        self.folder.mkdir(parents=True)
        started = time.process_time()
        result = self.work(self.folder)
        files = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        sizes = {str(f): (self.folder / f).stat().st_size for f in files}
        cost = {
            "process": os.getpid(),
            "cpu_seconds": time.process_time() - started,
            "weight": self.weight,
        }
        write_whole(self.folder / RECEIPT, json.dumps({"result": result, "sizes": sizes, **cost}))

    def is_done(self) -> bool:
        """Whether its files are whole. Those in the scratch folder need not be."""
        return self._is_whole(scratch=False)

    def has_scratch(self) -> bool:
        return self._is_whole(scratch=True)

    def _is_whole(self, scratch: bool) -> bool:
        try:
            sizes = json.loads((self.folder / RECEIPT).read_bytes())["sizes"]
            return all(
                (self.folder / name).stat().st_size == size
                for name, size in sizes.items()
                if name.startswith(f"{SCRATCH}/") == scratch
            )
        except (OSError, ValueError):
            return False

    def result(self) -> Any:
        return json.loads((self.folder / RECEIPT).read_bytes())["result"]

    def discard(self) -> None:
        (self.folder / RECEIPT).unlink(missing_ok=True)
        if self.folder.exists():
            shutil.rmtree(self.folder)


class Stage(PipelineStep):  # type: ignore[misc]
    """Tasks as a datatrove step: rank n runs task n, under any of datatrove's executors."""

    type = "corpora"

    def __init__(self, name: str, tasks: Sequence[Task]) -> None:
        self.name = name
        self.tasks = tasks
        super().__init__()

    def run(self, data: None = None, rank: int = 0, world_size: int = 1) -> Iterator[None]:
        for task in self.tasks[rank::world_size]:
            if not task.is_done():
                task.run()
        return iter(())
