"""A finished corpus, opened for queries."""

import os
from pathlib import Path

import polars as pl

from corpora.columns import DOCUMENT, LEDGER
from corpora.store.manifest import read_manifest


class Corpus:
    """Raises `InputError` if the folder holds no finished corpus."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder)
        self.manifest = read_manifest(self.path)

    def shards(self, *folders: str) -> list[str]:
        prefixes = tuple(f"{folder}/" for folder in folders)
        return [n for n in self.manifest.files if n.startswith(prefixes) and n.endswith(".parquet")]

    def table(self, shards: list[str]) -> pl.LazyFrame:
        """Shards of one kind. Columns that the release which wrote them lacked are null."""
        is_ledger = bool(shards) and shards[0].startswith("ledger/")
        expected = pl.DataFrame((LEDGER if is_ledger else DOCUMENT).empty_table())
        if not shards:
            return expected.lazy()
        rows = pl.scan_parquet([self.path / n for n in shards], glob=False, hive_partitioning=False)
        present = rows.collect_schema()
        absent = {name: kind for name, kind in expected.schema.items() if name not in present}
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())

    def ledger(self) -> pl.LazyFrame:
        return self.table(self.shards("ledger"))

    def documents(self) -> pl.LazyFrame:
        """The selected ones."""
        return self.table(self.shards("data"))

    def predicted_sample(self, count: int) -> pl.DataFrame:
        """Selected pages that the classifier sorted: as many of each section, drawn uniformly."""
        predicted = self.ledger().filter(outcome="selected", section_method="classifier")
        rank = pl.col("text_hash").rank("ordinal").over("section")
        chosen = predicted.select("id", "text_hash", rank=rank).bottom_k(count, by=["rank", "id"])
        ids = chosen.collect()["id"].implode()
        pages = self.documents().filter(pl.col("id").is_in(ids)).select("id", "url", "text")
        return pages.collect(engine="streaming").sort("id")
