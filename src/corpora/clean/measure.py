"""One compiled pass over a batch: every quality measure, and what deduplication needs."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpora.clean.characters import character_table
from corpora.clean.repetition import Tables, distinct_share, repeated_grams, repeated_lines
from corpora.clean.words import MAX_MEASURED, Cuts, cut
from corpora.columns import TEXT
from corpora.compiled import Array, compiled, text_buffers
from corpora.dedup.signature import PERMUTATIONS, SIGNATURE_SIZE, fingerprint_passages, sign
from corpora.recipe.rules import MEASURES

# In a shorter text the share of stop words is a matter of chance.
MIN_WORDS_FOR_STOP_SHARE = 40
_GRAMS = MEASURES.index("top_2_gram")
_MEASURE_COUNT = len(MEASURES)
_STOP_BITS = 12


class Measured(NamedTuple):
    """The results for a batch of texts."""

    measures: dict[str, Array]
    minhash: pa.FixedSizeListArray
    passages: pa.LargeListArray


def measure(texts: pa.LargeStringArray, stop_words: str = "") -> Measured:
    """Measure and sign each text. `debris` is the repair step's to give, and is 0 here."""
    data, offsets = text_buffers(texts)
    longest = int(np.diff(offsets).max(initial=0))
    room = (Cuts.for_bytes(longest), Tables.for_bytes(longest))
    values, signatures, passages, ends = _measure_all(
        data, offsets, character_table(), _stop_table(stop_words), PERMUTATIONS, *room
    )
    return Measured(
        dict(zip(MEASURES, values.T, strict=True)),
        pa.FixedSizeListArray.from_arrays(signatures.ravel(), SIGNATURE_SIZE),
        pa.LargeListArray.from_arrays(ends, passages),
    )


def word_hashes(text: str) -> Array:
    """The hash of each word, as the measures and signatures see it."""
    return words_of(pa.array([text], TEXT))[0]


def words_of(texts: pa.LargeStringArray) -> tuple[Array, Array]:
    """The word hashes of all texts, and the offsets that part them."""
    data, offsets = text_buffers(texts)
    cuts = Cuts.for_bytes(int(np.diff(offsets).max(initial=0)))
    return _all_words(data, offsets, character_table(), cuts)


@compiled
def _all_words(data: Array, offsets: Array, table: Array, cuts: Cuts) -> tuple[Array, Array]:
    words = np.empty(offsets[-1] - offsets[0], np.uint64)
    ends = np.zeros(len(offsets), np.int64)
    for document in range(len(offsets) - 1):
        count = cut(data, offsets[document], offsets[document + 1], table, cuts).words
        ends[document + 1] = ends[document] + count
        for word in range(count):
            words[ends[document] + word] = cuts.words[word]
    return words[: ends[-1]], ends


@cache
def _stop_table(stop_words: str) -> Array:
    """The stop words' hashes at distinct slots, so that a look-up is one comparison."""
    if not stop_words:
        return np.zeros(0, np.uint64)
    hashes = np.unique(word_hashes(stop_words))
    size = 1 << _STOP_BITS
    while len(np.unique(hashes >> 40 & size - 1)) < len(hashes):
        size *= 2
    table = np.zeros(size, np.uint64)
    table[hashes >> 40 & size - 1] = hashes
    return table


@compiled
def _stop_words(words: Array, table: Array, seen_in: Array, document: int) -> tuple[float, float]:
    """How many different stop words there are, and their share of all words."""
    if not len(table):
        return np.nan, np.nan
    different = uses = 0
    for word in words:
        slot = word >> np.uint64(40) & np.uint64(len(table) - 1)
        found = table[slot] == word
        uses += found
        if found & (seen_in[slot] != document):
            seen_in[slot], different = document, different + 1
    return different, uses / len(words) if len(words) >= MIN_WORDS_FOR_STOP_SHARE else np.nan


@compiled
def _measure_all(
    data: Array,
    offsets: Array,
    table: Array,
    stop_table: Array,
    permutations: Array,
    cuts: Cuts,
    tables: Tables,
) -> tuple[Array, Array, Array, Array]:
    documents = len(offsets) - 1
    values = np.zeros((documents, _MEASURE_COUNT))
    signatures = np.empty((documents, SIGNATURE_SIZE), np.uint32)
    passages = np.empty((offsets[-1] - offsets[0]) // 2 + 1, np.uint64)
    ends = np.zeros(documents + 1, np.int64)
    seen_in = np.full(len(stop_table), -1)
    for document in range(documents):
        start, end = offsets[document], offsets[document + 1]
        n = cut(data, start, end, table, cuts)
        words = cuts.words[: n.words]
        tokens, lines, characters = max(n.tokens, 1), max(n.lines, 1), max(n.characters, 1)
        in_lines, line_characters, in_paragraphs, paragraph_characters = repeated_lines(
            cuts, n.lines, tables
        )
        stop_words, stop_share = _stop_words(words, stop_table, seen_in, document)
        # In the order of MEASURES.
        values[document, :_GRAMS] = (
            0.0,
            float(n.words + n.symbols),
            (n.word_characters + n.symbols) / max(n.words + n.symbols, 1),
            n.alphabetic / tokens,
            n.letters / characters,
            n.hash_signs / tokens,
            n.ellipses / tokens,
            n.newlines / tokens,
            n.punctuated_lines / lines,
            n.short_lines / lines,
            n.bullet_lines / (n.newlines + 1),
            n.ellipsis_lines / (n.newlines + 1),
            in_lines,
            line_characters / max(n.characters - n.newlines, 1),
            in_paragraphs,
            paragraph_characters / characters,
            stop_words,
            stop_share,
            distinct_share(words, tables),
        )
        grams = values[document, _GRAMS:]
        repeated_grams(cuts, n.tokens, tables, grams)
        grams /= characters * min(1.0, MAX_MEASURED / tokens)
        # A text of marks alone has no words, and is signed by its tokens.
        signed = words if n.words else cuts.tokens[: min(n.tokens, MAX_MEASURED)]
        sign(signed, permutations, signatures[document])
        ends[document + 1] = fingerprint_passages(words, passages, ends[document])
    return values, signatures, passages[: ends[-1]].copy(), ends
