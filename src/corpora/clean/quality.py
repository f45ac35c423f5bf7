"""The quality step: measure each document, and apply its rules."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from corpora.batch import Batch, BatchStep
from corpora.clean.measure import measure
from corpora.compiled import Array
from corpora.errors import InputError
from corpora.recipe.languages import standard_code
from corpora.recipe.rules import Kind, RuleBook, Thresholds, parse_overrides, rule_book


class QualityFilter(BatchStep):
    """Rejects each document by the first rule that it breaks, and signs the others."""

    name = "quality"

    def __init__(self, rules: RuleBook) -> None:
        super().__init__()
        self.rules = rules

    @classmethod
    def shipped(cls, language: str, kind: Kind, **overrides: float | None) -> "QualityFilter":
        """The rules for a language and kind, as in `shipped("it", "web", min_words=20)`."""
        try:
            return cls(rule_book(standard_code(language), kind, parse_overrides(overrides)))
        except ValueError as error:
            raise InputError(str(error)) from None

    def apply(self, batch: Batch) -> None:
        measures, minhash, passages = measure(batch.texts, self.rules.stop_words)
        if "debris" in batch.documents.schema.names:
            measures["debris"] = batch.documents["debris"].to_numpy()
        batch.put(minhash=minhash, passages=passages)
        broken: dict[int, tuple[str, str]] = {}
        passing = np.ones(len(batch.documents), bool)
        for rows, thresholds in thresholds_in(batch, self.rules):
            for rule, limit in (thresholds or {}).items():
                bound, _, name = rule.partition("_")
                values = measures[name]
                breaks = rows & passing & (values < limit if bound == "min" else values > limit)
                passing &= ~breaks
                for row in np.flatnonzero(breaks).tolist():
                    sign = "<" if bound == "min" else ">"
                    broken[row] = (rule, f"{round(values[row], 4):.10g} {sign} {limit:.10g}")
        verdicts = [broken[row] for row in sorted(broken)]
        batch.drop(~passing, [rule for rule, _ in verdicts], [detail for _, detail in verdicts])


def thresholds_in(batch: Batch, rules: RuleBook) -> Iterator[tuple[Array, Thresholds | None]]:
    """Each set of thresholds that applies in a batch, with a mask of its documents."""
    if not rules.sections:
        yield np.ones(len(batch.documents), bool), rules.default
        return
    sections = batch.documents["section"].fill_null("")
    for section in sections.unique().to_pylist():
        yield pc.equal(sections, section).to_numpy(False), rules.thresholds(section)
