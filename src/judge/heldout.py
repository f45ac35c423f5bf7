"""A corpus's held-out documents, as text."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from corpora.errors import InputError
from corpora.store.manifest import read_manifest

# So that one novel does not stand for its whole section.
MOST_CHARACTERS = 16_000


@dataclass(frozen=True)
class Document:
    id: str
    section: str
    kind: str
    shareable: bool
    text: str


def heldout_documents(corpus: Path) -> list[Document]:
    """The start of each document, in the order of their ids, which are hashes."""
    manifest = read_manifest(corpus)
    sources = {source["name"]: source for source in manifest.recipe["sources"]}
    if not (files := [corpus / name for name in manifest.files if name.startswith("heldout/")]):
        raise InputError(f"{corpus} has no held-out documents. Build it with `heldout` above 0.")
    start = pl.col("text").str.head(MOST_CHARACTERS)
    try:
        table = pl.scan_parquet(files, glob=False).select("id", "section", "source", start)
        rows = table.sort("id").collect().rows()
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(f"{corpus}/heldout is damaged. Run `corpora build` again.") from None
    return [
        Document(id, section, sources[source]["kind"], sources[source]["share"], text)
        for id, section, source, text in rows
    ]
