"""The list of withdrawals: one JSON line a request, with fingerprints and never text."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, ValidationError

from corpora.clean.measure import measure, words_of
from corpora.clean.runs import RUN, runs_in
from corpora.compiled import Array
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.errors import InputError
from corpora.read.domains import plain_url
from corpora.recipe.model import Recipe

DEFAULT_LIST = "withdrawals.jsonl"
# Any 50 words in a row hold one of these passages, and 38 never do.
QUOTED_WORDS, PASSAGE_STEP = 39, 12
# A shorter text is one passage, unless it is so short that anyone might have written it.
MIN_WHOLE_WORDS = 12
Kind = Literal["id", "url", "domain", "isbn", "text"]


class Request(BaseModel):
    """One withdrawal."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    format_version: Literal[1] = 1
    request: str
    """Its name, which the ledger gives for each document that it keeps out."""
    date: str
    kind: Kind
    value: str | None
    """The id, domain or ISBN. Of a URL only the SHA-256, since it may name a person."""
    note: str | None = None
    signatures: str = ""
    """The MinHash signature of each of its documents, in base64."""
    passages: str = ""
    """Hashes of their passages, likewise."""

    def arrays(self) -> tuple[Array, Array]:
        signatures = np.frombuffer(base64.b64decode(self.signatures), "<u4")
        passages = np.frombuffer(base64.b64decode(self.passages), RUN)
        return signatures.reshape(-1, SIGNATURE_SIZE), passages.copy()


def fingerprints(batches: Iterable[pa.LargeStringArray]) -> tuple[Array, Array]:
    """The signatures and the passages of these texts."""
    signatures, passages = [np.empty((0, SIGNATURE_SIZE), "<u4")], [np.empty(0, RUN)]
    for texts in batches:
        signatures.append(measure(texts).minhash.flatten().to_numpy().reshape(-1, SIGNATURE_SIZE))
        words, ends = words_of(texts)
        for own in np.split(words, ends[1:-1]):
            if len(own) >= MIN_WHOLE_WORDS:
                passages.append(runs_in(own, min(len(own), QUOTED_WORDS), PASSAGE_STEP))
    return np.unique(np.concatenate(signatures), axis=0), np.unique(np.concatenate(passages))


def encoded(array: Array) -> str:
    return base64.b64encode(array.tobytes()).decode()


def url_digest(url: str) -> str:
    return hashlib.sha256(plain_url(url).encode()).hexdigest()


def list_paths(recipe: Recipe) -> list[Path]:
    """A request is added to the first."""
    return [recipe.resolve(name) for name in recipe.withdrawals or [DEFAULT_LIST]]


def lists_in_force(recipe: Recipe) -> list[Path]:
    """Those that the recipe names, which must exist, and the one beside it if there is one."""
    named, beside = list(map(recipe.resolve, recipe.withdrawals)), recipe.resolve(DEFAULT_LIST)
    for path in (path for path in named if not path.is_file()):
        raise InputError(
            f"withdrawals: there is no file {path}. Correct the path, or make an empty file there."
        )
    return list(dict.fromkeys([*named, *([beside] if beside.is_file() else [])]))


def read_requests(paths: Iterable[Path]) -> list[Request]:
    requests = []
    for path in paths:
        for number, line in enumerate(
            path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1
        ):
            try:
                if line.strip():
                    requests.append(Request.model_validate_json(line))
                    requests[-1].arrays()
            except (ValidationError, ValueError):
                raise InputError(
                    f"{path}, line {number}: not a request that this release reads. Restore the "
                    "file or upgrade corpora; a build must not go on without it."
                ) from None
    return requests
