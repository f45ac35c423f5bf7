"""All that an audit says of a corpus beyond its checks."""

from dataclasses import dataclass

import polars as pl

from corpora.audit.makeup import Makeup, makeup
from corpora.audit.predicted import Predicted, predicted_shares
from corpora.audit.words import Likeness, key_words, likeness, sampled_pieces, word_counts
from corpora.store.corpus import Corpus

_SAMPLES, _SAMPLE_CHARACTERS = 6, 700


@dataclass(frozen=True)
class Profile:
    makeup: Makeup
    predicted: list[Predicted]
    key_words: dict[str, list[str]]
    likeness: list[Likeness]


@dataclass(frozen=True)
class Showable:
    """What comes from the text of shared sources alone, and so may stand in a report."""

    key_words: dict[str, list[str]]
    samples: dict[str, list[dict[str, str]]]


def profile(corpus: Corpus, reference: pl.DataFrame | None = None) -> tuple[Profile, Showable]:
    """`reference` holds pieces of a reference corpus."""
    pieces, shared = sampled_pieces(corpus), corpus.manifest.shared_sources
    counts = word_counts(pieces)
    alike = [] if reference is None else likeness(counts, word_counts(reference))
    whole = Profile(makeup(corpus), predicted_shares(corpus), key_words(counts), alike)
    open_counts = counts.filter(pl.col("source").is_in(shared))
    words = whole.key_words if len(open_counts) == len(counts) else key_words(open_counts)
    return whole, Showable(words, _samples(corpus))


def _samples(corpus: Corpus) -> dict[str, list[dict[str, str]]]:
    """The starts of a few documents of each section, taken from each shared source in turn."""
    shown = pl.col("source").is_in(corpus.manifest.shared_sources) & (
        pl.col("outcome") == "selected"
    )
    first = pl.struct("id", "shard").bottom_k_by("id", _SAMPLES).alias("first")
    chosen = (
        corpus.ledger()
        .filter(shown)
        .group_by("section", "source")
        .agg(first)
        .collect(engine="streaming")
    )
    chosen = (
        chosen.explode("first")
        .unnest("first")
        .sort(pl.col("id").rank().over("section", "source"), "id")
    )
    chosen = chosen.filter(pl.int_range(pl.len()).over("section") < _SAMPLES)
    samples: dict[str, list[dict[str, str]]] = {}
    rows = corpus.rows_with(sorted(set(chosen["shard"])), "id", chosen["id"].to_list())
    for row in rows.sort("id").iter_rows(named=True):
        text = row["text"]
        start = (
            text
            if len(text) <= _SAMPLE_CHARACTERS
            else text[:_SAMPLE_CHARACTERS].rsplit(" ", 1)[0] + " …"
        )
        facts = {
            name: str(row.get(name) or "")
            for name in ("id", "source", "license", "title", "author")
        }
        samples.setdefault(row["section"], []).append(facts | {"text": start})
    return samples
