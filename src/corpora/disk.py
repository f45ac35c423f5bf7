"""Files that others rely on: checksums, whole writes and locks."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from corpora.errors import InputError, listing

Place = str | os.PathLike[str]


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: str | Path) -> str:
    """A value that changes whenever a local file does, even if its size and date are kept."""
    status = os.stat(path)
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def write_whole(path: Path, text: str) -> None:
    """Write a file so that a reader finds all of it or none."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


@contextmanager
def locked(path: Path, if_taken: str) -> Iterator[None]:
    """Hold a lock that dies with this process, or else raise `InputError`."""
    lock = FileLock(path, timeout=0.3)  # `corpora status` holds it for an instant.
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{if_taken}. Wait for it, or give --out another folder.") from None
    try:
        yield
    finally:
        lock.release()


def require_free(path: Path, kind: str, theirs: list[str]) -> None:
    """Refuse an output folder that is a file, or has files that a `kind` of work did not make."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give --out a new or empty folder.")
    if theirs:
        raise InputError(
            f"{path} holds files that no {kind} made: {listing(theirs, 5)}. Nothing was touched. "
            "Move them, or give --out a new or empty folder."
        )


@contextmanager
def claimed(path: Path, kind: str, ours: bool = False) -> Iterator[None]:
    """Mark a new or empty folder as holding a `kind` of work, and lock it."""
    marker = path / f".corpora-{kind}"
    is_ours = ours or marker.exists()
    require_free(path, kind, [] if is_ours else sorted(entry.name for entry in path.glob("*")))
    path.mkdir(parents=True, exist_ok=True)
    marker.touch()
    with locked(path / ".lock", f"Another {kind} is writing to {path}"):
        yield
