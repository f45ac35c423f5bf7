"""A finished corpus, opened for queries."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow as pa

from corpora.columns import DOCUMENT, LEDGER
from corpora.errors import CorporaError, without_secrets
from corpora.remote import is_remote
from corpora.store.bucket import Bucket
from corpora.store.manifest import MANIFEST, PENDING, read_manifest

# What reading a damaged file can raise.
DAMAGE = (OSError, ValueError, IndexError, KeyError, pa.ArrowException, pl.exceptions.PolarsError)
_TYPES = {pa.int64(): pl.Int64, pa.float64(): pl.Float64}


class Corpus:
    """Raises `InputError` if the folder holds no finished corpus."""

    def __init__(self, folder: str | os.PathLike[str], labels_in: Path | None = None) -> None:
        self.path, self.name, self._bucket = Path(folder), without_secrets(str(folder)), None
        if is_remote(folder):
            self._bucket, self._copies = Bucket(str(folder)), TemporaryDirectory()
            self.path, self._objects = Path(self._copies.name), self._bucket.sizes()
            self.files([MANIFEST, "labels.parquet"])
        self.manifest = read_manifest(self.path, self.name)
        self.labels_file = (labels_in or self.path) / "labels.parquet"

    def files(self, names: Sequence[str] | None = None) -> list[Path]:
        """Local paths. From object storage they are fetched first; by default, all that it has."""
        if self._bucket:
            names = [n for n in self._objects if n[0] != "."] if names is None else names
            absent = [n for n in names if n in self._objects and not (self.path / n).exists()]
            self._bucket.fetch(absent, self.path)
        return [self.path / name for name in names or ()]

    def keep(self, path: Path) -> str:
        """Send a file that was written in `path` to where the corpus is. Returns its place."""
        if self._bucket:
            self._bucket.put(path, path.name)
        return f"{self.name.rstrip('/')}/{path.name}"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns the failure to read a file into a message."""
        try:
            yield
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise CorporaError(
                f"{self.name}: a file cannot be read or written ({str(error).splitlines()[0]}). "
                f"`corpora audit {self.name}` tells which, and a build restores it."
            ) from error

    @property
    def holds_withdrawn_text(self) -> bool:
        return (self.path / PENDING).exists()

    def has_its_files(self) -> bool:
        return all(path.exists() for path in self.files(list(self.manifest.files)))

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
        paths = self.files(shards)
        for path in (path for path in paths if not path.exists()):
            raise FileNotFoundError(f"{path.relative_to(self.path)} is missing")
        rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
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
