"""The language step: a vote among windows spread through each document."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpora.batch import Batch, BatchStep
from corpora.clean.characters import LETTER, SPACE, character_table, read_character
from corpora.clean.identifiers import Identifier, identifier, model_file
from corpora.clean.quality import thresholds_in
from corpora.compiled import Array, compiled, in_place, text_array, text_buffers
from corpora.disk import stamp
from corpora.errors import InputError
from corpora.recipe.languages import matching_labels, standard_code
from corpora.recipe.rules import RuleBook

WINDOW = 128
FIRST_WINDOWS, MORE_WINDOWS = 3, 15
# No model is sure of a sentence or two, so these are rejected only when it is sure of another.
SHORT_TEXT_BYTES = 200


class LanguageFilter(BatchStep):
    """Adds `language_score`, and rejects documents below `min_score`.

    `model` is a fastText model's path or hub name; the default is py3langid's model. Documents
    for which `rules` turn filtering off are scored and kept.
    """

    name = "language"

    def __init__(
        self,
        language: str,
        model: str | os.PathLike[str] | None = None,
        min_score: float = 0.65,
        rules: RuleBook | None = None,
    ) -> None:
        super().__init__()
        try:
            self.language = standard_code(language)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.model = model_file(str(model), Path.cwd()) if model else None
        self.min_score = min_score
        self.rules = rules or RuleBook({})

    def apply(self, batch: Batch) -> None:
        model = identifier(self.model, stamp(self.model) if self.model else "")
        wanted = np.isin(model.labels, matching_labels(self.language, tuple(model.labels)))
        if not wanted.any():
            raise InputError(
                f"The language model {self.model or 'of py3langid'} does not know "
                f"'{self.language}'. Name one that does, such as GlotLID: "
                f"language: {{code: {self.language}, model: hf://cis-lmu/glotlid}}"
            )
        sizes = pc.binary_length(batch.texts).to_numpy()
        first = _Votes(model, wanted, batch.texts, np.arange(len(sizes)), FIRST_WINDOWS)
        scores, rivals, rival_scores = first.score, first.rival, first.rival_score
        unsure = np.flatnonzero((first.lowest < self.min_score) & (sizes >= FIRST_WINDOWS * WINDOW))
        if len(unsure):
            more = _Votes(model, wanted, batch.texts, unsure, MORE_WINDOWS)
            scores[unsure], rivals[unsure] = more.score, more.rival
        foreign = np.where(
            sizes < SHORT_TEXT_BYTES,
            (scores < self.min_score) & (rival_scores >= 0.5),
            scores < self.min_score,
        )
        for rows, thresholds in thresholds_in(batch, self.rules):
            if thresholds is None:
                foreign &= ~rows
        batch.put(language_score=pa.array(scores.round(4)))
        details = (
            f"{score:.2f} < {self.min_score:g}"
            + (f", looks like {model.labels[rival]}" * (rival >= 0))
            for score, rival in zip(scores[foreign].tolist(), rivals[foreign].tolist(), strict=True)
        )
        batch.drop(foreign, "language", details)


class _Votes:
    """What the windows of some documents say."""

    def __init__(
        self, model: Identifier, wanted: Array, texts: pa.Array, rows: Array, most: int
    ) -> None:
        data, ends, starts = _windows(*text_buffers(texts), rows, most, character_table())
        windows = text_array(data, ends)
        # Models have seen little text in capitals.
        windows = pc.if_else(pc.utf8_is_upper(windows), pc.utf8_lower(windows), windows)
        labels, probabilities = model.identify(windows)
        counts = np.diff(starts)
        owners = np.repeat(np.arange(len(rows)), counts)
        ours = probabilities * wanted[labels]
        ranked = ours[np.lexsort((ours, owners))]
        self.lowest = ranked[starts[:-1]]
        self.score = ranked[starts[:-1] + counts // 2]
        """The median window's probability: a minority of windows cannot move it far."""
        theirs = probabilities - ours
        strongest = np.lexsort((theirs, owners))[starts[1:] - 1]
        self.rival_score = theirs[strongest]
        self.rival = np.where(self.rival_score > 0, labels[strongest], -1)


@compiled
def _windows(
    data: Array, offsets: Array, rows: Array, most: int, table: Array
) -> tuple[Array, Array, Array]:
    """Up to `most` windows of each row: their bytes, their ends, and each row's first window."""
    sizes = offsets[rows + 1] - offsets[rows]
    out = np.empty(2 * np.minimum(sizes, most * WINDOW * 4).sum() + 8, np.uint8)
    ends = np.zeros(len(rows) * most + 1, np.int64)
    starts = np.zeros(len(rows) + 1, np.int64)
    made = 0
    for index, row in enumerate(rows):
        begin, size = offsets[row], sizes[index]
        count = min(most, size // WINDOW) if size >= FIRST_WINDOWS * WINDOW else 1
        # An odd number leaves no ties.
        count -= 1 - count % 2
        for window in range(count):
            at, end, length = begin, begin + size, FIRST_WINDOWS * WINDOW
            if count > 1:
                middle = begin + size * (2 * window + 1) // (2 * count)
                at, length = _word_start(data, middle - WINDOW // 2, begin), WINDOW
                end = begin + size * (window + 1) // count
            ends[made + 1], is_prose = _copy(data, at, end, length, table, out, ends[made])
            # Tables and figures have no language; they vote only if nothing else does.
            made += is_prose or (window == count - 1 and made == starts[index])
        starts[index + 1] = made
    return out, ends[: made + 1], starts


@compiled
def _word_start(data: Array, at: int, begin: int) -> int:
    for start in range(at, max(at - 24, begin), -1):
        if data[start - 1] <= 0x20:
            return start
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at


@in_place
def _copy(
    data: Array, at: int, end: int, length: int, table: Array, out: Array, filled: int
) -> tuple[int, bool]:
    """Copy `length` characters, with each run of white space as one space."""
    characters = letters = 0
    after_space = True
    while at < end and characters < length:
        entry, after = read_character(data, at, table)
        if not entry & SPACE:
            for byte in range(at, after):
                out[filled] = data[byte]
                filled += 1
            characters, letters = characters + 1, letters + (entry & LETTER != 0)
        elif not after_space:
            out[filled] = 0x20
            filled, characters = filled + 1, characters + 1
        after_space, at = entry & SPACE != 0, after
    return filled, 3 * letters > 2 * characters
