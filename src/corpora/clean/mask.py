"""The masking step: personal data becomes a placeholder, in the text and in other fields."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from corpora.batch import Batch, BatchStep
from corpora.clean.personal import DETECTORS
from corpora.clean.suspects import suspect_places
from corpora.columns import TEXT, own_text_fields, with_columns
from corpora.errors import InputError, suggestion
from corpora.recipe.languages import home_country, standard_code
from corpora.recipe.model import PersonalData

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class Mask(BatchStep):
    """Masks the given kinds. The language tells which country's phone numbers to expect."""

    name, sees_dropped = "mask", True

    def __init__(self, language: str, kinds: Iterable[PersonalData] = tuple(DETECTORS)) -> None:
        super().__init__()
        wanted = set(kinds)
        if unknown := wanted - set(DETECTORS):
            wrong = min(unknown)
            raise InputError(f"Cannot mask '{wrong}'. {suggestion(wrong, DETECTORS)}")
        self.kinds = [kind for kind in DETECTORS if kind in wanted]
        self.country = home_country(standard_code(language))

    def apply(self, batch: Batch) -> None:
        rows = batch.documents
        own = own_text_fields(rows)
        batch.put(
            text=self._masked(batch.texts, self.kinds, batch.counts),
            **{name: self._masked(rows[name], self.kinds, nested=True) for name in own},
        )
        batch.documents = self._identifiers(batch.documents)
        # The ledger keeps the identifiers of dropped documents too.
        batch.dropped = [
            d._replace(documents=self._identifiers(d.documents)) for d in batch.dropped
        ]

    def _identifiers(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if "source_id" not in rows.schema.names:
            return rows
        # A long numeric id is not a phone number.
        in_ids = [kind for kind in self.kinds if kind != "phone"]
        return with_columns(
            rows,
            source_id=self._masked(rows["source_id"], in_ids),
            url=self._masked(rows["url"], self.kinds),
            license=self._masked(rows["license"], in_ids),
        )

    def _masked(
        self,
        values: pa.Array,
        kinds: Sequence[PersonalData],
        counts: Counter[str] | None = None,
        nested: bool = False,
    ) -> pa.Array:
        if not (signs := _signs(values, kinds)):
            return values
        suspects = dict(zip(signs, values.take(list(signs)).to_pylist(), strict=True))
        in_json = self._in_json(suspects, kinds) if nested else {}
        changed = {}
        for row, text in suspects.items():
            if (masked := in_json.get(row) or self._replaced(text, signs[row], counts)) != text:
                changed[row] = masked
        if not changed:
            return values
        mask = np.isin(np.arange(len(values)), list(changed))
        return pc.replace_with_mask(values, mask, pa.array(changed.values(), TEXT))

    def _replaced(
        self, text: str, signs: dict[PersonalData, list[str]], counts: Counter[str] | None
    ) -> str:
        spans = []
        for kind, matches in signs.items():
            end = 0
            for match in matches:
                # Signs have no look-around, so the next equal string is the next match.
                start = text.index(match, end)
                end = start + len(match)
                spans += [
                    (*span, kind) for span in DETECTORS[kind].find(text, start, end, self.country)
                ]
        parts, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: span[0]):
            if start >= done:
                parts += [text[done:start], DETECTORS[kind].placeholder]
                if counts is not None:
                    counts[f"masked_{kind}"] += 1
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _in_json(self, texts: dict[int, str], kinds: Sequence[PersonalData]) -> dict[int, str]:
        """Mask only the strings of those texts that are JSON, so that they stay valid."""
        nested = {row: text for row, text in texts.items() if _is_json(text)}
        strings = [from_json(s) for text in nested.values() for s in _JSON_STRING.findall(text)]
        masked = iter(self._masked(pa.array(strings, TEXT), kinds).to_pylist() if strings else ())
        return {
            row: _JSON_STRING.sub(lambda _: to_json(next(masked)).decode(), text)
            for row, text in nested.items()
        }


def _signs(values: pa.Array, kinds: Sequence[PersonalData]) -> dict[int, dict[Any, list[str]]]:
    """For each row that has any, the matches of each kind's sign."""
    places = suspect_places(values)
    if not kinds or not pc.sum(pc.binary_length(places)).as_py():
        return {}
    found = (
        pl.LazyFrame({"places": pl.Series(places)})
        .select(pl.col("places").str.extract_all(DETECTORS[k].sign).alias(k) for k in kinds)
        .with_row_index()
        .filter(pl.any_horizontal(pl.col(kinds).list.len() > 0))
    )
    return {row.pop("index"): row for row in found.collect().to_dicts()}


def _is_json(text: str) -> bool:
    try:
        return text[0] in "[{" and from_json(text) is not None
    except ValueError:
        return False
