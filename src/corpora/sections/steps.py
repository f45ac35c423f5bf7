"""The steps that give a page its section: first the recipe's rules, then the classifier."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from corpora.batch import Batch, BatchStep
from corpora.columns import TEXT
from corpora.compiled import Array
from corpora.errors import InputError
from corpora.read.domains import hosts, listed_domain, with_parents
from corpora.sections.classifier import load_classifier

_BEFORE_HOST = r"^\s*(?:[a-z*]+://)?(?:www\d?\.)?"


def _assign(batch: Batch, rows: Array, names: pa.Array, method: str, confidence: Array) -> None:
    given = {
        "section": names.cast(TEXT),
        "section_method": pa.repeat(pa.scalar(method, TEXT), len(names)),
        "section_confidence": pa.array(confidence),
    }
    batch.put(**{n: pc.replace_with_mask(batch.documents[n], rows, v) for n, v in given.items()})


class UrlRules(BatchStep):
    """Patterns come before domains, an earlier pattern first, and a subdomain before its parent."""

    name = "url rules"

    def __init__(self, rules: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self._domains: dict[str, str] = {}
        self._patterns: list[tuple[str, str]] = []
        for section, entry in ((s, entry) for s, entries in rules.items() for entry in entries):
            bare = re.sub(_BEFORE_HOST, "", entry.lower()).removeprefix("*.")
            if re.search("[/*]", bare.rstrip("/")) or not (domain := listed_domain(bare)):
                parts = ".*".join(map(pl.escape_regex, bare.split("*")))
                self._patterns.append(("^(?:[^/]*\\.)?" * (bare[:1] != "/") + parts, section))
            elif self._domains.setdefault(domain, section) != section:
                raise InputError(f"url_rules: {domain} stands under two sections. Keep one.")

    def apply(self, batch: Batch) -> None:
        urls = pl.Series(batch.documents["url"]).str.to_lowercase().str.replace(_BEFORE_HOST, "")
        urls = urls.str.replace(r"^([^/:]*):\d+", "$1")
        names = hosts(urls)
        by_host = {
            host: next(filter(None, map(self._domains.get, with_parents(host))), None)
            for host in names.drop_nulls().unique()
        }
        found = pl.DataFrame({"url": urls, "host": names}).select(
            pl.coalesce(
                *(
                    pl.when(pl.col("url").str.contains(p)).then(pl.lit(s))
                    for p, s in self._patterns
                ),
                pl.col("host").replace_strict(by_host, default=None, return_dtype=pl.String),
            )
        )
        sections = found.to_series().to_arrow()
        rows = pc.and_(sections.is_valid(), batch.documents["section"].is_null()).to_numpy(False)
        _assign(batch, rows, sections.filter(rows), "rule", np.ones(rows.sum()))


class Classify(BatchStep):
    """A document that still has no section gets the model's, or is rejected."""

    name = "classify"

    def __init__(self, model: Path | None, min_confidence: float | None) -> None:
        super().__init__()
        self._model, self._least = model, min_confidence

    def apply(self, batch: Batch) -> None:
        rows = batch.documents["section"].is_null().to_numpy(False)
        if not self._model or not rows.any():
            batch.drop(rows, "no_section")
            return
        texts = batch.texts if rows.all() else batch.texts.filter(rows)
        model = load_classifier(self._model)
        (names, confidence), least = model.predict(texts), model.threshold(self._least)
        low = confidence < least
        _assign(batch, rows, pc.if_else(low, None, names), "classifier", confidence)
        guesses = zip(names.filter(low).to_pylist(), confidence[low], strict=True)
        details = (f"{name} {score:.4g} < {least:g}" for name, score in guesses)
        batch.drop(batch.documents["section"].is_null().to_numpy(False), "low_confidence", details)
