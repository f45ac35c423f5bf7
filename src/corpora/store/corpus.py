"""A finished corpus, opened for queries."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa

from corpora.columns import DOCUMENT, LEDGER
from corpora.errors import CorporaError
from corpora.store.manifest import read_manifest

# What reading a damaged file can raise.
DAMAGE = (OSError, ValueError, IndexError, KeyError, pa.ArrowException, pl.exceptions.PolarsError)
_TYPES = {pa.int64(): pl.Int64, pa.float64(): pl.Float64}


class Corpus:
    """Raises `InputError` if the folder holds no finished corpus."""

    def __init__(self, folder: str | os.PathLike[str], labels_in: Path | None = None) -> None:
        self.path = Path(folder)
        self.manifest = read_manifest(self.path)
        self.labels_file = (labels_in or self.path) / "labels.parquet"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns the failure to read a file into a message."""
        try:
            yield
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise CorporaError(
                f"{self.path}: a file cannot be read or written ({str(error).splitlines()[0]}). "
                f"`corpora audit {self.path}` tells which, and a build restores it."
            ) from error

    def shards(self, *folders: str) -> list[str]:
        prefixes = tuple(f"{folder}/" for folder in folders)
        return [n for n in self.manifest.files if n.startswith(prefixes) and n.endswith(".parquet")]

    def table(self, shards: list[str]) -> pl.LazyFrame:
        """Shards of one kind. Columns that the release which wrote them lacked are null."""
        is_ledger = bool(shards) and shards[0].startswith("ledger/")
        expected = {
            c.name: _TYPES.get(c.type, pl.String) for c in (LEDGER if is_ledger else DOCUMENT)
        }
        if not shards:
            return pl.LazyFrame(schema=expected)
        rows = pl.scan_parquet([self.path / n for n in shards], glob=False, hive_partitioning=False)
        present = rows.collect_schema()
        absent = {name: kind for name, kind in expected.items() if name not in present}
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())

    def ledger(self) -> pl.LazyFrame:
        return self.table(self.shards("ledger"))

    def documents(self) -> pl.LazyFrame:
        """The selected ones."""
        return self.table(self.shards("data"))

    def ledger_rows(
        self, column: str, values: Sequence[str], columns: Sequence[str] = ()
    ) -> pl.DataFrame:
        return self.rows_with(self.shards("ledger"), column, values, columns)

    def rows_with(
        self, shards: list[str], column: str, values: Sequence[str], columns: Sequence[str] = ()
    ) -> pl.DataFrame:
        """The rows that have one of these values. Other columns are read only where one is."""
        wanted = pl.col(column).is_in(pl.Series(values, dtype=pl.String).implode())
        found = self.table(shards).filter(wanted) if values else self.table(shards).clear()
        return found.select(columns or pl.all()).collect(engine="streaming")

    def predicted_sample(self, count: int) -> pl.DataFrame:
        """Selected pages that the classifier sorted: as many of each section, drawn uniformly."""
        predicted = self.ledger().filter(outcome="selected", section_method="classifier")
        rank = pl.col("text_hash").rank("ordinal").over("section")
        chosen = predicted.select("id", "text_hash", rank=rank).bottom_k(count, by=["rank", "id"])
        ids = chosen.collect()["id"].implode()
        pages = self.documents().filter(pl.col("id").is_in(ids)).select("id", "url", "text")
        return pages.collect(engine="streaming").sort("id")
