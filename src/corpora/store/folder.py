"""The output folder: who owns it, who is writing to it, and how a new corpus replaces the old."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpora.disk import checksum, locked, require_free, stamp, write_whole
from corpora.errors import InputError, without_secrets
from corpora.remote import is_remote
from corpora.store.manifest import MANIFEST, PENDING, Manifest, is_manifest, read_manifest

SHARD_FOLDERS = ("data", "heldout", "ledger", "tokens", "heldout_tokens")
REPORT, CARD, CONTENT = PAGES = ("report.html", "README.md", "training-content.md")
# Every page that we write has this in it. One that lacks it is someone's own.
PAGE_MARK = "<!-- Written by corpora. Remove this line to keep your changes. -->"
_PUBLISHED = (*SHARD_FOLDERS, "tokenizer.json", *PAGES)
_SHARD_NAME = re.compile(r"\d{5,}\.(parquet|ds|ds\.index|ds\.metadata|ds\.repeats)")


def local_home(out: str | os.PathLike[str], work: str | os.PathLike[str] | None) -> Path:
    """Where a corpus is built: in `out` itself, unless that is in object storage."""
    if not is_remote(out):
        if work:
            raise InputError("--work is for a corpus in object storage. Leave it out.")
        return Path(str(out).removeprefix("file://")).absolute()
    name = hashlib.sha256(without_secrets(str(out)).rstrip("/").encode()).hexdigest()[:12]
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(work or cache / "corpora" / name).absolute()


def is_in_shard_folder(name: str) -> bool:
    return name.partition("/")[0] in SHARD_FOLDERS


def is_shard(name: str) -> bool:
    return _SHARD_NAME.fullmatch(name.rpartition("/")[2]) is not None


def shard_files(corpus: Path) -> list[str]:
    """Every visible file in a corpus's folders of shards."""
    paths = (path for name in SHARD_FOLDERS for path in (corpus / name).rglob("[!.]*"))
    return sorted(path.relative_to(corpus).as_posix() for path in paths if not path.is_dir())


def is_ours(page: Path) -> bool:
    """Whether a page may be written there."""
    return not page.exists() or PAGE_MARK.encode() in page.read_bytes()


class CorpusFolder:
    """A folder that a build has claimed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / ".work"
        self.lock = self.work / "lock"
        self._next = self.work / "next"
        self._ready = self.work / "next-is-ready"
        self._stamps = self.work / "published.json"

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator["CorpusFolder"]:
        """Mark the folder as ours and lock it. The lock dies with this process."""
        folder = cls(path)
        marker = folder.work / "made-by-corpora"
        if marker.exists() or is_manifest(path / MANIFEST):
            theirs = [n for n in shard_files(path) if not is_shard(n)]
        else:
            theirs = sorted(entry.name for entry in path.glob("*") if not _is_empty_work(entry))
        require_free(path, "build", theirs)
        folder.work.mkdir(parents=True, exist_ok=True)
        if not marker.exists():
            marker.touch()
        with locked(folder.lock, f"Another build is writing to {path}"):
            folder._finish_publishing()
            yield folder

    def current(self, build_key: str) -> Manifest | None:
        """The published corpus, if it has this key and its files are intact."""
        if not is_manifest(self.path / MANIFEST):
            return None
        try:
            manifest = read_manifest(self.path)
        except InputError:
            return None
        names = {*shard_files(self.path), "tokenizer.json"}
        if manifest.build_key != build_key or names != set(manifest.files):
            return None
        stamps = _whole_json(self._stamps) or {}
        for name, record in manifest.files.items():
            path = self.path / name
            if not path.exists() or (
                stamp(path) != stamps.get(name) and checksum(path) != record.sha256
            ):
                return None
        return manifest

    def staging(self) -> Path:
        """An empty folder in which to assemble the next corpus."""
        shutil.rmtree(self._next, ignore_errors=True)
        self._next.mkdir()
        return self._next

    def publish(self) -> None:
        """Replace the corpus with the staged one. If this is cut short, the next build ends it."""
        write_whole(self._ready, json.dumps([entry.name for entry in self._next.iterdir()]))
        self._finish_publishing()

    def _finish_publishing(self) -> None:
        old = self.work / "old"
        if staged := _whole_json(self._ready):
            old.mkdir(exist_ok=True)
            if (self._next / MANIFEST).exists():
                (self.path / MANIFEST).unlink(missing_ok=True)
            for name in (*_PUBLISHED, MANIFEST):
                if name in PAGES and not is_ours(self.path / name):
                    continue
                waiting = (self._next / name).exists()
                if (waiting or name not in staged) and (self.path / name).exists():
                    (self.path / name).rename(old / name)
                if waiting:
                    (self._next / name).rename(self.path / name)
            names = read_manifest(self.path).files
            write_whole(self._stamps, json.dumps({name: stamp(self.path / name) for name in names}))
            (self.path / PENDING).unlink(missing_ok=True)
            self._ready.unlink()
        shutil.rmtree(old, ignore_errors=True)


def _whole_json(path: Path) -> Any:
    """None if it is absent or cut short; the build then does that work again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _is_empty_work(entry: Path) -> bool:
    """What a build leaves if it is killed just before it marks the folder."""
    return entry.name == ".work" and entry.is_dir() and not any(entry.iterdir())
