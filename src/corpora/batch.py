"""The unit that travels between steps, and the adapters to and from datatrove's documents.

A step never filters rows away by itself. It calls `Batch.drop`, which keeps them with a reason,
so that each document reaches the ledger.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datatrove.data import Document
from datatrove.pipeline.base import PipelineStep

from corpora.columns import TEXT, WORKING, Outcome, with_columns
from corpora.compiled import Array

BATCH_BYTES = 4 << 20
BATCH_ROWS = 16_384


class Dropped(NamedTuple):
    """Documents that left a batch, with a reason and a detail for each."""

    documents: pa.RecordBatch
    outcome: Outcome
    reasons: list[str]
    details: list[str | None]


@dataclass
class Batch:
    """Documents still in the running, and those that were dropped."""

    documents: pa.RecordBatch
    dropped: list[Dropped] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def texts(self) -> pa.LargeStringArray:
        """The `text` column."""
        return self.documents["text"]

    @property
    def all_rows(self) -> list[pa.RecordBatch]:
        """The documents, and each group of dropped ones."""
        return [self.documents, *(dropped.documents for dropped in self.dropped)]

    def put(self, **columns: pa.Array) -> None:
        """Add or replace columns."""
        self.documents = with_columns(self.documents, **columns)

    def drop(
        self,
        mask: Array,
        reason: str | list[str],
        details: Iterable[str | None] | None = None,
        outcome: Outcome = "rejected",
    ) -> None:
        """Take out the documents under `mask`. Reasons and details are for those alone."""
        if count := int(np.count_nonzero(mask)):
            reasons = [reason] * count if isinstance(reason, str) else reason
            notes = list([None] * count if details is None else details)
            self.dropped.append(Dropped(self.documents.filter(mask), outcome, reasons, notes))
            self.documents = self.documents.filter(~mask)


class BatchStep(PipelineStep):  # type: ignore[misc]
    """A datatrove step that works on whole batches."""

    type = "corpora"
    sees_dropped = False
    """Whether it has work on a batch that has only dropped documents."""

    @abstractmethod
    def apply(self, batch: Batch) -> None:
        """Change the batch in place."""

    def run(self, data: Iterable[Batch], rank: int = 0, world_size: int = 1) -> Iterator[Batch]:
        for batch in data:
            with self.track_time("batch"):
                if len(batch.documents) or self.sees_dropped:
                    self.apply(batch)
            yield batch


class ToBatches(PipelineStep):  # type: ignore[misc]
    """Gathers datatrove documents into batches, for the steps of this package."""

    type, name = "corpora", "to batches"

    def run(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> Iterator[Batch]:
        waiting, size = [], 0
        for document in data:
            waiting.append(document)
            size += len(document.text)
            if size >= BATCH_BYTES or len(waiting) >= BATCH_ROWS:
                yield _Carried.of(waiting)
                waiting, size = [], 0
        if waiting:
            yield _Carried.of(waiting)


@dataclass
class _Carried(Batch):
    """A batch that remembers its datatrove documents, whose metadata need not fit Arrow."""

    originals: list[Document] = field(default_factory=list)

    @classmethod
    def of(cls, documents: list[Document]) -> "_Carried":
        # A lone surrogate has no UTF-8 form, so it becomes a question mark.
        texts = [document.text.encode(errors="replace") for document in documents]
        columns = {"original": np.arange(len(documents)), "text": pa.array(texts, TEXT)}
        return cls(pa.record_batch(columns), originals=documents)


class ToDocuments(PipelineStep):  # type: ignore[misc]
    """Turns batches back into datatrove documents, with new columns as metadata.

    Dropped documents are counted in the step's statistics. They go to `exclusion_writer`, if there
    is one, with `filter_reason` and `filter_detail`.
    """

    type, name = "corpora", "to documents"

    def __init__(self, exclusion_writer: Any = None) -> None:
        super().__init__()
        self.exclusion_writer = exclusion_writer

    def run(self, data: Iterable[Batch], rank: int = 0, world_size: int = 1) -> Iterator[Document]:
        with self.exclusion_writer or nullcontext() as writer:
            for batch in data:
                for rows, _, reasons, details in batch.dropped:
                    documents = _documents(batch, rows)
                    for document, reason, detail in zip(documents, reasons, details, strict=True):
                        self.stat_update("dropped", f"dropped_{reason}")
                        if writer:
                            document.metadata.update(filter_reason=reason, filter_detail=detail)
                            writer.write(document, rank)
                self.stat_update("forwarded", value=len(batch.documents))
                yield from _documents(batch, batch.documents)


def _documents(batch: Batch, rows: pa.RecordBatch) -> Iterator[Document]:
    for row in rows.select([name for name in rows.schema.names if name not in WORKING]).to_pylist():
        if isinstance(batch, _Carried):
            document = batch.originals[row.pop("original")]
            document.text = row.pop("text")
            document.metadata.update(row)
            yield document
        else:
            yield Document(text=row.pop("text"), id=row.pop("id"), metadata=row)
