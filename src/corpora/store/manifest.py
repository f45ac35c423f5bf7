"""manifest.json: what a corpus is made of, and a checksum of each of its files."""

import json
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, ValidationError

from corpora.disk import checksum
from corpora.errors import InputError

MANIFEST = "manifest.json"
# It stands in a corpus from a withdrawal of its text until the next build.
PENDING = ".withdrawal-pending"
FORMAT, FORMAT_VERSION = "corpora-corpus", 1


class _Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class FileRecord(_Record):
    """A file's size and checksum."""

    bytes: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "FileRecord":
        return cls(bytes=path.stat().st_size, sha256=checksum(path))


class SourceRecord(_Record):
    """What was read from a source."""

    documents: int
    files: dict[str, FileRecord]
    skipped: list[str]
    """Files in no known format."""
    empty: list[str]
    """Files of no bytes."""
    unmatched: list[str] = []
    """Files that its side table names and that are not there."""


class TokenizerRecord(_Record):
    """How to read the token files."""

    vocabulary: int
    eos: str
    eos_id: int
    token_bytes: int


class Tally(_Record):
    """The ledger's rows of one source, section, outcome and reason."""

    source: str
    section: str | None
    outcome: str
    reason: str | None
    documents: int
    bytes: int
    tokens: int
    """Each document counted once."""
    used_tokens: int
    """Tokens times repeats."""


class Loss(_Record):
    """Duplicates that one section lost to a survivor in another."""

    section: str
    survivor_section: str
    documents: int
    bytes: int


class Manifest(_Record):
    """The description of a corpus. It is written last, so it marks a finished build."""

    format: Literal["corpora-corpus"] = "corpora-corpus"
    format_version: int = FORMAT_VERSION
    name: str
    fingerprint: str
    """A digest of the selected and held-out documents, their repeats and the tokenizer."""
    build_key: str
    """A digest of the recipe, inputs, models and code. While it holds, a rerun has no work."""
    recipe: dict[str, Any]
    """The recipe with every default filled in, and without credentials."""
    rules: dict[str, dict[str, Any]]
    """The quality thresholds that applied to each source."""
    design: dict[str, float]
    """The percentage of each section; empty for `natural`."""
    tolerance: float
    tokenizer: TokenizerRecord
    models: dict[str, str]
    """A digest of each model, list, table and benchmark that the recipe names."""
    libraries: dict[str, str]
    sources: dict[str, SourceRecord]
    counts: list[Tally]
    changes: dict[str, int]
    """Documents repaired, and items masked, in the text that was scanned."""
    losses: list[Loss]
    files: dict[str, FileRecord]
    exported: bool = False
    """Whether this is an export, which has only shared sources' text and no token files."""

    @property
    def shared_sources(self) -> list[str]:
        return [source["name"] for source in self.recipe["sources"] if source["share"]]


def section_folder(section: str) -> str:
    """A section's name as a folder's. It may come from the data, so it must not be a path."""
    return quote(section, safe=" ").replace(".", "%2E")[:200]


def is_manifest(path: Path) -> bool:
    """Whether this file was written by a build, of whatever version."""
    try:
        return bool(json.loads(path.read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False


def read_manifest(folder: Path, name: str | None = None) -> Manifest:
    """The manifest of the corpus in `folder`. Raises `InputError`."""
    path = folder / MANIFEST
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a corpus's folder, or give `audit` a --design.")
    if not is_manifest(path):
        raise InputError(
            f"{name or folder}: not a finished corpus; {MANIFEST} is missing or damaged. "
            f"Run `corpora build RECIPE --out {name or folder}`."
        )
    data = json.loads(path.read_bytes())
    if data.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {data.get('format_version')} is not one that this release "
            "reads. Upgrade corpora."
        )
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path}: damaged at {place}. Build the corpus again.") from None
