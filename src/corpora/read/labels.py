"""The sections that documents come with: from the recipe, a side table or a column."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpora.columns import TEXT
from corpora.read.fields import as_text
from corpora.read.records import Records, Values
from corpora.recipe.source import Labels, Source


def given_sections(source: Source, records: Records, min_confidence: float) -> dict[str, pa.Array]:
    """The three section columns, which are null where a document has none yet."""
    count = len(records.rows)
    section, method, confidence = pa.nulls(count, TEXT), pa.nulls(count, TEXT), np.ones(count)

    def offer(names: pa.Array | pa.Scalar, how: str) -> None:
        nonlocal section, method
        section = pc.coalesce(section, names)
        method = pc.coalesce(method, pc.if_else(section.is_valid(), pa.scalar(how, TEXT), None))

    if source.metadata:
        offer(pa.array([f.added_fields.get("section") for f in records.files], TEXT), "metadata")
    labels = source.section
    if isinstance(labels, Labels) and (values := records.find(labels.column)) is not None:
        if labels.map is None:
            offer(trimmed(as_text(values)), "column")
        else:
            names, confidence = _mapped(values, labels.map, min_confidence)
            offer(names, "column")
    if source.default_section and not source.is_auto:
        offer(pa.scalar(source.default_section, TEXT), "source")
    return {
        "section": section,
        "section_method": method,
        "section_confidence": pa.array(confidence, mask=section.is_null().to_numpy(False)),
    }


def trimmed(labels: pa.Array) -> pa.Array:
    """Without the white space around them, and null if that is all."""
    labels = pc.utf8_trim_whitespace(labels)
    return pc.if_else(pc.equal(labels, ""), None, labels)


def _mapped(values: Values, sections: Mapping[str, str], least: float) -> tuple[pa.Array, Any]:
    folded = {label.casefold(): section for label, section in sections.items()}

    def section_of(label: object) -> str | None:
        return sections.get(text := str(label).strip()) or folded.get(text.casefold())

    plain = values.to_pylist() if isinstance(values, pa.Array) else values
    names, scores = zip(*(_best(value, section_of, least) for value in plain), strict=True)
    return pa.array(names, TEXT), np.array(scores, float)


def _best(
    value: Any, section_of: Callable[[object], str | None], least: float
) -> tuple[str | None, float]:
    """A value is a label, a list of them, or the probability of each."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        # As a CSV holds them.
        pairs = re.findall(r"([\w-]+)['\"]?\s*:\s*(\d+\.?\d*(?:e-\d+)?)", value)
        value = {label: float(p) for label, p in pairs} or re.findall(r"[\w-]+", value)
    if isinstance(value, dict):
        scored = [(label, p) for label, p in value.items() if isinstance(p, int | float)]
    else:
        scored = [(label, 1.0) for label in (value if isinstance(value, list) else [value])]
    known = [(name, p) for label, p in scored if p >= least and (name := section_of(label))]
    return max(known, key=lambda pair: pair[1], default=(None, 1.0))
