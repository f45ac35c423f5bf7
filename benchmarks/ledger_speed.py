"""`audit` and `explain` on a ledger of ten million rows.

    python benchmarks/ledger_speed.py [MILLIONS]

A built corpus of 250,000 short pages is copied, with new ids, URLs and authors in each copy.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
from recombined import write_documents
from timing import cost, machine

import corpora
from corpora.store.shards import table_writer

ROWS = 250_000
TARGETS = {"audit": 30, "explain": 2}
TARGET_PEAK_MB = 2000


def renamed(rows, copy):
    def fresh(name):
        halves = (pl.col(name).hash(2 * copy + n).reinterpret(signed=True) for n in (0, 1))
        digits = pl.concat_list(halves).list.to_array(2).cast(pl.Array(pl.Int64, 2))
        values = rows.select(digits).to_series().to_numpy().tobytes().hex()
        new = pl.Series([values[at : at + 32] for at in range(0, len(values), 32)])
        return pl.when(pl.col(name).is_not_null()).then(new).alias(name)

    changes = [fresh(name) for name in ("id", "text_hash", "duplicate_of") if name in rows.columns]
    changes.append(pl.col("url").str.replace("://", f"://c{copy}"))
    changes += [pl.col("shard").str.replace(r"(\d+)\.", f"{copy}${{1}}.")] * (
        "shard" in rows.columns
    )
    return rows.with_columns(changes)


def multiplied(built, out, copies):
    manifest = json.loads((built / "manifest.json").read_bytes())
    files = {"tokenizer.json": manifest["files"].pop("tokenizer.json")}
    out.mkdir()
    shutil.copy(built / "tokenizer.json", out)
    for name in manifest["files"]:
        rows = pl.read_parquet(built / name) if name.endswith(".parquet") else None
        for copy in range(1, copies + 1):
            (path := (out / name).with_name(f"{copy}{Path(name).name}")).parent.mkdir(
                parents=True, exist_ok=True
            )
            if rows is None:
                path.hardlink_to(built / name)
            else:
                with table_writer(path, schema := pq.read_schema(built / name)) as writer:
                    writer.write(renamed(rows, copy).to_arrow().cast(schema))
            files[path.relative_to(out).as_posix()] = {"bytes": path.stat().st_size, "sha256": ""}
    for record in (*manifest["counts"], *manifest["sources"].values()):
        record |= {k: n * copies for k, n in record.items() if isinstance(n, int)}
    (out / "manifest.json").write_text(
        json.dumps(manifest | {"files": dict(sorted(files.items()))})
    )


def main(scratch):
    copies = round(float(sys.argv[1] if len(sys.argv) > 1 else 10) * 1e6 / ROWS)
    sources = write_documents(scratch / "in", ROWS, 300)
    recipe = {"language": "it", "design": "coris", "tokenizer": {"train": 4096}, "sources": sources}
    corpora.build_corpus(corpora.Recipe.parse(recipe), scratch / "built")
    multiplied(scratch / "built", out := scratch / "large", copies)
    ledger = pl.scan_parquet(out / "ledger")
    row = ledger.filter(outcome="selected").last().collect().row(0, named=True)
    counts = ledger.select(pl.len(), (pl.col("outcome") == "selected").sum()).collect().row(0)
    print(f"{machine()}; {counts[0]:,} ledger rows, {counts[1]:,} selected")
    commands = (
        ["audit", "--no-checksums"],
        ["explain", "--id", row["id"]],
        ["explain", "--url", row["url"]],
    )
    for name, *options in commands:
        runs = [cost(sys.executable, "-m", "corpora", name, out, *options) for _ in range(2)]
        used = min(runs, key=lambda run: run.wall)
        print(f"{name} {options[0]}: {used.wall:.1f} s (target {TARGETS[name]}), ", end="")
        print(f"{used.peak_mb:.0f} MB (target {TARGET_PEAK_MB})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
