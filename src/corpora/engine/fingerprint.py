"""Fingerprints of settings, files and this package's own code."""

import dataclasses
import hashlib
import json
import unicodedata
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import BaseModel

from corpora.disk import checksum

_LIBRARIES = (
    *("corpora", "datatrove", "pyarrow", "polars", "numba", "numpy", "ftfy", "regex"),
    *("py3langid", "fasttext-community", "phonenumbers", "python-stdnum"),
    *("tokenizers", "gigatoken", "lxml", "pypdfium2", "trafilatura", "markdown-it-py"),
    *("fastwarc", "publicsuffixlist", "langcodes"),
)


def fingerprint(*parts: Any) -> str:
    """A digest of JSON-like values, settings, dataclasses and numpy arrays."""
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:32]


def digest(array: np.ndarray) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).view(np.uint8).data)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, np.ndarray):
        return digest(value)
    if dataclasses.is_dataclass(value):
        return vars(value)
    raise TypeError(f"no fingerprint for {type(value).__name__}")


@cache
def library_versions() -> dict[str, str]:
    """The versions that can affect a corpus."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return versions | {"unicode": unicodedata.unidata_version}


@cache
def code_fingerprint() -> str:
    """Changes with this package's source or libraries, so old results are never reused."""
    return fingerprint(library_versions(), source_fingerprint())


@cache
def source_fingerprint() -> str:
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".yaml"))
    return fingerprint([checksum(path) for path in files])
