"""One write task: some scans and their decisions become documents, token files and ledger rows."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpora.columns import LEDGER, RESERVED, conformed, with_columns
from corpora.compiled import Array, compiled
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.recipe.designs import section_key
from corpora.sample.fates import DUPLICATE, NOT_COUNTED, VERDICTS, Fate
from corpora.store.manifest import FileRecord, section_folder
from corpora.store.scanned import Scanned
from corpora.store.token_files import TokenFileWriter
from corpora.tokens.count import Counted

TALLY_KEYS = ["source", "section", "outcome", "reason"]
_FOLDERS = {Fate.SELECTED: ("data", "tokens"), Fate.HELDOUT: ("heldout", "heldout_tokens")}
_OUTCOMES, _REASONS = zip(*(VERDICTS[fate] for fate in Fate), strict=True)


@dataclass(frozen=True)
class Part:
    """One scan, with what was decided about each of its documents."""

    scan: Scanned
    counted: Counted
    decisions: Array
    survivor_ids: Array
    """The two halves of an id for each duplicate."""


def write_shard(
    name: str, parts: Sequence[Part], sections: Sequence[str], schema: pa.Schema, folder: Path
) -> dict[str, Any]:
    """Returns the checksum of each file, and the counts of its ledger rows."""
    with ExitStack() as open_files:
        shard = _Shard(name, sections, schema, folder, open_files)
        for part in parts:
            shard.add(part)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    records = {p.relative_to(folder).as_posix(): FileRecord.of(p).model_dump() for p in files}
    return {"files": records, "counts": shard.counts}


def tallied(ledger: pl.LazyFrame) -> pl.LazyFrame:
    """Ledger rows summed by source, section, outcome and reason."""
    used = (pl.col("tokens") * pl.col("repeats")).sum()
    sums = pl.col("bytes", "tokens").sum()
    return ledger.group_by(TALLY_KEYS).agg(
        sums, documents=pl.len().cast(pl.Int64), used_tokens=used
    )


def table_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Dictionaries and statistics of long or unique strings cost time and tell nothing.
    few_values = [*TALLY_KEYS, "source_file", "license", "shard", "section_method"]
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=few_values,
        write_statistics=[*few_values, "source_row", "tokens"],
    )


class _Shard:
    def __init__(
        self, name: str, sections: Sequence[str], schema: pa.Schema, folder: Path, files: ExitStack
    ) -> None:
        self.counts: list[dict[str, Any]] = []
        self._name, self._schema, self._folder, self._files = name, schema, folder, files
        self._spellings = {section_key(section): section for section in sections}
        self._tables: dict[str, pq.ParquetWriter] = {}
        self._tokens: dict[str, TokenFileWriter] = {}

    def add(self, part: Part) -> None:
        ledger = [self._respelt(rows) for rows in part.scan.dropped().to_batches()]
        ids, starts = part.counted.ids(len(part.decisions))
        survivors = np.full(len(starts), None, object)
        digits = part.survivor_ids.astype(">u8").tobytes().hex()
        lost = np.isin(part.decisions["fate"], DUPLICATE)
        survivors[lost] = [digits[start : start + 32] for start in range(0, len(digits), 32)]

        for rows, span in part.scan.chosen(np.ones(len(starts), bool)):
            decisions = part.decisions[span]
            rows = with_columns(
                self._respelt(rows),
                tokens=pa.array(decisions["tokens"], mask=decisions["tokens"] == NOT_COUNTED),
                repeats=pa.array(decisions["repeats"]),
            )
            shards = self._write_documents(rows, decisions, ids, starts[span])
            ledger.append(_ledger_rows(rows, decisions, survivors[span], shards))
        if ledger:
            table = pa.Table.from_batches(ledger, LEDGER)
            order = [("source_file", "ascending"), ("source_row", "ascending")]
            self._table(f"ledger/{self._name}.parquet", LEDGER).write(table.sort_by(order))
            self.counts += tallied(pl.LazyFrame(table)).collect().to_dicts()

    def _write_documents(
        self, rows: pa.RecordBatch, decisions: Array, ids: Array, starts: Array
    ) -> Array:
        """Returns the file that each row went to."""
        shards = np.full(len(rows), None, object)
        for section in rows["section"].unique().to_pylist():
            in_section = pc.equal(rows["section"], section).to_numpy(False)
            for fate, (text_folder, token_folder) in _FOLDERS.items():
                if not (mask := in_section & (decisions["fate"] == fate)).any():
                    continue
                stem = f"{section_folder(section)}/{self._name}"
                shards[mask] = name = f"{text_folder}/{stem}.parquet"
                self._table(name, self._schema).write(conformed(rows.filter(mask), self._schema))
                lengths = decisions["tokens"][mask].astype(np.int64) + 1
                self._token_file(f"{token_folder}/{stem}.ds", ids.itemsize).write(
                    _gathered(ids, starts[mask], lengths), lengths, decisions["repeats"][mask]
                )
        return shards

    def _respelt(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """The rows with each section spelt as the design spells it."""
        sections = rows["section"].dictionary_encode()
        names = [self._spellings.get(section_key(n), n) for n in sections.dictionary.to_pylist()]
        index = rows.schema.get_field_index("section")
        respelt = pa.array(names, pa.string()).take(sections.indices)
        return rows.set_column(index, LEDGER.field("section"), respelt)

    def _table(self, name: str, schema: pa.Schema) -> pq.ParquetWriter:
        if name not in self._tables:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            writer = table_writer(self._folder / name, schema)
            self._tables[name] = self._files.enter_context(writer)
        return self._tables[name]

    def _token_file(self, name: str, token_bytes: int) -> TokenFileWriter:
        if name not in self._tokens:
            writer = TokenFileWriter(self._folder / name, token_bytes)
            self._tokens[name] = self._files.enter_context(closing(writer))
        return self._tokens[name]


@compiled
def _gathered(ids: Array, starts: Array, lengths: Array) -> Array:
    found, filled = np.empty(lengths.sum(), ids.dtype), 0
    for document, start in enumerate(starts):
        for offset in range(lengths[document]):
            found[np.uint64(filled + offset)] = ids[np.uint64(start + offset)]
        filled += lengths[document]
    return found


def _ledger_rows(
    rows: pa.RecordBatch, decisions: Array, survivors: Array, shards: Array
) -> pa.RecordBatch:
    fates = pa.array(decisions["fate"])
    near = decisions["fate"] == Fate.NEAR
    details = np.full(len(rows), None, object)
    details[near] = [
        f"similarity {n / SIGNATURE_SIZE:.2f}" for n in decisions["equal_values"][near]
    ]
    ours = with_columns(
        rows.select([name for name in rows.schema.names if name in RESERVED]),
        outcome=pa.array(_OUTCOMES).take(fates),
        reason=pa.array(_REASONS).take(fates),
        detail=pa.array(details, pa.string()),
        duplicate_of=pa.array(survivors, pa.string()),
        bytes=pc.binary_length(rows["text"]),
        shard=pa.array(shards, pa.string()),
    )
    return conformed(ours, LEDGER)
