"""The columns of a corpus's Parquet files."""

from typing import Literal

import pyarrow as pa

Outcome = Literal[
    "selected", "heldout", "surplus", "duplicate", "rejected", "unreadable", "withdrawn"
]
TEXT = pa.large_string()


def _column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


_ID = _column("id", pa.string(), "XXH3-128 of the source's name, the file's path and the row.")
_SECTION = _column("section", pa.string(), "The section of the design.")
_TOKENS = _column("tokens", pa.int64(), "Tokens in the text, without special tokens.")
_REPEATS = _column("repeats", pa.int64(), "How many times an epoch uses the document.")
_PROVENANCE = [
    _column("source", pa.string(), "The source's name in the recipe."),
    _column("source_id", pa.string(), "The input's own id."),
    _column("source_file", pa.string(), "The file's path below the source's folder."),
    _column("source_row", pa.int64(), "The line or row in that file, counted from 1."),
    _column("license", pa.string(), "The licence, or 'unknown'."),
    _column("url", pa.string(), "The document's URL."),
    _column("language_score", pa.float64(), "Confidence in the corpus's language, 0 to 1."),
    _column("text_hash", pa.string(), "XXH3-128 of the cleaned text in UTF-8."),
    _column("section_method", pa.string(), "source, metadata, column, rule or classifier."),
    _column("section_confidence", pa.float64(), "The section's probability; 1 if it was given."),
]

DOCUMENT = pa.schema(
    [_ID, _column("text", TEXT, "The cleaned text."), _SECTION, _TOKENS, _REPEATS, *_PROVENANCE]
)
LEDGER = pa.schema(
    [
        _ID,
        _SECTION,
        _column("outcome", pa.string(), "What became of the document."),
        _column("reason", pa.string(), "The rule or cause behind the outcome."),
        _column("detail", pa.string(), "The measured value and threshold, or the error."),
        _column("duplicate_of", pa.string(), "The id of the survivor."),
        _TOKENS,
        _REPEATS,
        _column("bytes", pa.int64(), "UTF-8 bytes of the text when its fate was settled."),
        *_PROVENANCE,
        _column("shard", pa.string(), "The file that holds the document."),
    ]
)
# Columns that exist only between steps.
WORKING = ("debris", "group_key", "minhash", "passages")
RESERVED = frozenset([*DOCUMENT.names, *WORKING])


def conformed(rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The rows in exactly this schema, with nulls in the columns that they lack."""
    present = set(rows.schema.names)
    arrays = [
        rows[field.name].cast(field.type)
        if field.name in present
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def with_columns(rows: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
    """The rows with these columns added or replaced."""
    return pa.record_batch(dict(zip(rows.schema.names, rows.columns, strict=True)) | columns)


def own_text_fields(rows: pa.RecordBatch) -> list[str]:
    """Those of the input's own fields that hold text."""
    return [
        field.name for field in rows.schema if field.type == TEXT and field.name not in RESERVED
    ]
