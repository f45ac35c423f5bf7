"""Rows of any format, gathered into columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from corpora.batch import BATCH_BYTES, BATCH_ROWS
from corpora.errors import InputError
from corpora.read.endings import WITH_OWN_FIELDS
from corpora.read.fields import MAX_FIELDS
from corpora.read.files import InputFile
from corpora.read.pieces import Piece, Row
from corpora.read.survey import reader

Values: TypeAlias = Sequence[Any] | pa.Array


@dataclass
class Records:
    """Input documents as they were found, before any field has a role."""

    files: list[InputFile]
    rows: list[int]
    fields: dict[str, Values]
    faults: dict[int, tuple[str, str]]
    """The reason and detail for each position that could not be read."""

    def spellings(self, name: str) -> list[str]:
        """The fields that a recipe's name stands for: itself, then the same in another case."""
        wanted = name.casefold()
        found = [field for field in self.fields if field.strip().casefold() == wanted]
        return sorted(found, key=lambda field: field != name)

    def find(self, name: str) -> Values | None:
        """The values of a field, or of a nested one such as `metadata.url`."""
        if found := self.spellings(name):
            first, *others = (self.fields[field] for field in found)
            if not others or isinstance(first, pa.Array):
                return first
            # The files of one batch may each spell the name their own way.
            rows = zip(first, *others, strict=True)
            return [next((value for value in row if value is not None), None) for row in rows]
        outer, dot, inner = name.rpartition(".")
        parents = self.find(outer) if dot else None
        if isinstance(parents, pa.StructArray):
            has_it = parents.type.get_field_index(inner) >= 0
            return pc.struct_field(parents, [inner]) if has_it else None
        if isinstance(parents, list) and any(isinstance(p, dict) and inner in p for p in parents):
            return [parent.get(inner) if isinstance(parent, dict) else None for parent in parents]
        return None


def read_records(pieces: Iterable[tuple[InputFile, Piece]], scratch: Path) -> Iterator[Records]:
    """Batches of records; rows of small files share a batch."""
    waiting: list[tuple[InputFile, Row]] = []
    size = 0
    for file, piece in pieces:
        next_row = piece.first_row
        for item in reader(file).read(file, piece, scratch):
            if isinstance(item, pa.RecordBatch):
                yield _from_arrow(file, next_row, item)
                next_row += len(item)
                continue
            if file.format not in WITH_OWN_FIELDS and "text" in item.fields:
                item.fields[file.text_field] = item.fields.pop("text")
            item.fields.update(file.added_fields)
            waiting.append((file, item))
            size += item.size
            if size >= BATCH_BYTES or len(waiting) >= BATCH_ROWS:
                yield _from_rows(waiting)
                waiting, size = [], 0
    if waiting:
        yield _from_rows(waiting)


def _from_rows(waiting: list[tuple[InputFile, Row]]) -> Records:
    files = [file for file, _ in waiting]
    dictionaries = [row.fields for _, row in waiting]
    names = dict.fromkeys(chain.from_iterable(dictionaries))
    _check_width(files[0], len(names))
    return Records(
        files,
        [row.number for _, row in waiting],
        {name: [fields.get(name) for fields in dictionaries] for name in names},
        {position: row.fault for position, (_, row) in enumerate(waiting) if row.fault},
    )


def _from_arrow(file: InputFile, first_row: int, batch: pa.RecordBatch) -> Records:
    _check_width(file, batch.num_columns)
    records = Records([file] * len(batch), list(range(first_row, first_row + len(batch))), {}, {})
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        if not _is_valid(values):
            # Parquet writers do not all check that their strings are UTF-8.
            good = [i if _is_valid(values.take([i])) else None for i in range(len(values))]
            fault = ("encoding", f"the field '{name}' is not UTF-8")
            records.faults |= {i: fault for i, position in enumerate(good) if position is None}
            values = values.take(pa.array(good, pa.int64()))
        while name in records.fields:
            name += "_"
        records.fields[name] = values
    records.fields |= {name: [value] * len(batch) for name, value in file.added_fields.items()}
    return records


def _is_valid(values: pa.Array) -> bool:
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _check_width(file: InputFile, fields: int) -> None:
    if fields > MAX_FIELDS:
        raise InputError(
            f"{file.place}: its documents have over {MAX_FIELDS:,} different fields. "
            "Move those that vary into one nested field."
        )
