"""What the selected text is made of, and what became of the rest: queries on a finished corpus."""

from dataclasses import dataclass

import polars as pl

from corpora.read.domains import domains
from corpora.store.corpus import Corpus
from corpora.store.owners import author, stated

TOP = 12
# A section is flagged when one of these has more than this share of it.
FLAGGED_FROM = {"author": 0.3, "domain": 0.3, "document": 0.1}
_YEAR = r"(?:^|\D)(1[0-9]{3}|20[0-9]{2})(?:\D|[01]\d[0-3]\d|$)"
Counts = list[tuple[str, int]]


@dataclass(frozen=True)
class Variety:
    """Effective numbers: how many of equal size would be as concentrated (1 / Σ share²)."""

    section: str
    documents: int
    effective_documents: float
    sources: int
    effective_sources: float
    effective_authors: float | None
    effective_domains: float | None
    """Both among the documents that have one."""
    flags: list[str]


@dataclass(frozen=True)
class Makeup:
    """All counts are tokens times repeats, of the selected documents."""

    variety: list[Variety]
    domains: Counts
    domain_count: int
    authors: Counts
    years: list[tuple[int, int]]
    licences: Counts
    source_licences: dict[str, list[str]]
    lengths: dict[str, dict[int, int]]
    """For each section, the documents that have from 2**n tokens to twice that."""
    overlaps: list[tuple[str, str, int]]
    """A source, the source of its duplicates' survivors, and how many it lost to that."""


def makeup(corpus: Corpus) -> Makeup:
    used = (pl.col("tokens") * pl.col("repeats")).alias("used")
    selected = corpus.ledger().filter(outcome="selected").with_columns(used)
    documents = corpus.documents().with_columns(used)

    def sums(rows: pl.LazyFrame, *keys: str | pl.Expr) -> pl.DataFrame:
        return rows.group_by(*keys).agg(pl.col("used").sum()).collect(engine="streaming")

    schema = documents.collect_schema()
    site = pl.col("url").map_batches(domains, pl.String, is_elementwise=True).alias("name")
    owners = {
        "source": sums(selected, "section", pl.col("source").alias("name")),
        "domain": sums(selected, "section", site).drop_nulls(),
        "author": sums(documents, "section", author(schema).alias("name")).filter(
            pl.col("name") != ""
        ),
    }
    size = pl.col("used").cast(float)
    sizes = (
        selected.group_by("section", bin=pl.col("tokens").clip(1).log(2).floor().cast(int))
        .agg(n=pl.len(), total=size.sum(), squares=(size**2).sum(), largest=size.max())
        .collect(engine="streaming")
        .sort("section", "bin")
    )
    parts = {name: rows for (name,), rows in sizes.partition_by("section", as_dict=True).items()}
    sections = [name for name in corpus.manifest.design or parts if name in parts]
    licences = sums(selected, "source", pl.col("license").alias("name"))
    by_source = licences.sort(-pl.col("used"), "name").group_by("source").agg("name")
    years = sums(
        documents, stated(schema, "date").str.extract(_YEAR).cast(int).alias("year")
    ).drop_nulls()
    return Makeup(
        variety=[_variety(name, parts[name], owners) for name in sections],
        domains=_top(owners["domain"]),
        domain_count=owners["domain"]["name"].n_unique(),
        authors=_top(owners["author"]),
        years=years.sort("year").rows(),
        licences=_top(licences),
        source_licences=dict(by_source.sort("source").rows()),
        lengths={name: dict(parts[name].select("bin", "n").rows()) for name in sections},
        overlaps=_overlaps(corpus),
    )


def _top(rows: pl.DataFrame, count: int = 100) -> Counts:
    totals = rows.group_by("name").agg(pl.col("used").sum())
    return totals.sort(-pl.col("used"), "name").head(count).rows()


def _variety(section: str, sizes: pl.DataFrame, owners: dict[str, pl.DataFrame]) -> Variety:
    total, squares = (float(sizes[name].sum()) or 1 for name in ("total", "squares"))
    own = {kind: rows.filter(section=section) for kind, rows in owners.items()}
    size = pl.col("used").cast(float)
    effective = {
        kind: round(rows.select(size.sum() ** 2 / (size**2).sum()).item(), 1) if len(rows) else None
        for kind, rows in own.items()
    }
    largest = {kind: _top(own[kind], 1) for kind in ("author", "domain")}
    largest["document"] = [("", sizes.select(pl.col("largest").max()).item())]
    flags = [
        f"{section} is {used / total:.0%} one {kind}" + f": {name}" * bool(name)
        for kind, first in largest.items()
        for name, used in first
        if used / total > FLAGGED_FROM[kind]
    ]
    return Variety(
        section,
        int(sizes["n"].sum()),
        round(total**2 / squares, 1),
        len(own["source"]),
        effective["source"] or 0,
        effective["author"],
        effective["domain"],
        flags,
    )


def _overlaps(corpus: Corpus) -> list[tuple[str, str, int]]:
    ledger = corpus.ledger()
    lost = (
        ledger.filter(outcome="duplicate")
        .group_by("source", key=pl.col("duplicate_of").hash())
        .len()
    )
    counts = lost.collect(engine="streaming")
    keys = ledger.select(survivor="source", key=pl.col("id").hash())
    survivors = keys.filter(pl.col("key").is_in(counts["key"].implode())).collect(
        engine="streaming"
    )
    pairs = counts.join(survivors, "key").group_by("source", "survivor").agg(pl.col("len").sum())
    return pairs.sort(-pl.col("len").cast(int), "source", "survivor").rows()
