"""Any amount of distinct Italian, made of the test data's sentences in new orders."""

from functools import cache

import numpy as np
import polars as pl
from italian import data_folder, records

CORIS = {"press": 38, "fiction": 25, "academic": 12, "legal": 10, "miscellanea": 10, "ephemera": 5}
FILE_BYTES = 64 << 20


@cache
def sentences(section):
    """Short ones, so that no two documents share a long passage by chance."""
    rows = (
        row for path in sorted(data_folder().glob(f"italian/{section}/*")) for row in records(path)
    )
    found = pl.Series([row["text"] for row in rows]).str.extract_all(r"[^.!?\n]+[.!?]").explode()
    found = found.drop_nulls().str.strip_chars().unique(maintain_order=True)
    return found.filter(found.str.count_matches(" ").is_between(5, 17))


def documents(section, count, size, seed):
    pool, generator = (
        sentences(section),
        np.random.default_rng([seed, CORIS[section], len(section)]),
    )
    typical = size / (pool.str.len_bytes().mean() + 1)
    lengths = np.rint(typical * generator.uniform(0.5, 1.5, count)).astype(int).clip(2)
    drawn = pl.DataFrame({"n": np.repeat(np.arange(count), lengths)}).with_columns(
        text=pool.gather(generator.integers(len(pool), size=lengths.sum()))
    )
    rows = drawn.group_by("n", maintain_order=True).agg(pl.col("text").str.join(" "))
    site, path = pl.Series(generator.zipf(1.3, count) % 20_000), pl.col("n").hash(seed) % 10**5
    return rows.select(
        "text",
        url=pl.format(
            "https://sito{}.it/{}-{}/articolo-{}",
            site,
            pl.lit(section),
            pl.lit(f"{seed % 9973:x}x"),
            path,
        ),
    )


def write_documents(folder, count, size, file_bytes=FILE_BYTES, **keys):
    """`count` documents of about `size` bytes as JSON Lines. Returns the recipe's sources."""
    for section, share in CORIS.items():
        (folder / section).mkdir(parents=True)
        total, step = count * share // 100, max(min(file_bytes, FILE_BYTES) // size, 1)
        for start in range(0, total, step):
            with (folder / section / f"{start * size // file_bytes:06}.jsonl").open("ab") as file:
                documents(section, min(step, total - start), size, start).write_ndjson(file)
    return [
        {"name": s, "path": str(folder / s), "section": s, "kind": "edited", **keys} for s in CORIS
    ]
