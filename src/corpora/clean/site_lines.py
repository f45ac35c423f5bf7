"""Lines that many pages of one site repeat: menus, footers, notices.

Each piece counts its lines, shards of sites add the counts up, and the scan then removes them.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from corpora.batch import Batch, BatchStep
from corpora.columns import TEXT
from corpora.compiled import Array
from corpora.read.domains import hosts

# On a large site a few pages may share a paragraph, as an article and its teasers do.
MIN_SITE_SHARE = 0.01
# A page that would keep less than this is a copy of others, and is left for deduplication.
MIN_REST_BYTES = 100
COUNTS, REPEATED = "counts.arrow", "repeated.npy"
_PAGE = 0


def _lines(rows: pa.RecordBatch) -> pl.DataFrame:
    """Each line of the pages that have a site, with a hash of the two."""
    pages = pl.DataFrame({"text": pl.Series(rows["text"]), "site": hosts(rows["url"])})
    lines = (
        pages.with_row_index("page")
        .drop_nulls("site")
        .select("page", pl.col("site").hash(), pl.col("text").str.split("\n"))
        .explode("text")
    )
    bare = pl.col("text").str.strip_chars()
    return lines.with_columns(line=pl.when(bare != "").then(bare.hash().xor(pl.col("site"))))


def count_lines(batches: Iterable[Batch], folder: Path) -> int:
    """Save on how many different pages each line stands. Returns the number of lines."""
    found = [pl.DataFrame(schema=dict.fromkeys(("site", "line", "page"), pl.UInt64))]
    for batch in batches:
        if batch.documents["url"].null_count < len(batch.documents):
            lines = _lines(batch.documents).drop_nulls("line")
            # Exact copies of a page count once.
            found.append(lines.select("site", "line", page=pl.col("line").sum().over("page")))
    lines = pl.concat(found).unique(["line", "page"])
    pages = lines.unique("page").with_columns(line=pl.lit(_PAGE, pl.UInt64))
    counts = pl.concat([lines, pages]).group_by("site", "line").len("pages").sort("site")
    counts.write_ipc(folder / COUNTS)
    return len(counts)


def find_repeated(
    counted: Sequence[Path], pages: int, shard: int, shards: int, folder: Path
) -> None:
    """Save the repeated lines of one range of sites."""
    bounds = np.array([(2**64 - 1) * n // shards for n in (shard, shard + 1)], np.uint64)
    parts = []
    for path in counted:
        table = pa.ipc.open_file(pa.memory_map(str(path / COUNTS))).read_all()
        start, stop = np.searchsorted(table["site"].to_numpy(), bounds).tolist()
        parts.append(pl.DataFrame(table.slice(start, stop - start)).clone().rechunk())
    totals = pl.concat(parts).group_by("site", "line").agg(pl.col("pages").sum())
    sites = totals.filter(line=_PAGE).select("site", on_site="pages")
    repeated = totals.filter(pl.col("pages") >= pages, pl.col("line") != _PAGE).join(sites, "site")
    repeated = repeated.filter(pl.col("pages") >= MIN_SITE_SHARE * pl.col("on_site"))
    np.save(folder / REPEATED, repeated["line"].to_numpy())


def among(counted: Path, repeated: Array) -> Array:
    """Those of the sorted repeated lines that one piece has."""
    lines = pl.read_ipc(counted / COUNTS, columns=["line"])["line"].to_numpy()
    return np.unique(lines[repeated[np.searchsorted(repeated, lines) % len(repeated)] == lines])


class SiteLines(BatchStep):
    """Removes the lines of these hashes."""

    name = "site lines"

    def __init__(self, repeated: Array) -> None:
        super().__init__()
        self.repeated = repeated

    def apply(self, batch: Batch) -> None:
        gone = pl.col("line").is_in(pl.Series(self.repeated).implode()).fill_null(False)
        pages = (
            _lines(batch.documents)
            .with_columns(gone=gone)
            .filter(pl.col("gone").any().over("page"))
            .group_by("page")
            .agg(pl.col("text").filter(~pl.col("gone")), pl.col("gone").sum())
            .with_columns(pl.col("text").list.join("\n").str.strip_chars())
            .filter(pl.col("text").str.len_bytes() >= MIN_REST_BYTES)
            .sort("page")
        )
        if len(pages):
            batch.counts["site_lines"] += int(pages["gone"].sum())
            texts = pl.Series(batch.texts).scatter(pages["page"], pages["text"])
            batch.put(text=texts.to_arrow().cast(TEXT))
