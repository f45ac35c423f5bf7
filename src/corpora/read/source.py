"""The first step of a scan: records become documents with an id, a section and provenance."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from datatrove.pipeline.base import PipelineStep

from corpora.batch import Batch
from corpora.columns import TEXT
from corpora.errors import InputError, listing
from corpora.read.condition import Condition
from corpora.read.fields import as_column, as_text, stored_name, utf8_or_none
from corpora.read.files import InputFile
from corpora.read.labels import given_sections, trimmed
from corpora.read.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece
from corpora.read.records import Records, Values, read_records
from corpora.recipe.source import Column, Source

FEW_UNREADABLE = 10


def named_fields(source: Source) -> dict[str, str]:
    """Each field that the recipe names for a source, with the key that names it."""
    columns = {"section": source.section, "license": source.license}
    keys = {key: value.column for key, value in columns.items() if isinstance(value, Column)}
    keys |= {key: name for key in ("text", "id", "url", "group") if (name := getattr(source, key))}
    in_where = Condition(source.name, source.where).fields if source.where else []
    return dict.fromkeys(in_where, "where") | {name: key for key, name in keys.items()}


def missing_field(source: Source, name: str, place: str, present: Iterable[str]) -> InputError:
    """The error for a named field that no document has."""
    key = named_fields(source)[name]
    quotes = " Text in a condition takes single quotes." if key == "where" else ""
    return InputError(
        f"Source '{source.name}': no field '{name}' in {place}. The fields there are: "
        f"{listing(present, 40) or 'none'}. Correct the source's `{key}`.{quotes}"
    )


class SourceReader(PipelineStep):  # type: ignore[misc]
    """Reads pieces of one source. Every row comes out, as a document or as a dropped one."""

    type, name = "corpora", "read"

    def __init__(
        self,
        source: Source,
        pieces: Sequence[tuple[InputFile, Piece]],
        scratch: Path,
        min_confidence: float,
    ) -> None:
        super().__init__()
        self.source, self.pieces, self.scratch = source, pieces, scratch
        self.min_confidence = min_confidence
        self.fields_seen: dict[str, None] = {}
        self.rows = 0

    def run(self, data: None = None, rank: int = 0, world_size: int = 1) -> Iterator[Batch]:
        source = self.source
        condition = Condition(source.name, source.where) if source.where else None
        named, self.fields_seen, self.rows = named_fields(source), {}, 0
        for records in read_records(self.pieces, self.scratch):
            found = [name for name in named if records.find(name) is not None]
            self.fields_seen |= dict.fromkeys([*records.fields, *found])
            self.rows += len(records.rows)
            yield self._batch(records, condition)

    def _batch(self, records: Records, condition: Condition | None) -> Batch:
        count = len(records.rows)
        columns = self._identified(records)
        taken = self._fields_with_a_role(records)
        for name, values in records.fields.items():
            if name not in taken:
                columns[stored_name(name, records.fields)] = as_column(values)
        batch = Batch(pa.record_batch(columns))

        unreadable = np.zeros(count, bool)
        unreadable[list(records.faults)] = True
        faults = [records.faults[position] for position in sorted(records.faults)]
        batch.drop(unreadable, [f[0] for f in faults], [f[1] for f in faults], "unreadable")
        if condition:
            operands = {name: _operand(records.find(name), count) for name in condition.fields}
            batch.drop(~condition.holds(operands, count)[~unreadable], "where")
        if not self.source.is_auto:
            batch.drop(batch.documents["section"].is_null().to_numpy(False), "no_section")
        return batch

    def _identified(self, records: Records) -> dict[str, pa.Array]:
        source, count = self.source, len(records.rows)

        def strings(name: str | None) -> pa.Array:
            values = records.find(name) if name else None
            return pa.nulls(count, TEXT) if values is None else as_text(values)

        def label(value: str | Column) -> pa.Array:
            if isinstance(value, str):
                return pa.repeat(pa.scalar(value, TEXT), count)
            return trimmed(strings(value.column))

        licence = label(source.license)
        if source.metadata:
            per_file = pa.array([file.added_fields.get("license") for file in records.files], TEXT)
            licence = pc.coalesce(per_file, licence)
        names = [file.name for file in records.files]
        places = (f"{source.name}\0{n}\0{row}" for n, row in zip(names, records.rows, strict=True))
        return {
            "id": pa.array([xxhash.xxh3_128_hexdigest(place.encode()) for place in places]),
            "text": self._texts(records),
            **given_sections(source, records, self.min_confidence),
            "source": label(source.name),
            "source_id": strings(source.id or "id"),
            "source_file": pa.array(names, TEXT),
            "source_row": pa.array(records.rows, pa.int64()),
            "license": licence.fill_null("unknown"),
            "url": strings(source.url or "url"),
            "group_key": label(Column(column=source.group)) if source.group else strings(None),
        }

    def _texts(self, records: Records) -> pa.Array:
        """The text column; rows without a usable one are added to the records' faults."""
        name, count = self.source.text, len(records.rows)
        values = records.find(name)
        if values is None:
            if count - len(records.faults) > FEW_UNREADABLE:
                raise missing_field(self.source, name, records.files[0].place, records.fields)
            values = [None] * count
        texts = _only_strings(values)
        sizes = pc.binary_length(texts).fill_null(-1).to_numpy()
        for position in np.flatnonzero((sizes < 0) | (sizes > MAX_DOCUMENT_BYTES)).tolist():
            no_text = ("no_text", f"the field '{name}' is missing, null or not a string")
            records.faults.setdefault(position, no_text if sizes[position] < 0 else TOO_LARGE)
        return texts.fill_null("")

    def _fields_with_a_role(self, records: Records) -> set[str]:
        source = self.source
        names = [source.text, source.id or "id", source.url or "url"]
        # A field such as `genre` stays as it was; one named `section` would be there twice.
        for key, value in (("section", source.section), ("license", source.license)):
            if source.metadata or (isinstance(value, Column) and value.column == key):
                names.append(key)
        taken = {found[0] for name in names if (found := records.spellings(name))}
        return taken.union(records.spellings(source.text))


def _only_strings(values: Values) -> pa.Array:
    if isinstance(values, pa.Array):
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            return as_text(values)
        if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
            return pa.array(map(utf8_or_none, values.to_pylist()), TEXT)
        return pa.nulls(len(values), TEXT)
    return pa.array([value if isinstance(value, str) else None for value in values], TEXT)


def _operand(values: Values | None, count: int) -> pa.Array:
    """A field for a condition, where nested values keep their structure."""
    if values is None:
        return pa.nulls(count)
    try:
        return values if isinstance(values, pa.Array) else pa.array(values)
    except (pa.ArrowException, OverflowError):
        return as_column(values)
