"""A corpus in object storage. It is built in a local folder, and then sent."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from corpora.errors import InputError, listing, without_secrets
from corpora.progress import Progress
from corpora.remote import open_filesystem, retried
from corpora.store.folder import PAGE_MARK, PAGES, is_in_shard_folder, is_shard
from corpora.store.manifest import FORMAT, MANIFEST, Manifest

_MARKER, _NEXT = ".made-by-corpora", ".next"
_THREADS = 8


class Bucket:
    def __init__(self, url: str) -> None:
        self.url = without_secrets(url.rstrip("/"))
        self._filesystem, self._root = open_filesystem(url.rstrip("/"))

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return retried(self.url, lambda: getattr(self._filesystem, method)(*arguments, **options))

    def _at(self, name: str) -> str:
        return f"{self._root}/{name}"

    def sizes(self) -> dict[str, int]:
        """Every object, by its name in the corpus."""
        self._filesystem.invalidate_cache()
        found = self._call("find", self._root, detail=True)
        return {p.removeprefix(self._at("")): e["size"] for p, e in found.items() if p[-1] != "/"}

    def fetch(self, names: Iterable[str], folder: Path) -> None:
        def fetch(name: str) -> None:
            if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{self.url}: '{name}' is no file of a corpus. Build it again.")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._call("get_file", self._at(name), str(path))

        _each(fetch, names)

    def put(self, path: Path, name: str) -> None:
        self._call("put_file", str(path), self._at(name))

    def claim(self) -> None:
        """Refuses a place that holds someone's files, and shows at once whether we may write."""
        present = self.sizes()
        ours = _MARKER in present or self._published(present) is not None
        if theirs := [
            n for n in present if not ours or (is_in_shard_folder(n) and not is_shard(n))
        ]:
            raise InputError(
                f"{self.url} holds files that no build made: {listing(theirs, 5)}. Nothing was "
                "touched. Give --out a new or empty place."
            )
        self._call("pipe_file", self._at(_MARKER), b"")

    def _published(self, present: dict[str, int]) -> dict[str, Any] | None:
        try:
            manifest = (
                json.loads(self._call("cat_file", self._at(MANIFEST)))
                if MANIFEST in present
                else {}
            )
            return dict(manifest) if manifest["format"] == FORMAT else None
        except (ValueError, KeyError, TypeError):
            return None

    def publish(self, local: Path, manifest: Manifest, progress: Progress) -> bool:
        """Send what differs. The old corpus stays whole until all of it has arrived, and has no
        manifest only while the store copies it into place. Returns whether anything differed."""
        present = self.sizes()
        old = self._published(present) or {"files": {}}
        changed = [
            name
            for name, record in manifest.files.items()
            if old["files"].get(name) != record.model_dump() or present.get(name) != record.bytes
        ]
        stale = [n for n in present if is_in_shard_folder(n) and n not in manifest.files]
        if not changed and not stale and old.get("build_key") == manifest.build_key:
            return False
        staged = {name: f"{_NEXT}/{manifest.files[name].sha256}" for name in changed}
        unsent = {
            to: name for name, to in staged.items() if present.get(to) != manifest.files[name].bytes
        }
        progress.start("send", sum(manifest.files[name].bytes for name in unsent.values()))

        def send(target: str) -> None:
            self.put(local / unsent[target], target)
            progress.advance(manifest.files[unsent[target]].bytes)

        _each(send, unsent)
        _each(self._remove, {MANIFEST} & set(present))
        _each(lambda name: self._call("cp_file", self._at(staged[name]), self._at(name)), changed)
        _each(self._remove, stale)
        for name in PAGES:
            self.put_page(local / name, name in present)
        # Before the manifest, since what is left there may hold text that was withdrawn.
        _each(self._remove, {*staged.values(), *(n for n in present if n.startswith(f"{_NEXT}/"))})
        self.put(local / MANIFEST, MANIFEST)
        return True

    def put_page(self, page: Path, is_there: bool) -> None:
        if not is_there or PAGE_MARK.encode() in self._call("cat_file", self._at(page.name)):
            self.put(page, page.name)

    def _remove(self, name: str) -> None:
        self._call("rm_file", self._at(name))


def _each(action: Callable[[str], Any], names: Iterable[str]) -> None:
    threads = ThreadPoolExecutor(_THREADS)
    try:
        list(threads.map(action, names))
    finally:
        threads.shutdown(cancel_futures=True)
