"""Writing: shards in parallel, gathered into one folder with the tokenizer."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from corpora.build.scan import Scan
from corpora.compiled import Array
from corpora.engine.workshop import Workshop
from corpora.sample.fates import DUPLICATE
from corpora.store.manifest import FileRecord, Tally
from corpora.store.shards import TALLY_KEYS, Part, write_shard
from corpora.tokens.count import Counted
from corpora.tokens.tokenizer import FILENAME, SavedTokenizer

# Shards hold about a sixteenth of the text each, within these bounds.
_SHARD_BYTES = (8 << 20, 256 << 20)


def write_corpus(
    workshop: Workshop,
    scan: Scan,
    decisions: Array,
    counted: Sequence[Counted],
    tokenizer: SavedTokenizer,
    target: Path,
) -> tuple[dict[str, FileRecord], list[Tally]]:
    """Fill `target` with all but the manifest. Returns its files and the ledger's counts."""
    tasks = []
    for number, (parts, weight) in enumerate(_shards(scan, decisions, counted)):
        name, sections = f"{number:05d}", scan.catalog.sections
        content = [
            (p.scan.folder.name, [f.name for f in p.counted.folders], p.decisions, p.survivor_ids)
            for p in parts
        ]
        key = (name, content, sections, scan.schema.to_string())
        work = partial(write_shard, name, parts, sections, scan.schema)
        tasks.append(workshop.task("write", key, work, weight, parts[0].scan.input))
    results = workshop.run(tasks)

    shutil.copyfile(tokenizer.path, target / FILENAME)
    files = {FILENAME: FileRecord.of(tokenizer.path)}
    for task, result in zip(tasks, results, strict=True):
        for name, record in result["files"].items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (task.folder / name).rename(target / name)
            files[name] = FileRecord(**record)
        task.discard()
    rows = pl.DataFrame([row for r in results for row in r["counts"]], infer_schema_length=None)
    counts = rows.group_by(TALLY_KEYS).sum().sort(TALLY_KEYS)
    return dict(sorted(files.items())), [Tally(**row) for row in counts.to_dicts()]


def _shards(
    scan: Scan, decisions: Array, counted: Sequence[Counted]
) -> Iterator[tuple[list[Part], int]]:
    catalog = scan.catalog
    target = np.clip(catalog.text_bytes(slice(None)) // 16, *_SHARD_BYTES)
    survivors = np.unique(decisions["survivor"][np.isin(decisions["fate"], DUPLICATE)])
    all_ids = np.stack([catalog.rows[half][survivors] for half in ("id", "id_rest")], axis=1)
    parts, weight = [], 0
    for (scanned, span), tokens in zip(catalog.spans(), counted, strict=True):
        own = decisions[span]
        ids = all_ids[np.searchsorted(survivors, own["survivor"][np.isin(own["fate"], DUPLICATE)])]
        parts.append(Part(scanned, tokens, own, ids))
        if (weight := weight + catalog.text_bytes(span)) >= target:
            yield parts, weight
            parts, weight = [], 0
    if parts:
        yield parts, weight
