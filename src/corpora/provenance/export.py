"""The part of a corpus that may be passed on: shared sources' text, and the whole ledger."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpora.audit.checks import check_corpus
from corpora.columns import DOCUMENT
from corpora.disk import write_whole
from corpora.errors import CorporaError, InputError
from corpora.remote import is_remote
from corpora.report.pages import write_pages
from corpora.store.corpus import Corpus
from corpora.store.manifest import MANIFEST, FileRecord
from corpora.store.shards import table_writer
from corpora.tables import as_cell_text

ATTRIBUTION = "attribution.csv"
_CREDITS = ("title", "author", "date", "isbn", "rights")


@dataclass(frozen=True)
class Export:
    path: Path
    documents: int
    """Selected and held-out documents whose text it has."""
    shared: list[str]
    closed: list[str]
    notes: list[str]


def export_corpus(
    corpus: str | os.PathLike[str], out: str | os.PathLike[str] | None = None
) -> Export:
    """Copy what may be shared into a new folder; by default the corpus's with `-export` added."""
    if is_remote(out or corpus):
        raise InputError("An export is written to a local folder. Give --out one.")
    source = Corpus(corpus)
    home = source.path.resolve()
    path = Path(out) if out else home.with_name(f"{home.name}-export")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is not empty. Give --out a new or empty folder.")
    if path.resolve().is_relative_to(home):
        raise InputError(f"{path} is inside the corpus. Give --out a folder beside it.")
    if source.holds_withdrawn_text:
        raise CorporaError(f"{corpus} holds text that has been withdrawn. Build it again first.")
    source.files()
    checks = check_corpus(source.path, source.manifest, checksums=True)
    if breaches := [breach for check in checks for breach in check.breaches]:
        raise CorporaError(f"{corpus} fails its audit: {breaches[0]}. Build it again first.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            (target := Path(folder, "export")).mkdir()
            documents = _fill(source, target)
            target.rename(path)
    except OSError as error:
        raise CorporaError.of_disk(error, path) from None
    shared = source.manifest.shared_sources
    closed = [name for name in source.manifest.sources if name not in shared]
    notes = [] if shared else ["No source has `share: true`, so this is the ledger alone."]
    unlicensed = pl.col("source").is_in(shared) & (pl.col("license") == "unknown")
    rows = source.ledger().filter(unlicensed, pl.col("shard").is_not_null()).select(pl.len())
    if count := rows.collect().item():
        notes.append(
            f"{count:,} of the exported documents have no licence. Check that they may go."
        )
    return Export(path, documents, shared, closed, notes)


def _fill(source: Corpus, target: Path) -> int:
    manifest, documents = source.manifest, 0
    files = {name: manifest.files[name] for name in (*source.shards("ledger"), "tokenizer.json")}
    for name in files:
        (target / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source.path / name, target / name)
    shared, written = pa.array(manifest.shared_sources, pa.string()), list[str]()
    # Even the name of a closed source's field may tell too much.
    rows = source.table(source.shards("data", "heldout")).filter(
        pl.col("source").is_in(manifest.shared_sources)
    )
    filled = rows.select(pl.exclude(DOCUMENT.names).count()).collect(engine="streaming")
    unused = [column.name for column in filled if not column.item()]
    for name in source.shards("data", "heldout"):
        if count := _copy_shared(source.path / name, target / name, shared, unused):
            documents, written = documents + count, [*written, name]
    _attribution(
        source.table(written).filter(pl.col("source").is_in(manifest.shared_sources)), target
    )
    for name in (*written, ATTRIBUTION):
        files[name] = FileRecord.of(target / name)
    recipe = manifest.recipe | {"sources": [s | {"path": None} for s in manifest.recipe["sources"]]}
    exported = manifest.model_copy(
        update={"files": dict(sorted(files.items())), "recipe": recipe, "exported": True}
    )
    write_whole(target / MANIFEST, exported.model_dump_json(indent=1))
    if (labels := source.labels_file).exists():
        shutil.copyfile(labels, target / labels.name)
    write_pages(Corpus(target), check_corpus(target, exported))
    return documents


def _copy_shared(shard: Path, copy: Path, shared: pa.Array, unused: list[str]) -> int:
    table = pq.ParquetFile(shard)
    if not (count := pc.sum(pc.is_in(table.read(["source"])["source"], shared)).as_py()):
        return 0
    copy.parent.mkdir(parents=True, exist_ok=True)
    with table_writer(copy, table.schema_arrow.empty_table().drop_columns(unused).schema) as writer:
        for group in map(table.read_row_group, range(table.num_row_groups)):
            if len(rows := group.filter(pc.is_in(group["source"], shared))):
                writer.write(rows.drop_columns(unused))
    return int(count)


def _attribution(documents: pl.LazyFrame, target: Path) -> None:
    credits = [name for name in documents.collect_schema() if name.lower() in _CREDITS]
    rows = documents.select("id", "source", "license", *credits, "url", "source_file")
    rows.select(as_cell_text(pl.all().cast(pl.String))).sink_csv(
        target / ATTRIBUTION, include_bom=True
    )
