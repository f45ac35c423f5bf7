"""The last step of a scan, which writes its result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from datatrove.pipeline.base import PipelineStep

from corpora.batch import Batch, Dropped
from corpora.columns import LEDGER, RESERVED, WORKING, conformed, with_columns
from corpora.compiled import Array, text_buffers
from corpora.dedup.signature import SIGNATURE_SIZE
from corpora.formats import HOLDS_NO_TEXT
from corpora.read.domains import domains
from corpora.read.fields import observed_type
from corpora.store.owners import author
from corpora.store.scanned import CATALOG_ROW, halves

_PACKED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)


class ScanWriter(PipelineStep):  # type: ignore[misc]
    """The last step of a scan. `summary` then holds what the coordinator needs to know."""

    type, name = "corpora", "store"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._sections: dict[str, int] = {}
        self._types: dict[str, set[str]] = defaultdict(set)
        self._changes: Counter[str] = Counter()
        self._unreadable = self._damaged = 0
        self._examples: list[str] = []
        self._arrays: dict[str, list[Array]] = {
            "catalog": [np.empty(0, CATALOG_ROW)],
            "signatures": [np.empty((0, SIGNATURE_SIZE), np.uint32)],
            "passages": [np.empty(0, np.uint64)],
            "passage_counts": [np.empty(0, np.int64)],
        }

    def run(self, data: Iterable[Batch], rank: int = 0, world_size: int = 1) -> Iterator[None]:
        with (
            pa.OSFile(str(self.folder / "documents.arrows"), "wb") as documents,
            pa.ipc.new_stream(self.folder / "dropped.arrows", LEDGER, options=_PACKED) as ledger,
        ):
            for batch in data:
                self._changes += batch.counts
                for dropped in batch.dropped:
                    ledger.write(self._ledger_rows(dropped))
                if len(batch.documents):
                    rows = self._kept(batch.documents)
                    with pa.ipc.new_stream(documents, rows.schema, options=_PACKED) as stream:
                        stream.write(rows)
        for name, parts in self._arrays.items():
            np.save(self.folder / f"{name}.npy", np.concatenate(parts))
        return iter(())

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "sections": list(self._sections),
            "types": {name: sorted(kinds) for name, kinds in self._types.items()},
            "changes": self._changes,
            "unreadable": self._unreadable,
            "damaged": self._damaged,
            "examples": self._examples[:3],
        }

    def _ledger_rows(self, dropped: Dropped) -> pa.RecordBatch:
        rows, outcome, reasons, details = dropped
        if outcome == "unreadable":
            self._unreadable += len(rows)
            self._damaged += sum(reason not in HOLDS_NO_TEXT for reason in reasons)
            file, row = rows["source_file"][0], rows["source_row"][0].as_py()
            place = f"{file}, line {row}" if row > 1 or ".json" in str(file) else file
            self._examples.append(f"{place}: {details[0]}")
        # The input's own fields may bear the names of ledger columns.
        rows = with_columns(
            rows.select([name for name in rows.schema.names if name in RESERVED]),
            outcome=pa.repeat(outcome, len(rows)),
            reason=pa.array(reasons),
            detail=pa.array(details, pa.string()),
            bytes=pc.binary_length(rows["text"]),
            text_hash=pa.array(
                [None] * len(rows) if outcome == "unreadable" else _hashes(rows), pa.string()
            ),
        )
        return conformed(rows, LEDGER)

    def _kept(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        hashes = _hashes(rows)
        catalog = np.zeros(len(rows), CATALOG_ROW)
        catalog["id"], catalog["id_rest"] = halves(rows["id"].to_pylist())
        catalog["text"] = halves(hashes)[0]
        catalog["bytes"] = pc.binary_length(rows["text"])
        catalog["group"] = catalog["text"]
        if rows["group_key"].null_count < len(rows):
            keys = rows["group_key"].drop_null().to_pylist()
            grouped = rows["group_key"].is_valid().to_numpy(False)
            catalog["group"][grouped] = [xxhash.xxh3_64_intdigest(key.encode()) for key in keys]
        catalog["domain"], catalog["author"] = map(_owner_hashes, _owners(rows))
        sections = rows["section"].dictionary_encode()
        names = sections.dictionary.to_pylist()
        numbers = [self._sections.setdefault(name, len(self._sections)) for name in names]
        catalog["section"] = np.array(numbers)[sections.indices.to_numpy()]

        self._arrays["catalog"].append(catalog)
        signatures = rows["minhash"].flatten().to_numpy()
        self._arrays["signatures"].append(signatures.reshape(-1, SIGNATURE_SIZE))
        self._arrays["passages"].append(rows["passages"].flatten().to_numpy())
        self._arrays["passage_counts"].append(rows["passages"].value_lengths().to_numpy())
        for name in rows.schema.names:
            if name not in RESERVED:
                self._types[name].add(observed_type(rows[name]))
        return with_columns(rows.drop_columns(list(WORKING)), text_hash=pa.array(hashes))


def _hashes(rows: pa.RecordBatch) -> list[str]:
    data, offsets = text_buffers(rows["text"])
    view = data.data
    return [xxhash.xxh3_128_hexdigest(view[start:end]) for start, end in pairwise(offsets.tolist())]


def _owners(rows: pa.RecordBatch) -> tuple[pl.Series, pl.Series]:
    """The domain and the author of each document."""
    names = [name for name in rows.schema.names if name.strip().lower() == "author"]
    own = pl.DataFrame(rows.select(["url", *names]))
    return domains(rows["url"]), own.with_columns(author(own.schema).alias("by"))["by"]


def _owner_hashes(names: pl.Series) -> Array:
    """Zero for a document that has none."""
    hashes = (names.str.to_lowercase().hash() % (2**32 - 1) + 1).cast(pl.UInt32)
    return np.where(names.is_null().to_numpy(), 0, hashes.to_numpy())
