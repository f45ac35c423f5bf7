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
from corpora.clean.runs import RUN, RunFinder, hashes_at, runs_in
from corpora.columns import TEXT
from corpora.compiled import Array
from corpora.disk import checksum
from corpora.engine.workshop import Workshop
from corpora.recipe.model import Recipe

RUN_WORDS, ALONE_WORDS, WITH_ANSWER_WORDS = 13, 8, 4


class Decontaminate(BatchStep):
    name = "decontaminate"

    def __init__(self, workshop: Workshop, recipe: Recipe) -> None:
        super().__init__()
        contents = [_content(recipe.resolve(name), is_file(name)) for name in recipe.decontaminate]
        work = partial(_save, recipe.decontaminate, recipe.folder)
        task = workshop.task("read benchmarks", (recipe.decontaminate, contents), work, 1)
        self.key, self._folder = workshop.run_here(task), task.folder

    def apply(self, batch: Batch) -> None:
        finder, places = _loaded(self._folder)
        items = finder.find(batch.texts)[0]
        batch.drop(items >= 0, "contaminated", [places[item] for item in items[items >= 0]])


def _content(path: Path, is_table: bool) -> list[str]:
    """A task's definition may name any file beside it."""
    beside = path if path.is_dir() else path.parent
    files = [path] if is_table else sorted(beside.glob("*")) if path.exists() else []
    return [checksum(file) for file in files if file.is_file()]


def _save(names: list[str], base: Path, folder: Path) -> str:
    items = [item for name in names for item in load_items(name, base)]
    runs = [runs for number, item in enumerate(items) for runs in _runs(item, number)]
    np.save(folder / "runs.npy", np.concatenate([np.empty(0, RUN), *runs]))
    (folder / "places.json").write_text(json.dumps([item.place for item in items]))
    return checksum(folder / "runs.npy")


def _runs(item: Item, number: int) -> Iterator[Array]:
    texts = [unicodedata.normalize("NFC", text) for text in (*item.texts, *item.answers)]
    words, ends = words_of(pa.array(texts, TEXT))
    parts = np.split(words, ends[1:-1])
    answers = [answer[:RUN_WORDS] for answer in parts[len(item.texts) :] if len(answer)]
    for question in (part for part in parts[: len(item.texts)] if len(part) >= 2):
        length = min(len(question), RUN_WORDS)
        followers = [a for a in answers if length + len(a) >= WITH_ANSWER_WORDS]
        for answer in [question[:0]] if length >= ALONE_WORDS else followers:
            runs = runs_in(question, length)
            runs["answer"] = hashes_at(answer, np.zeros(1, np.int64), len(answer))
            runs["answer_length"], runs["item"] = len(answer), number
            yield runs


@lru_cache(maxsize=1)
def _loaded(folder: Path) -> tuple[RunFinder, list[str]]:
    places = json.loads((folder / "places.json").read_bytes())
    return RunFinder(np.load(folder / "runs.npy")), places
