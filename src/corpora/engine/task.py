"""A task owns one folder, named by a fingerprint of all that affects its result.

That is the whole of resuming: a task whose folder is complete is not run again.
"""

import json
import os
import shutil
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from corpora.disk import write_whole
from corpora.errors import CorporaError, InputError
from corpora.garbage import seldom_collected

RECEIPT = "done.json"
SCRATCH = "scratch"
_FAILURE = "failure.json"


@dataclass(frozen=True)
class Task:
    """`work` fills a folder and returns a small JSON result."""

    folder: Path
    work: Callable[[Path], Any]
    weight: int
    """The work's size in bytes of text, for progress and scheduling."""
    input: str = ""
    """What it works on, for a message."""

    @property
    def stage(self) -> str:
        return self.folder.parent.name

    @property
    def _attempts(self) -> Path:
        return self.folder.with_suffix(".started")

    @seldom_collected()
    def run(self) -> None:
        """Work in a folder of its own, so that a stray job of an earlier build does no harm."""
        (own := self._attempts / uuid4().hex[:8]).mkdir(parents=True)
        started = time.process_time()
        try:
            result = self.work(own)
            sizes = {
                str(f.relative_to(own)): f.stat().st_size for f in own.rglob("*") if f.is_file()
            }
            cost = {"cpu_seconds": time.process_time() - started, "weight": self.weight}
            receipt = {"result": result, "sizes": sizes, "process": os.getpid(), **cost}
            (own / RECEIPT).write_text(json.dumps(receipt))
            shutil.rmtree(self.folder, ignore_errors=True)
            own.rename(self.folder)
        except Exception as error:
            with suppress(OSError):
                shutil.rmtree(own)  # If it is gone, a later build has taken the task over.
                failure = {"message": self._message(error), "input": isinstance(error, InputError)}
                write_whole(self._attempts / _FAILURE, json.dumps(failure))
            raise
        self.forget_attempts()

    def _message(self, error: Exception) -> str:
        if isinstance(error, OSError):
            error = CorporaError.of_disk(error, self.folder)
        if isinstance(error, CorporaError):
            return str(error)
        # No traceback is stored, since its values could be passwords or unmasked text.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        return f"{self.describe()} failed with {cause}. --workers 1 shows the traceback."

    def describe(self) -> str:
        return f"The {self.stage} task" + (f" for {self.input}" if self.input else "")

    def was_started(self) -> bool:
        return self._attempts.exists()

    def failure(self) -> CorporaError | None:
        """The error that its last attempt ended with; None if it succeeded or was killed."""
        try:
            failure = json.loads((self._attempts / _FAILURE).read_bytes())
        except (OSError, ValueError):
            return None
        return (InputError if failure["input"] else CorporaError)(failure["message"])

    def forget_attempts(self) -> None:
        shutil.rmtree(self._attempts, ignore_errors=True)

    def is_done(self) -> bool:
        """Whether its files are whole. Those in the scratch folder need not be."""
        return self.has()

    def has(self, scratch: Iterable[str] | None = None) -> bool:
        """Whether these files of its scratch folder are whole; by default, all files outside it."""
        return is_whole(self.folder, scratch)

    def result(self) -> Any:
        return json.loads((self.folder / RECEIPT).read_bytes())["result"]

    def discard(self) -> None:
        (self.folder / RECEIPT).unlink(missing_ok=True)
        if self.folder.exists():
            shutil.rmtree(self.folder)


def is_whole(folder: Path, scratch: Iterable[str] | None = None) -> bool:
    try:
        sizes = json.loads((folder / RECEIPT).read_bytes())["sizes"]
        outside = (name for name in sizes if not name.startswith(f"{SCRATCH}/"))
        names = outside if scratch is None else (f"{SCRATCH}/{name}" for name in scratch)
        return all((folder / name).stat().st_size == sizes[name] for name in names)
    except (OSError, ValueError, KeyError):
        return False
