"""A corpus's held-out documents, as text."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from corpora.errors import InputError
from corpora.store.corpus import DAMAGE, Corpus

# So that one novel does not stand for its whole section.
MOST_CHARACTERS = 16_000


@dataclass(frozen=True)
class Document:
    id: str
    section: str
    kind: str
    shareable: bool
    text: str


def heldout_documents(folder: Path) -> list[Document]:
    """The start of each document, in the order of their ids, which are hashes."""
    corpus = Corpus(folder)
    sources = {source["name"]: source for source in corpus.manifest.recipe["sources"]}
    if not (shards := corpus.shards("heldout")):
        raise InputError(f"{folder} has no held-out documents. Build it with `heldout` above 0.")
    start = pl.col("text").str.head(MOST_CHARACTERS)
    try:
        table = corpus.table(shards).select("id", "section", "source", start)
        rows = table.sort("id").collect().rows()
    except DAMAGE:
        raise InputError(f"{folder}/heldout is damaged. Run `corpora build` again.") from None
    return [
        Document(id, section, sources[source]["kind"], sources[source]["share"], text)
        for id, section, source, text in rows
    ]
