"""Each decision about a document, from its ledger row, the manifest and, if kept, its text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpora.recipe.rules import RuleBook
from corpora.store.manifest import Manifest

MEANINGS = {
    "where": "it does not meet the source's `where`",
    "no_section": "nothing gives it a section",
    "unknown_section": "the design has no such section",
    "low_confidence": "the classifier is not sure enough of its section",
    "blocked_domain": "its domain is blocked",
    "empty": "it has no text",
    "language": "it is not in the corpus's language",
    "contaminated": "it holds a benchmark's question",
    "heldout_overlap": "it shares a long passage with a held-out document",
    "exact": "another document has the same text",
    "near": "another document has nearly the same text",
    "quota_full": "it is good, but its section's quota was full",
    "source_cap": "it is good, but its source had reached its `cap`",
    "domain_cap": "it is good, but its domain had reached `max_share`",
    "author_cap": "it is good, but its author had reached `max_share`",
    "not_in_arm": "it is good, but this arm leaves its source out",
    "copy": "it is a withdrawn text, or a near-copy of one",
    "quotation": "it has a long passage of a withdrawn text",
    **{kind: f"a request withdraws its {kind}" for kind in ("url", "domain", "isbn")},
    "selected": "it is in the corpus",
    "heldout": "it is held out for validation, and not trained on",
}


@dataclass(frozen=True)
class Decision:
    step: str
    passed: bool
    value: float | None = None
    threshold: float | None = None
    detail: str | None = None


def decisions(manifest: Manifest, row: dict[str, Any], text: str | None) -> list[Decision]:
    """In the order in which they were taken. The last is the one that settled its fate."""
    book = RuleBook(**manifest.rules[row["source"]])
    thresholds, reason = book.thresholds(row["section"]), row["reason"]
    found = []
    if row["language_score"] is not None:
        least = None if thresholds is None else manifest.recipe["language"]["min_score"]
        if reason == "language":
            return [Decision("language", False, row["language_score"], least, row["detail"])]
        found.append(Decision("language", True, row["language_score"], least))
    if reason in (thresholds or {}):
        assert thresholds
        earlier = list(thresholds)[: list(thresholds).index(reason)]
        found += [Decision(rule, True, None, thresholds[rule]) for rule in earlier]
        return [
            *found,
            Decision(reason, False, float(row["detail"].split()[0]), thresholds[reason]),
        ]
    if row["outcome"] in ("selected", "heldout", "surplus", "duplicate"):
        found += _rules_passed(thresholds or {}, text, book.stop_words)
    if row["section"] and row["section_method"]:
        how = f"{row['section']}, from the {row['section_method']}"
        found.append(Decision("section", True, row["section_confidence"], None, how))
    kept = row["outcome"] in ("selected", "heldout")
    return [*found, Decision(reason or row["outcome"], kept, detail=row["detail"])]


def _rules_passed(thresholds: dict[str, float], text: str | None, stops: str) -> Iterator[Decision]:
    values = {}
    if text is not None and thresholds:
        from corpora.clean.measure import measure

        texts = pa.array([text], pa.large_string())
        # Debris was measured before repair, and cannot be again.
        values = {
            n: float(v[0]) for n, v in measure(texts, stops).measures.items() if n != "debris"
        }
    for rule, limit in thresholds.items():
        value = values.get(rule[4:], math.nan)
        yield Decision(rule, True, None if math.isnan(value) else round(value, 4), limit)
