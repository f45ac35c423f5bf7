"""The checks of an audit. Each reads the files themselves, and takes no count on trust."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import xxhash

from corpora.disk import checksum
from corpora.store.corpus import DAMAGE
from corpora.store.folder import shard_files
from corpora.store.manifest import Manifest, Tally
from corpora.store.shards import TALLY_KEYS, tallied
from corpora.tokens.encoder import encoder

_MAX_BREACHES = 20
_SHARED_COLUMNS = ["id", "section", "tokens", "repeats", "source", "text_hash"]


@dataclass(frozen=True)
class Check:
    """One check, which passed if it found no breach."""

    name: str
    breaches: list[str]


def check_corpus(
    corpus: Path, manifest: Manifest, checksums: bool = False, recount: bool = False
) -> list[Check]:
    """Run the checks; the two that read every byte only on request."""
    checks: dict[str, Callable[[Path, Manifest], Iterator[str]] | None] = {
        "files": _files,
        "checksums": _checksums if checksums else None,
        "shares": _shares,
        "ledger": _ledger,
        "documents": _documents,
        "token files": None if manifest.exported else _token_files,
        "recount": _recount if recount else None,
    }
    results = []
    for name, check in checks.items():
        if check:
            breaches: list[str] = []
            try:
                breaches.extend(islice(check(corpus, manifest), _MAX_BREACHES))
            except DAMAGE as error:
                breaches.append(f"a file cannot be read: {str(error).splitlines()[0]}")
            results.append(Check(name, breaches))
    return results


def section_tokens(corpus: Path, manifest: Manifest) -> dict[str, tuple[int, int]]:
    """Each section's tokens in the data files, with and without repeats.

    An export lacks some of those, so there the ledger stands in.
    """
    if not (shards := _shards(corpus, "ledger" if manifest.exported else "data")):
        return {}
    rows = _scan(corpus, shards)
    rows = rows.filter(outcome="selected") if manifest.exported else rows
    used = (pl.col("tokens") * pl.col("repeats")).sum()
    sums = rows.group_by("section").agg(used=used, unique=pl.col("tokens").sum())
    return {name: (used, unique) for name, used, unique in sums.collect().iter_rows()}


def _shards(corpus: Path, *folders: str) -> list[str]:
    prefixes = tuple(f"{folder}/" for folder in folders)
    return [n for n in shard_files(corpus) if n.startswith(prefixes) and n.endswith(".parquet")]


def _scan(corpus: Path, shards: list[str]) -> pl.LazyFrame:
    if not shards:
        raise FileNotFoundError("there is no ledger")
    return pl.scan_parquet([corpus / name for name in shards], glob=False, hive_partitioning=False)


def _token_file(corpus: Path, shard: str) -> Path:
    folder, _, rest = shard.partition("/")
    return (corpus / ("tokens" if folder == "data" else "heldout_tokens") / rest).with_suffix(".ds")


def _files(corpus: Path, manifest: Manifest) -> Iterator[str]:
    for name, record in manifest.files.items():
        if not (corpus / name).is_file():
            yield f"{name} is missing"
        elif (size := (corpus / name).stat().st_size) != record.bytes:
            yield f"{name} has {size:,} bytes, not {record.bytes:,}"
    yield from (
        f"{n} is not in the manifest" for n in shard_files(corpus) if n not in manifest.files
    )


def _checksums(corpus: Path, manifest: Manifest) -> Iterator[str]:
    names = [name for name in manifest.files if (corpus / name).is_file()]
    with ThreadPoolExecutor() as threads:
        digests = threads.map(checksum, (corpus / name for name in names))
        for name, digest in zip(names, digests, strict=True):
            if digest != manifest.files[name].sha256:
                yield f"{name} does not match its checksum"


def _shares(corpus: Path, manifest: Manifest) -> Iterator[str]:
    tokens = {name: used for name, (used, _) in section_tokens(corpus, manifest).items()}
    if not (total := sum(tokens.values())):
        yield "the corpus holds no tokens"
        return
    for section in {**manifest.design, **tokens} if manifest.design else ():
        share, target = 100 * tokens.get(section, 0) / total, manifest.design.get(section, 0)
        if abs(share - target) > manifest.tolerance + 1e-9:
            yield f"{section} has {share:.2f}% of the tokens, and the design asks for {target:g}%"


def _ledger(corpus: Path, manifest: Manifest) -> Iterator[str]:
    ledger = _scan(corpus, _shards(corpus, "ledger"))
    counts = [Tally(**row) for row in tallied(ledger).sort(TALLY_KEYS).collect().to_dicts()]
    for name, source in manifest.sources.items():
        rows = sum(tally.documents for tally in counts if tally.source == name)
        if rows != source.documents:
            yield f"source {name} had {source.documents:,} documents, and has {rows:,} ledger rows"
    if counts != manifest.counts:
        yield "the ledger's counts differ from the manifest's"
    # 64-bit hashes stand in for ids, to spare memory; equal ones are then compared in full.
    hashes = ledger.select(pl.col("id").hash()).collect(engine="streaming").to_series().sort()
    if len(twice := hashes.filter(hashes == hashes.shift())):
        ids = ledger.filter(pl.col("id").hash().is_in(twice.implode())).select("id").collect()
        if ids["id"].is_duplicated().any():
            yield "some documents have more than one ledger row"
    named = ledger.filter(outcome="duplicate").select(id="duplicate_of").unique()
    survivors = ledger.filter(pl.col("outcome") != "duplicate").select("id")
    found = survivors.join(named, on="id", how="semi").select(pl.len())
    if found.collect(engine="streaming").item() < named.select(pl.len()).collect().item():
        yield "some duplicates name no surviving document"


def _documents(corpus: Path, manifest: Manifest) -> Iterator[str]:
    digest = pl.struct(_SHARED_COLUMNS).hash().cast(pl.UInt128).sum().alias("digest")
    ledger = _scan(corpus, _shards(corpus, "ledger"))
    placed = ledger.filter(pl.col("outcome").is_in(["selected", "heldout"]))
    if manifest.exported:
        placed = placed.filter(pl.col("source").is_in(manifest.shared_sources))
    sums = placed.group_by("shard", "outcome").agg(digest).collect(engine="streaming")
    expected = {(shard, outcome): total for shard, outcome, total in sums.iter_rows()}
    for shard in _shards(corpus, "data", "heldout"):
        outcome = "selected" if shard.startswith("data/") else "heldout"
        if _scan(corpus, [shard]).select(digest).collect().item() != expected.pop(
            (shard, outcome), 0
        ):
            yield f"the rows of {shard} differ from the ledger's"
    yield from (f"{shard} lacks documents that the ledger places in it" for shard, _ in expected)


def _token_files(corpus: Path, manifest: Manifest) -> Iterator[str]:
    for shard in _shards(corpus, "data", "heldout"):
        path = _token_file(corpus, shard)
        rows = _scan(corpus, [shard]).select("tokens", "repeats").collect()
        ends = np.cumsum(rows["tokens"].to_numpy() + 1)
        agrees = (
            np.array_equal(np.fromfile(f"{path}.index", "<u8"), ends)
            and np.array_equal(np.fromfile(f"{path}.repeats", np.uint8), rows["repeats"])
            and path.stat().st_size == ends[-1] * manifest.tokenizer.token_bytes
        )
        if not agrees:
            yield f"{path.relative_to(corpus)} does not match {shard}"


def _recount(corpus: Path, manifest: Manifest) -> Iterator[str]:
    tokenizer = manifest.tokenizer
    if checksum(corpus / "tokenizer.json") != manifest.files["tokenizer.json"].sha256:
        yield "tokenizer.json is not the one that the corpus was counted with"
        return
    encode = encoder(corpus / "tokenizer.json", tokenizer.eos).encode
    for shard in _shards(corpus, "data", "heldout"):
        kind, start = f"<u{tokenizer.token_bytes}", 0
        stored = None if manifest.exported else np.memmap(_token_file(corpus, shard), kind, "r")
        batches = pq.ParquetFile(corpus / shard).iter_batches(
            64, columns=["text", *_SHARED_COLUMNS]
        )
        for row in (row for batch in batches for row in batch.to_pylist()):
            ids, end = encode(row["text"]), start + row["tokens"]
            if xxhash.xxh3_128_hexdigest(row["text"].encode()) != row["text_hash"]:
                yield f"{shard}: the text of {row['id']} does not match its hash"
            elif len(ids) != row["tokens"]:
                yield f"{shard}: {row['id']} has {len(ids):,} tokens, not {row['tokens']:,}"
            elif stored is not None and not np.array_equal(
                stored[start : end + 1], np.append(ids, tokenizer.eos_id)
            ):
                yield f"{shard}: the stored tokens of {row['id']} are not those of its text"
            start = end + 1
