"""Is a document in the corpus, and why or why not."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import polars as pl
import xxhash

from corpora.errors import InputError
from corpora.provenance.decisions import Decision, decisions
from corpora.read.domains import plain_url
from corpora.store.corpus import Corpus

MAX_SHOWN = 20
_PLACE = ("id", "source", "source_file", "source_row", "url", "outcome", "detail")
_DESCRIBING = ("title", "author", "date", "isbn")


@dataclass
class Explanation:
    """One document's story."""

    ledger: dict[str, Any]
    """Its row: where it came from, its outcome and reason, and its shard."""
    fields: dict[str, Any]
    """Title, author, date and ISBN, if its text is still here and has them."""
    decisions: list[Decision]
    survivor: dict[str, Any] | None
    duplicates: list[dict[str, Any]]
    """The first of those that were removed in its favour."""
    duplicate_count: int
    match: float | None = None
    """For a passage, the share of it that the document has."""


@dataclass
class Explained:
    matches: int
    documents: list[Explanation]
    """The first MAX_SHOWN."""
    notes: list[str] = field(default_factory=list)


def explain_document(
    corpus: str | os.PathLike[str],
    *,
    id: str | None = None,
    url: str | None = None,
    text: str | None = None,
) -> Explained:
    """Find documents by one of: an id (ours, the input's, or a file's name), a URL or a passage."""
    if sum(value is not None for value in (id, url, text)) != 1:
        raise InputError("Give one of --id, --url and --text.")
    opened, shares = Corpus(corpus), dict[str, float]()
    with opened.reading():
        if text is not None:
            rows, shares = _by_passage(opened, text)
        elif url is not None:
            rows = _by_url(opened, url)
        # The kernels load while the ledger is read. numba breaks if another thread starts it too.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: import_module("corpora.clean.measure").word_hashes(""))
            if id is not None:
                rows = _by_id(opened, id)
            shown = rows.head(MAX_SHOWN)
            lost = opened.ledger_rows(
                "duplicate_of", shown["id"].to_list(), [*_PLACE, "duplicate_of"]
            )
            survivors = opened.ledger_rows(
                "id", shown["duplicate_of"].drop_nulls().to_list(), [*_PLACE, "shard"]
            )
        documents = [_story(opened, row, lost, survivors) for row in shown.to_dicts()]
    for document in documents:
        document.match = shares.get(document.ledger["id"])
    hint = "A file's name as --id, or --text, may find it." if text is None else _not_found(opened)
    return Explained(len(rows), documents, [] if len(rows) else [hint])


def _by_id(corpus: Corpus, name: str) -> pl.DataFrame:
    """The row with this id, or else those that had it in their input, or are of this file."""
    is_ours = re.fullmatch("[0-9a-f]{32}", name.strip().lower())
    rows = corpus.ledger_rows("id", [name.strip().lower()] if is_ours else [])
    if len(rows) or len(rows := corpus.ledger_rows("source_id", [name.strip()])):
        return rows
    in_file = ("/" + pl.col("source_file")).str.ends_with(f"/{name.strip()}")
    return corpus.ledger().filter(in_file).collect(engine="streaming")


def _by_url(corpus: Corpus, url: str) -> pl.DataFrame:
    bare = plain_url(url)
    starts = (scheme + www for scheme in ("https://", "http://", "") for www in ("", "www."))
    usual = [url, *(start + bare + end for start in starts for end in ("", "/"))]
    if len(rows := corpus.ledger_rows("url", usual)):
        return rows
    # It may be stored in an unusual spelling, or masked.
    host = pl.escape_regex(re.split("[/?#]", bare)[0])
    on_site = corpus.ledger().filter(pl.col("url").str.contains(f"(?i){host}")).select("url")
    urls = on_site.collect(engine="streaming")["url"].unique()
    wanted = {bare, plain_url(_as_stored(corpus, url))} if len(urls) else set()
    return corpus.ledger_rows("url", [stored for stored in urls if plain_url(stored) in wanted])


def _as_stored(corpus: Corpus, text: str) -> str:
    from corpora.provenance.texts import stored_text

    recipe = corpus.manifest.recipe
    return stored_text(text, recipe["language"]["code"], recipe["mask"])


def _by_passage(corpus: Corpus, text: str) -> tuple[pl.DataFrame, dict[str, float]]:
    from corpora.provenance.texts import search

    stored = _as_stored(corpus, text)
    forms = {text, text.strip(), stored, stored.strip()}
    whole = corpus.ledger_rows("text_hash", [xxhash.xxh3_128_hexdigest(f.encode()) for f in forms])
    shares = search(corpus, stored) | dict.fromkeys(whole["id"], 1.0)
    rows = corpus.ledger_rows("id", list(shares))
    share = pl.col("id").replace_strict(shares, default=0, return_dtype=pl.Float64)
    return rows.sort(-share, pl.col("shard").is_null(), "id"), shares


def _not_found(corpus: Corpus) -> str:
    kinds = "rejected, withdrawn" + ", surplus, duplicate" * (
        not (corpus.path / ".work/stages").is_dir()
    )
    kinds += ", not shared" * corpus.manifest.exported
    return (
        f"The passage is in no text here. Documents of these kinds have none here, and are found "
        f"only by their id, URL or whole text: {kinds}."
    )


def _story(
    corpus: Corpus, row: dict[str, Any], lost: pl.DataFrame, survivors: pl.DataFrame
) -> Explanation:
    stored: dict[str, Any] = {}
    if row["shard"] in corpus.manifest.files:
        stored = next(iter(corpus.rows_with([row["shard"]], "id", [row["id"]]).to_dicts()), {})
    elif row["outcome"] in ("surplus", "duplicate"):
        from corpora.store.scanned import working_copy

        stored = working_copy(corpus.path, row["id"], row["text_hash"])
    own = lost.filter(duplicate_of=row["id"]).drop("duplicate_of")
    return Explanation(
        row,
        {name: v for name, v in stored.items() if name.lower() in _DESCRIBING and v is not None},
        decisions(corpus.manifest, row, stored.get("text")),
        next(iter(survivors.filter(pl.col("id") == (row["duplicate_of"] or "")).to_dicts()), None),
        own.head(MAX_SHOWN).to_dicts(),
        len(own),
    )
