"""A section classifier on disk, and its predictions.

Ours is a fastText model over the numbers of `features`, followed by a card in JSON that fastText
does not read. Any other fastText model is given the text as it is.
"""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpora.clean.identifiers import FastText, load_fasttext
from corpora.compiled import Array, compiled
from corpora.disk import stamp
from corpora.errors import InputError, listing
from corpora.recipe.designs import section_key
from corpora.recipe.model import Recipe
from corpora.sections.features import BITS, MAX_PIECES, PIECE_BYTES, VERSION, Pieces, pieces_of

SHORT, END = "short", "</s>"
# A text under this size has the word SHORT among its features, the more often the shorter it is.
SHORT_BYTES, SHORT_WEIGHT = 800, 0.1
_MARK = b"corpora-sections"


@dataclass(frozen=True)
class Card:
    """What a model's file says of it."""

    sections: list[str]
    """The section of each label, which is its position here."""
    scale: float
    """Scores are multiplied by it, so that probabilities hold on outlets not learnt from."""
    examples: dict[str, int]
    """How many pieces each outlet gave."""
    text_hashes: list[int]
    features: int = VERSION

    def append_to(self, path: Path) -> None:
        card = json.dumps(asdict(self)).encode()
        with path.open("ab") as file:
            file.write(card + len(card).to_bytes(8) + _MARK)

    @classmethod
    def of(cls, path: Path) -> "Card | None":
        with path.open("rb") as file:
            file.seek(end := max(path.stat().st_size - 8 - len(_MARK), 0))
            size = int.from_bytes(file.read(8))
            if file.read() != _MARK:
                return None
            file.seek(end - size)
            stated = json.loads(file.read(size))
        if stated["features"] != VERSION:
            raise InputError(f"{path}: made by a later release. Upgrade corpora.")
        return cls(**stated)


def short_counts(pieces: Pieces) -> Array:
    """How often each piece has the word SHORT."""
    brevity = np.log(SHORT_BYTES / np.maximum(pieces.sizes, 1)).clip(0)
    return np.asarray(np.rint(np.diff(pieces.ends) * SHORT_WEIGHT * brevity), np.int64)


class Weights:
    """fastText's two matrices multiplied out, so that a piece's scores are a mean of rows."""

    def __init__(self, model: Any) -> None:
        order = np.argsort([int(label.removeprefix("__label__")) for label in model.labels])
        rows = model.get_input_matrix() @ model.get_output_matrix()[order].T
        self._rows = np.ascontiguousarray(rows, np.float32)
        words = {word: row for row, word in enumerate(model.words)}
        self._end = rows[words.pop(END)]
        self._short = rows[words.pop(SHORT)] if SHORT in words else None
        self._numbers = np.full(1 << BITS, -1, np.int32)
        self._numbers[list(map(int, words))] = list(words.values())

    def scores(self, texts: pa.LargeStringArray) -> Array:
        """For each text, the mean of its pieces' scores."""
        pieces = pieces_of(texts, self._numbers)
        sums, words = _summed(pieces.features, pieces.ends, self._rows), np.diff(pieces.ends) + 1
        if self._short is not None:
            sums += np.outer(shorts := short_counts(pieces), self._short)
            words += shorts
        totals = np.add.reduceat((sums + self._end) / words[:, None], pieces.firsts[:-1])
        return np.asarray(totals / np.diff(pieces.firsts)[:, None])


@compiled
def _summed(features: Array, ends: Array, rows: Array) -> Array:
    sums = np.zeros((len(ends) - 1, rows.shape[1]), np.float32)
    for piece in range(len(sums)):
        for label in range(rows.shape[1]):
            total = np.float32(0)
            for at in range(ends[piece], ends[piece + 1]):
                total += rows[np.uint32(features[np.uint64(at)]), label]
            sums[piece, label] = total
    return sums


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class SectionClassifier:
    def __init__(self, path: Path) -> None:
        self.card = Card.of(path)
        self._model = Weights(load_fasttext(path)) if self.card else FastText(path)
        self.sections = self.card.sections if self.card else vars(self._model)["labels"]

    def threshold(self, stated: float | None) -> float:
        """The recipe's `min_confidence`, or the default for this many sections."""
        chance = 1 / len(self.sections)
        return round(chance + 0.22 * (1 - chance), 2) if stated is None else stated

    def probabilities(self, texts: pa.LargeStringArray) -> Array:
        """A column for each of `sections`."""
        if isinstance(self._model, FastText):
            return self._model.probabilities(
                pc.utf8_slice_codeunits(texts, 0, MAX_PIECES * PIECE_BYTES)
            )
        assert self.card
        return softmax(self.card.scale * self._model.scores(texts))

    def predict(self, texts: pa.LargeStringArray) -> tuple[pa.Array, Array]:
        """Each text's likeliest section, and its probability."""
        table = self.probabilities(texts)
        names = pa.array(self.sections, pa.large_string()).take(table.argmax(axis=1))
        return names, table.max(axis=1).astype(float).round(4)


def load_classifier(path: Path) -> SectionClassifier:
    """Loads a model once a process. Raises `InputError`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Make one with `corpora sections train`.")
    return _loaded(path, stamp(path))


@lru_cache(maxsize=8)
def _loaded(path: Path, version: str) -> SectionClassifier:
    return SectionClassifier(path)


def check_classifier(path: Path, recipe: Recipe) -> None:
    """Raises `InputError` if the model was made for another design."""
    sections = load_classifier(path).sections
    if recipe.design and set(map(section_key, sections)).isdisjoint(
        map(section_key, recipe.design)
    ):
        raise InputError(
            f"{path}: its labels ({listing(sections)}) are no sections of the design "
            f"({listing(recipe.design)}). Train one with `corpora sections train`."
        )
