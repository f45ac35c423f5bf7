"""A built corpus as training sees it: memory-mapped token files. It needs only numpy."""

import os
import resource
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from corpora.disk import checksum
from corpora.errors import InputError
from corpora.store.manifest import read_manifest, section_folder

Array = NDArray[Any]


class Documents:
    """The documents of some token files, numbered across them. Each ends in the end marker."""

    def __init__(self, files: list[Path], token_bytes: int) -> None:
        self._ids = [np.asarray(np.memmap(file, f"<u{token_bytes}", "r")) for file in files]
        self._file_starts = np.cumsum([0, *map(len, self._ids)])
        ends = [
            np.fromfile(f"{file}.index", "<i8") + start
            for file, start in zip(files, self._file_starts, strict=False)
        ]
        self.bounds: Array = np.concatenate([[0], *ends])
        self.repeats: Array = np.concatenate([np.fromfile(f"{f}.repeats", "u1") for f in files])

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def read(self, start: int, stop: int) -> Array:
        """The ids between two positions of the files laid end to end."""
        first, last = self._file_starts.searchsorted([start, stop - 1], "right") - 1
        pieces = [
            self._ids[n][max(start - self._file_starts[n], 0) : stop - self._file_starts[n]]
            for n in range(first, last + 1)
        ]
        return pieces[0] if first == last else np.concatenate(pieces)


class TokenCorpus:
    """The manifest's facts, and the way to each section's documents."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_manifest(path)
        if self.manifest.exported:
            raise InputError(f"{path} is an export, without token files. Build a corpus from it.")
        self.tokenizer = self.manifest.tokenizer
        self._used = [name for name in self.manifest.files if not name.endswith(".parquet")]
        for name in self._used:
            file = path / name
            if not file.is_file() or file.stat().st_size != self.manifest.files[name].bytes:
                raise self._damaged(name)

    def verify(self) -> None:
        """Raises `InputError` unless the tokenizer and token files have their checksums."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            found = pool.map(checksum, (self.path / name for name in self._used))
            for name, digest in zip(self._used, found, strict=True):
                if digest != self.manifest.files[name].sha256:
                    raise self._damaged(name)

    def _damaged(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is missing, or has changed since the corpus was built. "
            "Run `corpora build` again to restore it."
        )

    def supply(self) -> dict[str, tuple[int, int]]:
        """Each section's ids, end markers included: counted once, and with repeats."""
        supply = {}
        for section, documents in self.sections("tokens").items():
            supply[section] = (len(documents), int(np.diff(documents.bounds) @ documents.repeats))
        return supply

    def sections(self, folder: str) -> dict[str, Documents]:
        """The documents under `tokens` or `heldout_tokens`, in the design's order."""
        # Each mapping holds a descriptor, and a large corpus has more files than the usual limit.
        with suppress(ValueError):
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        files = defaultdict(list)
        for name in sorted(self._used):
            if name.startswith(f"{folder}/") and name.endswith(".ds"):
                files[unquote(name.split("/")[1])].append(self.path / name)
        names = dict.fromkeys([*self.manifest.design, *files])
        return {s: Documents(files[s], self.tokenizer.token_bytes) for s in names if s in files}

    def heldout_size(self, section: str) -> tuple[int, int]:
        """The tokens and the bytes of a section's held-out text."""
        rows = [
            row
            for row in self.manifest.counts
            if row.outcome == "heldout" and unquote(section_folder(row.section or "")) == section
        ]
        return sum(row.tokens for row in rows), sum(row.bytes for row in rows)
