"""Quality rules: thresholds on named measures, shipped as data and overridden in layers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from corpora.errors import suggestion
from corpora.recipe.designs import section_key
from corpora.recipe.languages import base_language, is_unspaced
from corpora.settings import read_yaml

MEASURES = (
    "debris",
    "words",
    "mean_word_length",
    "alphabetic_words",
    "letter_share",
    "hash_ratio",
    "ellipsis_ratio",
    "newline_ratio",
    "punctuated_lines",
    "short_lines",
    "bullet_lines",
    "ellipsis_lines",
    "duplicate_lines",
    "duplicate_line_characters",
    "duplicate_paragraphs",
    "duplicate_paragraph_characters",
    "stop_words",
    "stop_word_share",
    "distinct_words",
    *(f"top_{n}_gram" for n in range(2, 5)),
    *(f"duplicate_{n}_grams" for n in range(5, 11)),
)
_UNBOUNDED = {"words", "mean_word_length", "stop_words", *(m for m in MEASURES if "ratio" in m)}
RULES = tuple(f"{bound}_{measure}" for measure in MEASURES for bound in ("min", "max"))

Kind = Literal["edited", "web"]
Overrides = Mapping[str, float | None] | Literal["none"]
Thresholds = dict[str, float]


def parse_overrides(overrides: Any) -> Overrides:
    """Validate `none`, or a mapping from rule names to a threshold or `none`."""
    if str(overrides).lower() == "none":
        return "none"
    if not isinstance(overrides, Mapping):
        raise ValueError("expected none, or rules such as {min_words: 20}")
    parsed: dict[str, float | None] = {}
    for rule, value in overrides.items():
        if rule not in RULES:
            raise ValueError(f"unknown rule '{rule}'. {suggestion(str(rule), RULES)}")
        try:
            parsed[rule] = threshold = None if str(value).lower() == "none" else float(value)
        except (TypeError, ValueError):
            threshold = math.nan
        if threshold is not None and not math.isfinite(threshold):
            raise ValueError(f"{rule} must be a number such as 0.5, or none to turn it off")
        if (threshold or 0) > 1 and rule[4:] not in _UNBOUNDED:
            raise ValueError(f"{rule} is a share from 0 to 1. Write 0.3 for 30%.")
    return parsed


@cache
def _shipped() -> Any:
    return read_yaml(Path(__file__).with_name("rules.yaml"))


@dataclass(frozen=True)
class RuleBook:
    """The thresholds for one source. `None` in place of thresholds turns filtering off."""

    default: Thresholds | None
    sections: dict[str, Thresholds | None] = field(default_factory=dict)
    stop_words: str = ""

    def thresholds(self, section: str | None) -> Thresholds | None:
        """The thresholds for a document of this section."""
        return self.sections.get(section_key(section or ""), self.default)


def rule_book(
    language: str,
    kind: Kind,
    for_kind: Overrides | None = None,
    for_sections: Mapping[str, Overrides] | None = None,
    for_source: Overrides | None = None,
) -> RuleBook:
    """The shipped rules under a recipe's overrides; the later argument wins."""
    own = _shipped()["languages"].get(base_language(language), {})
    script = _shipped()["unspaced"] if is_unspaced(language) else {}
    shipped = parse_overrides({**_shipped()[kind], **script.get(kind, {}), **own.get(kind, {})})
    sections = {
        section_key(section): _layered(shipped, for_kind, overrides, for_source)
        for section, overrides in (for_sections or {}).items()
    }
    return RuleBook(_layered(shipped, for_kind, for_source), sections, own.get("stop_words", ""))


def _layered(*layers: Overrides | None) -> Thresholds | None:
    merged: dict[str, float | None] | None = {}
    for layer in filter(None, layers):
        merged = None if isinstance(layer, str) else {**(merged or {}), **layer}
    if merged is None:
        return None
    return {rule: value for rule, value in merged.items() if value is not None}
