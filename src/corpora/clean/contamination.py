"""Decontamination: a document that holds a benchmark's question is rejected.

A long question is found by any 13 of its words in a row. A short one could be anyone's sentence,
so it counts only if one of its answers follows it.
"""

import json
import unicodedata
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpora.batch import Batch, BatchStep
from corpora.clean.benchmarks import Item, is_file, load_items
from corpora.clean.measure import words_of
from corpora.columns import TEXT
from corpora.compiled import Array, compiled
from corpora.dedup.signature import run_hash
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.recipe.model import Recipe

RUN_WORDS, ALONE_WORDS, WITH_ANSWER_WORDS, ANSWER_WITHIN = 13, 8, 4, 40
_PATTERN = np.dtype(
    [
        *((name, np.uint64) for name in ("hash", "opening", "answer")),
        *((name, np.int32) for name in ("length", "answer_length", "item")),
    ]
)
_SLOT_SHIFT = np.uint64(42)


class Decontaminate(BatchStep):
    name = "decontaminate"

    def __init__(self, workshop: Workshop, recipe: Recipe) -> None:
        super().__init__()
        contents = [_content(recipe.resolve(name), is_file(name)) for name in recipe.decontaminate]
        work = partial(_save, recipe.decontaminate, recipe.folder)
        task = workshop.task("read benchmarks", (recipe.decontaminate, contents), work, 1)
        self.key, self._folder = workshop.run_here(task), task.folder

    def apply(self, batch: Batch) -> None:
        patterns, hashes, lengths, places = _loaded(self._folder)
        items = _find(*words_of(batch.texts), patterns, hashes, lengths)
        batch.drop(items >= 0, "contaminated", [places[item] for item in items[items >= 0]])


def _content(path: Path, is_table: bool) -> list[str]:
    """A task's definition may name any file beside it."""
    beside = path if path.is_dir() else path.parent
    files = [path] if is_table else sorted(beside.glob("*")) if path.exists() else []
    return [checksum(file) for file in files if file.is_file()]


def _save(names: list[str], base: Path, folder: Path) -> str:
    items = [item for name in names for item in load_items(name, base)]
    patterns = np.array(
        [(*pattern, n) for n, item in enumerate(items) for pattern in _patterns(item)], _PATTERN
    )
    np.save(folder / "patterns.npy", patterns[np.argsort(patterns["hash"], kind="stable")])
    (folder / "places.json").write_text(json.dumps([item.place for item in items]))
    return checksum(folder / "patterns.npy")


def _patterns(item: Item) -> Iterator[tuple[np.uint64, np.uint64, np.uint64, int, int]]:
    texts = [unicodedata.normalize("NFC", text) for text in (*item.texts, *item.answers)]
    words, ends = words_of(pa.array(texts, TEXT))
    parts = np.split(words, ends[1:-1])
    answers = [answer[:RUN_WORDS] for answer in parts[len(item.texts) :] if len(answer)]
    for question in (part for part in parts[: len(item.texts)] if len(part) >= 2):
        length = min(len(question), RUN_WORDS)
        followers = [a for a in answers if length + len(a) >= WITH_ANSWER_WORDS]
        for start in range(len(question) - length + 1):
            run, opening = (_hash(question[start : start + n]) for n in (length, 2))
            for answer in [question[:0]] if length >= ALONE_WORDS else followers:
                yield run, opening, _hash(answer), length, len(answer)


@compiled
def _hash(words: Array) -> np.uint64:
    return run_hash(words, 0, len(words))


@lru_cache(maxsize=1)
def _loaded(folder: Path) -> tuple[Array, Array, Array, list[str]]:
    """With a table of the lengths of the patterns that open with each pair of words."""
    patterns, lengths = np.load(folder / "patterns.npy"), np.zeros(1 << 22, np.uint16)
    bits = (1 << patterns["length"]).astype(np.uint16)
    np.bitwise_or.at(lengths, patterns["opening"] >> _SLOT_SHIFT, bits)
    places = json.loads((folder / "places.json").read_bytes())
    return patterns, np.array(patterns["hash"]), lengths, places


@compiled
def _find(words: Array, ends: Array, patterns: Array, hashes: Array, lengths: Array) -> Array:
    """The first item that each document holds, or -1."""
    items = np.full(len(ends) - 1, -1)
    for document in range(len(items)):
        own = words[ends[document] : ends[document + 1]]
        for at in range(len(own) - 1):
            wanted = lengths[run_hash(own, at, at + 2) >> _SLOT_SHIFT]
            for length in range(2, min(RUN_WORDS, len(own) - at) + 1 if wanted else 0):
                if wanted >> length & 1 and items[document] < 0:
                    items[document] = _item_at(own, at, at + length, patterns, hashes)
    return items


@compiled
def _item_at(words: Array, start: int, stop: int, patterns: Array, hashes: Array) -> int:
    digest = run_hash(words, start, stop)
    for index in range(np.searchsorted(hashes, digest), len(hashes)):
        pattern = patterns[index]
        if hashes[index] != digest:
            break
        size = pattern["answer_length"]
        for at in range(stop, min(stop + ANSWER_WITHIN, len(words) - size) + 1):
            if run_hash(words, at, at + size) == pattern["answer"]:
                return int(pattern["item"])
    return -1
