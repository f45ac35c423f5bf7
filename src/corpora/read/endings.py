"""The formats that sources may have, and the endings that tell them."""

import posixpath
import re
from typing import NamedTuple

from corpora.recipe.source import Format

# To add a format: a module in corpora/formats, its name in `Format`, and its endings here.
_ENDINGS: dict[Format, str] = {
    "jsonl": "jsonl ndjson json",
    "parquet": "parquet pq",
    "csv": "csv tsv",
    "warc": "warc wet",
    "text": "txt text",
    "markdown": "md markdown",
    "html": "html htm xhtml",
    "xml": "xml tei nxml akn",
    "pdf": "pdf",
    "epub": "epub",
    "docx": "docx",
    "zip": "zip",
    "tar": "tar tgz",
}
FORMATS = {f".{ending}": name for name, endings in _ENDINGS.items() for ending in endings.split()}
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".lz4": "lz4"}
ARCHIVES = ("zip", "tar")
WITH_OWN_FIELDS = ("jsonl", "parquet", "csv")
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|changelog|sources|copying)\.(md|txt)")


class Kind(NamedTuple):
    format: Format
    compression: str | None


def kind_of(name: str, stated: Format | None = None) -> Kind | None:
    """What a file's name says, unless the recipe states its format. None for one to skip."""
    base = posixpath.basename(name).lower()
    stem, ending = posixpath.splitext(base)
    compression = COMPRESSIONS.get(ending)
    inner = posixpath.splitext(stem)[1] if compression or ending == ".xz" else ending
    found = FORMATS.get(inner) if ending != ".xz" or inner == ".tar" else None
    if stated:
        return Kind(
            found if found in ARCHIVES else "csv" if stated == "tsv" else stated, compression
        )
    # Word and macOS leave files of their own beside the real ones.
    if _ABOUT_THE_FOLDER.fullmatch(base) or base.startswith(("~$", "._")) or "__MACOSX/" in name:
        return None
    return Kind(found, compression) if found else None
