"""How much of each share rests on the classifier, and the shares as labelled pages correct them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from corpora.errors import InputError, listing
from corpora.sections.sheets import OTHER, read_labels
from corpora.store.corpus import Corpus

# With fewer labelled pages, a section's predicted part stays unverified.
MIN_LABELS = 10
_DRAWS = 2000


@dataclass(frozen=True)
class Predicted:
    """All in percent of the corpus's tokens."""

    section: str
    share: float
    predicted: float
    labelled_pages: int
    verified: bool
    corrected: float | None = None
    low: float | None = None
    high: float | None = None
    """A 95% interval."""


def store_labels(corpus: Corpus, sheets: Sequence[Path]) -> None:
    """Keep the labels with the corpus, by the hash of each page, so that they outlast a rebuild."""
    pages = read_labels(sheets, list(corpus.manifest.design), others=True).select(
        "id", label="section"
    )
    rows = corpus.ledger_rows(
        "id", pages["id"].to_list(), ["id", "text_hash", "outcome", "section_method"]
    )
    known = pages.join(rows.filter(outcome="selected", section_method="classifier"), "id")
    if not len(known):
        raise InputError(
            f"{listing(map(str, sheets))}: no page there is one that the classifier put into this "
            f"corpus. Draw a sheet with `corpora sections sample {corpus.path}`, and keep its "
            "`id` column."
        )
    labels = pl.concat([_labels(corpus), known.select("text_hash", "label")])
    labels.unique("text_hash", keep="last").sort("text_hash").write_parquet(corpus.labels_file)


def _labels(corpus: Corpus) -> pl.DataFrame:
    empty = pl.DataFrame(schema=dict.fromkeys(("text_hash", "label"), pl.String))
    return pl.read_parquet(corpus.labels_file) if corpus.labels_file.exists() else empty


def predicted_shares(corpus: Corpus) -> list[Predicted]:
    """Nothing, if no selected document got its section from the classifier."""
    used = pl.col("tokens") * pl.col("repeats")
    by_model = pl.col("section_method") == "classifier"
    selected = corpus.ledger().filter(outcome="selected")
    sums = selected.group_by("section").agg(all=used.sum(), predicted=used.filter(by_model).sum())
    table = {name: tokens for name, *tokens in sums.collect(engine="streaming").iter_rows()}
    if not any(predicted for _, predicted in table.values()):
        return []
    pages = selected.filter(by_model).join(_labels(corpus).lazy(), "text_hash")
    labelled = pages.select("text_hash", "section", "label", used=used).collect().sort("text_hash")
    names = list(
        dict.fromkeys([*corpus.manifest.design, *sorted(table), *sorted(labelled["label"]), OTHER])
    )
    shares, predicted = (
        100 * np.array([table.get(n, [0, 0]) for n in names]).T / sum(t[0] for t in table.values())
    )
    own = [labelled.filter(section=name) for name in names]
    verified = [
        len(rows) >= MIN_LABELS or not part for rows, part in zip(own, predicted, strict=True)
    ]

    estimate, draws = shares.copy(), np.tile(shares, (_DRAWS, 1))
    corrected = [n for n, rows in enumerate(own) if len(rows) >= MIN_LABELS]
    for number in corrected:
        found, drawn = _true_sections(own[number], names)
        estimate += predicted[number] * (found - np.eye(len(names))[number])
        draws += predicted[number] * (drawn - np.eye(len(names))[number])
    low, high = np.percentile(draws, (2.5, 97.5), axis=0)
    bounds = np.stack(
        [estimate, np.minimum(low, estimate), np.maximum(high, estimate)], axis=1
    ).round(2)
    return [
        Predicted(
            name,
            round(shares[n], 2),
            round(predicted[n], 2),
            len(own[n]),
            verified[n],
            *(bounds[n].tolist() if corrected else ()),
        )
        for n, name in enumerate(names)
        if name in table or estimate[n] > 0
    ]


def _true_sections(pages: pl.DataFrame, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The share of these pages' tokens under each label, and draws of it (a Bayesian bootstrap).

    One imagined page, spread over all labels, keeps a sample without errors from proving too much.
    """
    sizes = pages["used"].to_numpy().astype(float)
    tokens = np.eye(len(names))[[names.index(label) for label in pages["label"]]] * sizes[:, None]
    generator = np.random.default_rng(0)
    drawn = generator.exponential(size=(_DRAWS, len(sizes))) @ tokens
    drawn += generator.gamma(1 / len(names), size=drawn.shape) * (sizes @ sizes / sizes.sum())
    return tokens.sum(axis=0) / sizes.sum(), drawn / drawn.sum(axis=1, keepdims=True)
