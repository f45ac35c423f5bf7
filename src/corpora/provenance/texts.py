"""The texts that a corpus's folder holds, and the search for a passage in them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import loky
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from corpora.batch import Batch
from corpora.clean import Mask, Repair
from corpora.clean.measure import word_hashes
from corpora.clean.runs import RunFinder, runs_in
from corpora.columns import TEXT
from corpora.compiled import Array
from corpora.errors import InputError
from corpora.formats import Unreadable
from corpora.read.endings import WITH_OWN_FIELDS, Kind, kind_of
from corpora.read.files import InputFile
from corpora.read.whole import parsed
from corpora.recipe.model import PersonalData
from corpora.store.corpus import Corpus
from corpora.store.scanned import Scanned, scans_in

_Result = TypeVar("_Result")
_RUN_WORDS, MIN_WORDS = 6, 3
# A document is found by this share of the passage, or by this many runs of a long one.
_MIN_SHARE, _MIN_RUNS = 0.4, 100


def given_text(file: str | os.PathLike[str]) -> str:
    """The text of a file in any format of single documents; plain text if its name tells none."""
    path = Path(file)
    if not path.is_file():
        raise InputError(
            f"There is no file {str(file)[:80]}. Save the passage in one, and name that."
        )
    kind = kind_of(path.name)
    if kind is None or kind.format in (*WITH_OWN_FIELDS, "warc", "zip", "tar"):
        kind = Kind("text", None)
    try:
        documents = parsed(InputFile(str(path), path.name, path.stat().st_size, "", *kind, None))
    except Unreadable as refusal:
        raise InputError(f"{path}: {refusal.args[1]}.") from None
    return "\n".join(document["text"] for document in documents)


def as_stored(texts: pa.Array, language: str, mask: Sequence[PersonalData]) -> pa.LargeStringArray:
    """Repaired and masked, as a build would store them; without the empty ones."""
    batch = Batch(pa.record_batch({"text": texts.cast(TEXT)}))
    Repair().apply(batch)
    Mask(language, mask).apply(batch)
    return batch.texts


def stored_text(text: str, language: str, mask: Sequence[PersonalData]) -> str:
    return "".join(as_stored(pa.array([text]), language, mask).to_pylist())


def over_texts(corpus: Corpus, work: Callable[[pa.RecordBatch], _Result]) -> Iterator[_Result]:
    """`work` on each batch of documents: those in shards, and surplus and duplicate ones if the
    working files are still there."""
    shards = corpus.shards("data", "heldout")
    readers = [partial(_batches, path) for path in corpus.files(shards)]
    if scans := scans_in(corpus.path):
        stored = _versions(corpus.table(shards))
        readers += [partial(_unstored, scan, stored) for scan in scans]
    with ThreadPoolExecutor(loky.cpu_count()) as threads:
        for results in threads.map(lambda read: list(map(work, read())), readers):
            yield from results


def _versions(documents: pl.LazyFrame) -> Array:
    """A sorted number for each id with its text. A build that failed may have left other texts."""
    names = ("id", "text_hash")
    id, text = (pl.col(n).str.head(16).str.to_integer(base=16, dtype=pl.UInt64) for n in names)
    found = documents.select(id.xor(text)).collect(engine="streaming").to_series()
    return found.sort().to_numpy()


def _unstored(scan: Scanned, stored: Array) -> Iterator[pa.RecordBatch]:
    own = scan.catalog()["id"] ^ scan.catalog()["text"]
    absent = np.searchsorted(stored, own) == np.searchsorted(stored, own, "right")
    return (rows for rows, _ in scan.chosen(absent))


def _batches(shard: Path) -> Iterator[pa.RecordBatch]:
    table = pq.ParquetFile(shard)
    for group in range(table.num_row_groups):
        yield from table.read_row_group(group, use_threads=False).to_batches()


def search(corpus: Corpus, passage: str) -> dict[str, float]:
    """The id of each document that has much of the passage, and what share of it."""
    if len(words := word_hashes(passage)) < MIN_WORDS:
        raise InputError(f"The passage has under {MIN_WORDS} words. Give a sentence or more.")
    runs = np.unique(runs_in(words, min(len(words), _RUN_WORDS)))
    finder, least = RunFinder(runs), min(_MIN_SHARE * len(runs), _MIN_RUNS)

    def hits(rows: pa.RecordBatch) -> dict[str, float]:
        counts = finder.find(rows["text"])[1]
        shares = (counts[counts >= least] / len(runs)).round(3).tolist()
        return dict(zip(rows["id"].filter(counts >= least).to_pylist(), shares, strict=True))

    return {name: share for found in over_texts(corpus, hits) for name, share in found.items()}
