"""The first look at the inputs: a digest of each file's content, and its pieces."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import xxhash

from corpora.engine.task import SCRATCH
from corpora.read import jsonl, parquet, text
from corpora.read.files import InputFile

# To add a format: a module with `cut` and `read`, a line here, and its endings in files.py.
READERS = {"jsonl": jsonl, "parquet": parquet, "text": text}
_BUNDLE_BYTES = 4 << 20
_BUNDLE_FILES = 1000


def bundles(files: Sequence[InputFile]) -> Iterator[list[InputFile]]:
    """Runs of small files, and each large file alone.

    A run ends where a file's own name and size say so. Adding a file therefore changes one run,
    and the others keep their results.
    """
    bundle: list[InputFile] = []
    for file in files:
        if file.size >= _BUNDLE_BYTES // 4:
            yield [file]
            continue
        bundle.append(file)
        chance = max(file.size / _BUNDLE_BYTES, 1 / _BUNDLE_FILES)
        if xxhash.xxh3_64_intdigest(file.name.encode()) < chance * 2**64:
            yield bundle
            bundle = []
    if bundle:
        yield bundle


def survey(files: Sequence[InputFile], folder: Path) -> list[dict[str, Any]]:
    """The SHA-256 and the pieces of each file."""
    (folder / SCRATCH).mkdir()
    results = []
    for number, file in enumerate(files):
        digest = hashlib.sha256()
        with file.open() as stream:
            while block := stream.read(min(file.size + 1, 1 << 20) if file.size else 1 << 20):
                digest.update(block)
            # Some servers do not tell a file's size beforehand.
            sized = replace(file, size=stream.tell())
        pieces = (
            READERS[file.format].cut(sized, folder / SCRATCH / str(number)) if sized.size else []
        )
        results.append({"sha256": digest.hexdigest(), "pieces": [asdict(p) for p in pieces]})
    return results
