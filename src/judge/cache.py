"""Finished work, on disk as soon as it is done, so that a killed run repeats none of it."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class Cache:
    """A file with a line for each result. Unlike SQLite, that is safe on a cluster's NFS."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._results: dict[str, Any] = {}
        if path is None:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        with path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # A kill may have cut a line short.
                    key, result = json.loads(line)
                    self._results[key] = result

    @classmethod
    def beside(cls, out: Path | None) -> "Cache":
        return cls(out and out.with_name(f"{out.name}.cache"))

    def __contains__(self, key: str) -> bool:
        return key in self._results

    def __getitem__(self, key: str) -> Any:
        return self._results[key]

    def __setitem__(self, key: str, result: Any) -> None:
        with self._lock:
            self._results[key] = result
            if self._path:
                with self._path.open("a") as file:
                    file.write("\n" + json.dumps([key, result]))
