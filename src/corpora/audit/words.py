"""The words of each section: its key words, and its likeness to a reference corpus."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from corpora.clean.personal import DETECTORS
from corpora.recipe.designs import section_key
from corpora.store.corpus import Corpus

PIECES, PIECE_BYTES = 240, 2000
_ROW_GROUPS = 24
_KEY_WORDS, _COMMON_WORDS, _SPLITS = 12, 500, 20
# In a script without spaces, pairs of characters stand in for words.
_WORD = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,2}"
    r"|[\p{L}\p{M}]+"
)
_MIN_DOCUMENTS = 4
_CHI_SQUARED_P001 = 10.83
PIECE = dict.fromkeys(("section", "source", "id", "text"), pl.String)


@dataclass(frozen=True)
class Likeness:
    """Jensen-Shannon divergences, in bits, of the commonest words in samples of equal size."""

    section: str
    against: str
    """The reference's section of that name, or `all` of it."""
    distance: float
    within_corpus: float
    within_reference: float
    """Between two random halves of the documents."""
    ratio: float
    """The distance over the mean of those two: near 1, the two could be halves of one corpus."""


def sampled_pieces(corpus: Corpus) -> pl.DataFrame:
    """Pieces at even steps through each section's text, from a bounded number of row groups."""
    groups = defaultdict(list)
    for name in corpus.shards("data"):
        footer = pq.read_metadata(corpus.path / name)
        for number in range(footer.num_row_groups):
            groups[name.split("/")[1]].append(
                (name, number, footer.row_group(number).total_byte_size)
            )
    found = [pl.DataFrame(schema=PIECE)]
    for own in groups.values():
        picks, counts = np.unique(
            _even_picks([size for *_, size in own], _ROW_GROUPS), return_counts=True
        )
        for pick, count in zip(picks, counts, strict=True):
            name, number, _ = own[pick]
            rows = pq.ParquetFile(corpus.path / name).read_row_group(
                number, list(PIECE), use_threads=False
            )
            found.append(pieces_of(pl.DataFrame(rows), count * PIECES // _ROW_GROUPS))
    return pl.concat(found)


def _even_picks(sizes: list[int], count: int) -> np.ndarray:
    """The item at each of `count` even steps through the items laid end to end."""
    ends = np.cumsum(sizes)
    return np.asarray(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))


def pieces_of(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """About `count` times PIECE_BYTES of text, so more pieces if documents are short."""
    sizes = rows["text"].str.len_bytes().to_numpy().astype(np.int64)
    per_document = -(-sizes // PIECE_BYTES)
    total = int(per_document.sum())
    wanted = min(total, round(count * total * PIECE_BYTES / max(sizes.sum(), 1)))
    slots = (np.arange(wanted) + 0.5) * total // max(wanted, 1)
    owners = np.searchsorted(np.cumsum(per_document), slots, "right")
    starts = (slots - (np.cumsum(per_document) - per_document)[owners]).astype(int) * PIECE_BYTES
    piece = pl.col("text").cast(pl.Binary).bin.slice(pl.Series(starts), PIECE_BYTES)
    cut = rows.select(list(PIECE))[owners].with_columns(piece)
    texts = [data.decode(errors="ignore") for data in cut["text"]]
    # A piece may begin and end in the middle of a word.
    whole = (
        pl.when(pl.Series(starts) > 0)
        .then(pl.col("text").str.replace(r"^\S{1,30}\s", "…"))
        .otherwise("text")
    )
    ended = pl.Series(starts + PIECE_BYTES >= sizes[owners])
    trimmed = pl.when(ended).then(whole).otherwise(whole.str.replace(r"\s\S{0,30}$", "…"))
    return cut.with_columns(text=pl.Series(texts, dtype=pl.String)).with_columns(text=trimmed)


def word_counts(pieces: pl.DataFrame) -> pl.DataFrame:
    """Columns: section, source, id, word and n."""
    placeholders = [detector.placeholder for detector in DETECTORS.values()]
    words = (
        pl.col("text")
        .str.replace_many(placeholders, [""])
        .str.to_lowercase()
        .str.extract_all(_WORD)
    )
    keys = pl.col("section", "source", "id").cast(pl.Categorical)
    counts = (
        pieces.select(keys, word=words).explode("word").drop_nulls().group_by(pl.all()).len("n")
    )
    return counts.with_columns(
        pl.col("n").cast(int), pl.col("section", "source", "id").cast(pl.String)
    )


def key_words(counts: pl.DataFrame) -> dict[str, list[str]]:
    """Those most overused against the other sections, by log-likelihood."""
    n, size = pl.col("n"), pl.col("n").sum().over("section")
    rest, rest_size = n.sum().over("word") - n, n.sum() - size
    rate = (n + rest) / (size + rest_size)
    likelihood = 2 * (
        n * (n / size / rate).log() + (rest * (rest / rest_size / rate).log()).fill_nan(0)
    )
    words = counts.group_by("section", "word").agg(n.sum(), documents=pl.len())
    key = words.with_columns(
        score=likelihood.round(6), overused=n / size > 2 * rest / rest_size
    ).filter(
        "overused",
        pl.col("documents") >= _MIN_DOCUMENTS,
        pl.col("score") > _CHI_SQUARED_P001,
        pl.col("word").str.len_bytes() > 2,
    )
    top = (
        key.sort(-pl.col("score"), "word").group_by("section").agg(pl.col("word").head(_KEY_WORDS))
    )
    return dict(top.sort("section").rows())


def likeness(counts: pl.DataFrame, reference: pl.DataFrame) -> list[Likeness]:
    """For each section that has enough documents on both sides."""
    theirs = {section_key(name): name for name in reference["section"].unique()}
    found = []
    for section in sorted(counts["section"].unique()):
        against = theirs.get(section_key(section))
        sides = [
            counts.filter(section=section),
            reference.filter(section=against) if against else reference,
        ]
        if min(side["id"].n_unique() for side in sides) >= _MIN_DOCUMENTS:
            between, own, other = (round(float(x), 4) for x in _divergences(sides))
            ratio = round(2 * between / max(own + other, 1e-9), 2)
            found.append(Likeness(section, against or "all", between, own, other, ratio))
    return found


def _divergences(sides: list[pl.DataFrame]) -> np.ndarray:
    shares = pl.concat(side.select("word", share=pl.col("n") / pl.col("n").sum()) for side in sides)
    totals = shares.group_by("word").agg(pl.col("share").sum().round(9))
    common = totals.sort(-pl.col("share"), "word").head(_COMMON_WORDS).with_row_index("column")
    tables = []
    for side in sides:
        rows = side.with_columns(row=pl.col("id").rank("dense") - 1).join(common, "word")
        tables.append(table := np.zeros((side["id"].n_unique(), len(common))))
        np.add.at(table, (rows["row"].to_numpy(), rows["column"].to_numpy()), rows["n"].to_numpy())
    generator, found = np.random.default_rng(0), []
    size = min(table.sum() for table in tables) / 2
    for _ in range(_SPLITS):
        (a, b), (c, d) = (_halves(generator.permutation(table), size) for table in tables)
        found.append(((_jsd(a, c) + _jsd(b, d)) / 2, _jsd(a, b), _jsd(c, d)))
    return np.asarray(np.mean(found, axis=0))


def _halves(documents: np.ndarray, size: float) -> list[np.ndarray]:
    """Word frequencies of the first and of the last documents that make up `size` words."""
    halves = []
    for rows in (documents, documents[::-1]):
        count = np.clip(np.searchsorted(rows.sum(axis=1).cumsum(), size), 1, len(rows) - 1)
        halves.append(rows[:count].sum(axis=0) / max(rows[:count].sum(), 1))
    return halves


def _jsd(left: np.ndarray, right: np.ndarray) -> float:
    mean = (left + right) / 2
    return float(sum(p[p > 0] @ np.log2(p[p > 0] / mean[p > 0]) for p in (left, right)) / 2)
