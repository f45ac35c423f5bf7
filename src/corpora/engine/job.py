"""A cluster job's share of a stage: tasks in a file that holds no password."""

import json
import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corpora.engine.executor import follow_parent
from corpora.engine.task import Task

SECRETS = "CORPORA_SECRETS"


def _mark(number: int) -> str:
    return f"\0{number}\0"


def save_job(path: Path, tasks: Sequence[Task], secrets: Sequence[str]) -> None:
    """Each secret is replaced by a mark. The job gets the secrets in the variable SECRETS."""

    class Hiding(pickle.Pickler):
        def persistent_id(self, value: Any) -> bytes | None:
            if not isinstance(value, str) or not any(secret in value for secret in secrets):
                return None
            for number, secret in enumerate(secrets):
                value = value.replace(secret, _mark(number))
            return os.fsencode(value)

    with path.open("wb") as file:
        (Hiding if secrets else pickle.Pickler)(file).dump(list(tasks))


class _Restoring(pickle.Unpickler):
    def persistent_load(self, hidden: bytes) -> str:
        value = os.fsdecode(hidden)
        for number, secret in enumerate(json.loads(os.environ[SECRETS])):
            value = value.replace(_mark(number), secret)
        return value


def _main(path: str) -> None:
    follow_parent(os.getppid())
    with open(path, "rb") as file:
        tasks: list[Task] = _Restoring(file).load()
    for task in tasks:
        try:
            if not task.is_done():
                task.run()
        except Exception:  # The task has recorded it, without the values that a traceback shows.
            sys.exit(str(task.failure() or f"{task.describe()} failed."))


if __name__ == "__main__":
    _main(sys.argv[1])
