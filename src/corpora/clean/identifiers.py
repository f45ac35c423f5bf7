"""Language models, behind one interface: the likeliest label of each text, and its probability."""

from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpora.compiled import Array, compiled, text_buffers
from corpora.errors import InputError
from corpora.hub import hub_file


class Identifier(Protocol):
    labels: list[str]

    def identify(self, texts: pa.LargeStringArray) -> tuple[Array, Array]:
        """For each text, an index into `labels` and a probability."""


def model_file(model: str, folder: Path, key: str = "language.model") -> Path:
    """Where a fastText model is: a path from `folder`, or [hf://]OWNER/NAME[/FILE] on the hub."""
    local = folder / Path(model).expanduser()
    if local.is_file():
        return local
    parts = model.removeprefix("hf://").split("/", 2)
    names_a_file = local.suffix in (".bin", ".ftz") and not model.startswith("hf://")
    if len(parts) < 2 or names_a_file:
        raise InputError(
            f"{key}: there is no file {local}. Give a fastText model's path, or "
            "hf://OWNER/NAME/FILE."
        )
    return hub_file("/".join(parts[:2]), parts[2] if len(parts) > 2 else "model.bin")


@cache
def identifier(model: Path | None, version: str = "") -> Identifier:
    """Loads each model once a process. `version` tells apart files that had the same path."""
    return FastText(model) if model else Langid()


def load_fasttext(path: Path) -> Any:
    import fasttext

    try:
        return fasttext.load_model(str(path))
    except (ValueError, MemoryError):
        raise InputError(f"{path}: not a fastText model. Name a .bin or .ftz file.") from None


class FastText:
    """Any fastText classifier. Those of languages, such as GlotLID, have codes as labels."""

    def __init__(self, path: Path) -> None:
        self._model = load_fasttext(path)
        self._index = {label: index for index, label in enumerate(self._model.get_labels())}
        self.labels = [label.removeprefix("__label__") for label in self._index]

    def probabilities(self, texts: pa.LargeStringArray) -> Array:
        """A column for each label."""
        lines = pc.replace_substring(texts, "\n", " ").to_pylist()
        table = np.zeros((len(lines), len(self.labels)))
        for row, labels, scores in zip(table, *self._model.predict(lines, k=-1), strict=True):
            row[[self._index[label] for label in labels]] = scores
        return table.clip(max=1)

    def identify(self, texts: pa.LargeStringArray) -> tuple[Array, Array]:
        labels, probabilities = self._model.predict(texts.to_pylist())
        indexes = np.array([self._index[label[0]] if label else 0 for label in labels], np.int64)
        scores = np.array([scores[0] if len(scores) else 0 for scores in probabilities], float)
        return indexes, scores.clip(max=1)


class Langid:
    """py3langid's model, run over a whole batch by a compiled kernel."""

    def __init__(self) -> None:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        model = LanguageIdentifier.from_model_file(MODEL_FILE)
        self.labels = list(model.nb_classes)
        self._tables = (
            np.asarray(model.tk_nextmove, np.uint32),
            np.asarray(model.tk_row, np.uint32) << 8,
            np.asarray(model.tk_output, np.int32),
            np.ascontiguousarray(model.nb_ptc, np.float32),
            np.asarray(model.nb_pc, np.float32),
        )

    def identify(self, texts: pa.LargeStringArray) -> tuple[Array, Array]:
        scores = _naive_bayes(*text_buffers(texts), *self._tables)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        # A language with two scripts has two columns.
        for column, label in enumerate(self.labels):
            if (first := self.labels.index(label)) != column:
                odds[:, first] += odds[:, column]
                odds[:, column] = 0
        return odds.argmax(axis=1), (odds.max(axis=1) / odds.sum(axis=1)).astype(float)


@compiled
def _naive_bayes(
    data: Array,
    offsets: Array,
    moves: Array,
    move_rows: Array,
    features: Array,
    weights: Array,
    priors: Array,
) -> Array:
    """Walks py3langid's automaton over each text, and sums the weights of the n-grams found."""
    scores = np.zeros((len(offsets) - 1, len(priors)), np.float32)
    counts = np.zeros(len(weights), np.int32)
    found = np.empty(len(weights), np.uint32)
    for text in range(len(offsets) - 1):
        state, different = np.uint32(0), 0
        for byte in data[offsets[text] : offsets[text + 1]]:
            state = moves[move_rows[state] + byte]
            feature = features[state]
            if feature >= 0:
                found[different] = feature
                different += counts[feature] == 0
                counts[feature] += 1
        for number in found[:different]:
            weight = np.log1p(np.float32(counts[number]))
            counts[number] = 0
            for label in range(len(priors)):
                scores[text, label] += weight * weights[number, label]
        scale = np.float32(1 / np.sqrt(offsets[text + 1] - offsets[text]))
        for label in range(len(priors) if different else 0):
            scores[text, label] = (scores[text, label] + priors[label]) * scale
    return scores
