"""An input's own fields as Arrow columns, and one type for each across all inputs."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from corpora.columns import RESERVED, TEXT

MAX_FIELDS = 1000
_EXACT_IN_FLOAT = 2**53
_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: TEXT}


def stored_name(name: str, others: Iterable[str] = ()) -> str:
    """A field's column name: `source` becomes `input_source`, so that it does not hide ours."""
    if name in RESERVED:
        name = f"input_{name}"
        while name in others:
            name = f"input_{name}"
    return name


def as_column(values: Sequence[Any] | pa.Array) -> pa.Array:
    """A flat column. Nested or mixed values become text, in JSON unless they are strings."""
    if isinstance(values, pa.Array):
        return _flattened(values)
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if (
        kind := float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else 0
    ) in _PLAIN:
        try:
            return pa.array(values, _PLAIN[kind])
        except (OverflowError, pa.ArrowInvalid):
            pass
    return pa.array([_as_text(value) for value in values], TEXT)


def as_text(values: Sequence[Any] | pa.Array) -> pa.Array:
    """The values as strings, whatever their type."""
    if not isinstance(values, pa.Array):
        return pa.array([_as_text(value) for value in values], TEXT)
    return _flattened(values).cast(TEXT)


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        # Some writers store strings as bytes, and masking must see those.
        text = utf8_or_none(value)
        return base64.b64encode(value).decode() if text is None else text
    return to_json(value, bytes_mode="base64", fallback=str).decode()


def utf8_or_none(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return None


def _flattened(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _flattened(values.dictionary_decode())
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return values.cast(TEXT)
    if pa.types.is_floating(kind):
        return values.cast(pa.float64())
    if pa.types.is_integer(kind):
        fits = (pc.max(values).as_py() or 0) < 2**63
        return values.cast(pa.int64() if fits else TEXT)
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind) or kind in (pa.bool_(), pa.null()):
        return values
    return as_text(values.to_pylist())


def observed_type(values: pa.Array) -> str:
    """A column's type, as a string that `common_type` can merge with those of other batches."""
    if values.null_count == len(values):
        return "null"
    if values.type == pa.int64():
        low, high = (value.as_py() for value in pc.min_max(values).values())
        return "wide" if max(-low, high) > _EXACT_IN_FLOAT else "int"
    return str(pa.schema([("", values.type)]).serialize().hex().decode())


def common_type(observed: Iterable[str]) -> pa.DataType:
    """A type that holds every observed value exactly; text if there is no other."""
    kinds = set(observed) - {"null"}
    integers = kinds & {"int", "wide"}
    others = [pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(k)))[0].type for k in kinds - integers]
    if integers and not others:
        return pa.int64()
    if len(others) == 1 and (not integers or (integers, others) == ({"int"}, [pa.float64()])):
        return others[0]
    return TEXT
