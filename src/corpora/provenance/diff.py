"""What one corpus gained and lost against another, and the changes behind that."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from corpora.store.corpus import Corpus
from corpora.store.manifest import Manifest


@dataclass(frozen=True)
class Change:
    """Of one section or source. A document is the same if its text, section and source are."""

    name: str
    gained: int
    gained_tokens: int
    lost: int
    lost_tokens: int
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Cause:
    key: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Difference:
    same: bool
    """Whether the two have the same documents, held-out set, repeats and tokenizer."""
    sections: list[Change]
    sources: list[Change]
    lost_as: dict[str, int]
    """What the lost documents are in the second corpus."""
    gained_from: dict[str, int]
    """What the gained ones were in the first."""
    recipe: list[Cause]
    inputs: list[Cause]
    """Files, models, lists and libraries whose digest or version differs."""


def diff_corpora(before: str | os.PathLike[str], after: str | os.PathLike[str]) -> Difference:
    """Compare the selected documents of two corpora, by their ledgers alone."""
    old, new = Corpus(before), Corpus(after)
    with old.reading():
        first = _selected(old)
    with new.reading():
        second = _selected(new)
    first = first.with_columns(alone=~pl.col("key").is_in(second["key"].implode()))
    second = second.with_columns(alone=~pl.col("key").is_in(first["key"].implode()))
    return Difference(
        old.manifest.fingerprint == new.manifest.fingerprint,
        _changes(first, second, "section"),
        _changes(first, second, "source"),
        _fates(first, new),
        _fates(second, old),
        _causes(*(_settings(corpus.manifest) for corpus in (old, new))),
        _causes(*(_inputs(corpus.manifest) for corpus in (old, new))),
    )


def _selected(corpus: Corpus) -> pl.DataFrame:
    rows = (
        corpus.ledger()
        .filter(outcome="selected")
        .select(
            pl.col("section", "source").cast(pl.Categorical),
            pl.col("id", "text_hash").hash(),
            key=pl.struct("text_hash", "section", "source").hash(),
            used=pl.col("tokens") * pl.col("repeats"),
        )
    )
    return rows.collect(engine="streaming")


def _changes(first: pl.DataFrame, second: pl.DataFrame, by: str) -> list[Change]:
    def sums(rows: pl.DataFrame) -> dict[str, list[int]]:
        alone, used = pl.col("alone"), pl.col("used")
        table = rows.group_by(by).agg(alone.sum(), used.filter(alone).sum(), all=used.sum())
        return {name: values for name, *values in table.iter_rows()}

    old, new = sums(first), sums(second)
    changes = []
    for name in sorted({*old, *new}):
        (lost, lost_tokens, was), (gained, tokens, now) = (t.get(name, [0] * 3) for t in (old, new))
        changes.append(Change(name, gained, tokens, lost, lost_tokens, was, now))
    return changes


def _fates(rows: pl.DataFrame, other: Corpus) -> dict[str, int]:
    """A document is traced by its text within its source, and else by its place."""
    alone = rows.filter("alone").select("id", "text_hash", pl.col("source").cast(pl.String)).lazy()
    fate = pl.concat_str("outcome", "reason", separator=": ", ignore_nulls=True).alias("fate")
    ledger = other.ledger().select("source", fate, pl.col("id", "text_hash").hash())

    def traced(key: str) -> pl.LazyFrame:
        found = ledger.join(alone, [key, "source"], "semi")
        return found.group_by(key, "source").agg(pl.col("fate").max().alias(f"by_{key}"))

    joined = alone.join(traced("text_hash"), ["text_hash", "source"], "left")
    joined = joined.join(traced("id"), ["id", "source"], "left")
    fates = pl.coalesce(
        pl.col("by_text_hash").replace("selected", "selected in another section"),
        pl.col("by_id").replace("selected", "selected with another text"),
        pl.lit("not in the input"),
    )
    counts = joined.group_by(fates.alias("fate")).len().sort(-pl.col("len").cast(int), "fate")
    return dict(counts.collect(engine="streaming").iter_rows())


def _settings(manifest: Manifest) -> dict[str, Any]:
    recipe = dict(manifest.recipe)
    sources = {source["name"]: source for source in recipe.pop("sources")}
    return recipe | {"sources": sources, "order of sources": list(sources)}


def _inputs(manifest: Manifest) -> dict[str, Any]:
    files = {
        source: {name: file.sha256[:12] for name, file in record.files.items()}
        for source, record in manifest.sources.items()
    }
    models = {name: digest[:12] for name, digest in manifest.models.items()}
    tokenizer = manifest.files["tokenizer.json"].sha256[:12]
    return {
        "files": files,
        "models": models,
        "tokenizer": tokenizer,
        "libraries": manifest.libraries,
    }


def _causes(before: dict[str, Any], after: dict[str, Any]) -> list[Cause]:
    return list(_walk("", before, after))


def _walk(key: str, before: Any, after: Any) -> Iterator[Cause]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in {**before, **after}:
            yield from _walk(f"{key}.{name}".lstrip("."), before.get(name), after.get(name))
    elif before != after and not (before is None and _is_blank(after)):
        yield Cause(
            key, *("present" if isinstance(v, dict) and "." in key else v for v in (before, after))
        )


def _is_blank(value: Any) -> bool:
    """A key that an earlier release lacked, and that is not set."""
    return all(map(_is_blank, value.values())) if isinstance(value, dict) else value in (None, [])
