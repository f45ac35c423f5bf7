"""The first look at the inputs: a digest of each file's content, and its pieces."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from corpora.engine.task import SCRATCH
from corpora.read import archives, csv, jsonl, parquet, warc, whole
from corpora.read.endings import ARCHIVES
from corpora.read.files import InputFile
from corpora.read.pieces import Piece

_BUNDLE_BYTES = 4 << 20
_BUNDLE_FILES = 1000


def reader(file: InputFile) -> ModuleType:
    """A module with `cut`, which finds a file's pieces, and `read`, which gives one's rows."""
    return {"jsonl": jsonl, "parquet": parquet, "csv": csv, "warc": warc}.get(file.format, whole)


def bundles(files: Sequence[InputFile]) -> Iterator[list[InputFile]]:
    """Runs of small files, and each large file or archive alone.

    A run ends where a file's own name and size say so. Adding a file therefore changes one run,
    and the others keep their results.
    """
    bundle: list[InputFile] = []
    for file in files:
        if file.size >= _BUNDLE_BYTES // 4 or file.format in ARCHIVES:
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
    """The SHA-256 of each file, and its pieces or those of its members."""
    (folder / SCRATCH).mkdir()
    results = []
    for number, file in enumerate(files):
        scratch, skipped = folder / SCRATCH / str(number), list[str]()
        digest, file = (file.sha256, file) if file.sha256 else _digested(file)
        entries = []
        if file.format in ARCHIVES and file.size:
            for member in archives.members(file, scratch, skipped):
                copy = Path(member.path)
                facts = (copy.name, member.name, member.size, member.format, member.compression)
                entries.append((facts, _pieces(member, copy)))
        result = {"sha256": digest, "members": entries, "skipped": skipped}
        results.append(result | {"pieces": [] if entries or skipped else _pieces(file, scratch)})
    return results


def surveyed(file: InputFile, result: dict[str, Any], scratch: Path) -> Iterator[Any]:
    """The file, or each of its members, with its pieces."""
    if not result["members"] and not result["skipped"]:
        yield file, [Piece(**piece) for piece in result["pieces"]]
    for (copy, *facts), pieces in result["members"]:
        yield file.member(str(scratch / copy), *facts), [Piece(**piece) for piece in pieces]


def _digested(file: InputFile) -> tuple[str, InputFile]:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(min(file.size + 1, 1 << 20) if file.size else 1 << 20):
            digest.update(block)
        # Some servers do not tell a file's size beforehand.
        return digest.hexdigest(), replace(file, size=stream.tell())


def _pieces(file: InputFile, scratch: Path) -> list[dict[str, Any]]:
    has_rows = file.size and file.format not in ARCHIVES
    return list(map(asdict, reader(file).cut(file, scratch))) if has_rows else []
