"""What a build has done so far, kept on disk for `corpora status`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PrivateAttr

from corpora.disk import write_whole

STATUS = "status.json"


class StageStatus(BaseModel):
    stage: str
    tasks: int
    done: int = 0
    bytes: int
    bytes_done: int = 0
    seconds: float = 0


class FailedTask(BaseModel):
    stage: str
    input: str
    error: str


class Status(BaseModel):
    """`running` on disk is `interrupted` if no build holds the folder's lock."""

    state: Literal["running", "finished", "failed", "interrupted"] = "running"
    executor: str = "local"
    stages: list[StageStatus] = []
    failures: list[FailedTask] = []
    """Also deaths of workers that a retry made good."""
    error: str | None = None
    _saved: float = PrivateAttr(0)

    def save(self, work: Path, at_once: bool = True) -> None:
        if at_once or time.monotonic() > self._saved + 1:
            self._saved = time.monotonic()
            with suppress(OSError):  # A full disk is the build's to report.
                write_whole(work / STATUS, self.model_dump_json())
