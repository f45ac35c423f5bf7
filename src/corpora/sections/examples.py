"""What a classifier learns from: pieces of labelled documents, each with its outlet.

An outlet is a source. Where a section has only one, groups of its files stand in for outlets.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from corpora.engine.workshop import Workshop
from corpora.errors import InputError, listing
from corpora.read.domains import domains
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe
from corpora.sections.features import PIECE_BYTES
from corpora.sections.sheets import read_labels
from corpora.store.scanned import Scanned

SHEET = "labelled pages"
_PER_FILE, _PER_SCAN, _SCANS_PER_SOURCE = 200, 2000, 64
_OUTLETS_PER_SOURCE, _OUTLETS_PER_SHEET = 8, 4
_SCHEMA = dict.fromkeys(("source", "source_file", "section", "text"), pl.String)
_PIECES = "pieces.parquet"


def require_labelled_text(recipe: Recipe) -> None:
    """Refuses, from the recipe alone, a classifier that would lack a section."""
    labelled = [source for source in recipe.sources if not source.is_auto]
    if all(source.sole_section for source in labelled):
        sheets = read_labels(map(recipe.resolve, recipe.classifier.labels), recipe.section_names)
        _require(recipe, [*(str(s.sole_section) for s in labelled), *sheets["section"].unique()])


def _require(recipe: Recipe, found: Sequence[str]) -> None:
    known = set(map(section_key, found))
    missing = [
        name for name, share in recipe.design.items() if share and section_key(name) not in known
    ]
    if missing or len(known) < 2:
        lack = f"has no labelled text for {listing(missing)}" if missing else "needs two sections"
        raise InputError(
            f"{recipe.origin}: the section classifier {lack}. Add a source with that `section`, "
            "or pages labelled with `corpora sections sample`; or name a trained `classifier`."
        )


def gather_examples(
    workshop: Workshop, recipe: Recipe, scans: Sequence[tuple[Scanned, int]], complete: bool = True
) -> pl.DataFrame:
    """Columns: source, source_file, outlet, section, text and hash.

    If they must be `complete`, a section without any raises `InputError`.
    """
    by_source = defaultdict(list)
    for scan, source in sorted(scans, key=lambda pair: int(pair[0].catalog()["text"].sum())):
        by_source[source].append(scan)
    tasks = [
        workshop.task(
            "take examples",
            scan.folder.name,
            partial(_take, scan),
            scan.text_bytes // 8,
        )
        for own in by_source.values()
        for scan in own[:_SCANS_PER_SOURCE]
    ]
    workshop.run(tasks)
    pages = read_labels(map(recipe.resolve, recipe.classifier.labels), recipe.section_names)
    origin = domains(pages["url"]).fill_null(pages["text"])
    pages = pages.select(source=pl.lit(SHEET), source_file=origin, section="section", text="text")
    examples = pl.concat([*(pl.read_parquet(task.folder / _PIECES) for task in tasks), pages])
    examples = respelt(examples, recipe)
    if complete:
        _require(recipe, examples["section"].unique().to_list())
    examples = with_hashes(examples)
    examples = examples.sort("hash", "source", "source_file").unique("hash", keep="first")
    return with_outlets(examples, lone_sources(examples)).sort("hash")


def with_hashes(rows: pl.DataFrame) -> pl.DataFrame:
    hashes = [xxhash.xxh3_64_intdigest(text.encode()) >> 1 for text in rows["text"]]
    return rows.with_columns(hash=pl.Series(hashes, dtype=pl.Int64))


def respelt(rows: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """The rows of the design's sections, with one spelling for each."""
    met = sorted(rows["section"].unique())
    spellings = {section_key(name): name for name in recipe.design or met}
    names = {name: spellings.get(section_key(name)) for name in met}
    section = pl.col("section").replace_strict(names, default=None, return_dtype=pl.String)
    return rows.with_columns(section).drop_nulls("section")


def lone_sources(examples: pl.DataFrame) -> list[str]:
    """Those that are alone in a section."""
    labelled = examples.filter(pl.col("source") != SHEET)
    return (
        labelled.filter(pl.col("source").n_unique().over("section") == 1)["source"]
        .unique()
        .to_list()
    )


def with_outlets(rows: pl.DataFrame, lone: Sequence[str]) -> pl.DataFrame:
    def outlet(source: str, file: str) -> str:
        if source != SHEET and source not in lone:
            return source
        groups = _OUTLETS_PER_SHEET if source == SHEET else _OUTLETS_PER_SOURCE
        return f"{source}, part {1 + xxhash.xxh3_64_intdigest(file.encode()) % groups}"

    files = rows.select("source", "source_file").unique()
    names = pl.Series([outlet(*pair) for pair in files.iter_rows()], dtype=pl.String)
    return rows.join(
        files.with_columns(outlet=names), ["source", "source_file"], maintain_order="left"
    )


def _take(scan: Scanned, folder: Path) -> None:
    batches = (pl.DataFrame(rows.select([*_SCHEMA, "text_hash"])) for rows in scan.documents())
    rows = pl.concat([pl.DataFrame(schema=_SCHEMA | {"text_hash": pl.String}), *batches])
    groups = rows.sort("text_hash").drop("text_hash").partition_by("source_file", "section")
    wanted = min(_PER_FILE, _PER_SCAN // max(len(groups), 1) + 1)
    pieces = [
        piece for group in groups[:_PER_SCAN] for piece in _pieces(group.head(wanted), wanted)
    ]
    pl.DataFrame(pieces, _SCHEMA, orient="row").write_parquet(folder / _PIECES)


def _pieces(documents: pl.DataFrame, wanted: int) -> Iterator[tuple[Any, ...]]:
    for *place, text in documents.iter_rows():
        data = text.encode()
        count = max(min(len(data) // PIECE_BYTES, -(-wanted // len(documents))), 1)
        for number in range(count):
            start = max(len(data) * (2 * number + 1) // (2 * count) - PIECE_BYTES // 2, 0)
            yield *place, data[start : start + PIECE_BYTES].decode(errors="ignore")
