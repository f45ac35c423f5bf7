"""Finding known runs of words: a benchmark's questions, a withdrawn text's passages."""

import numpy as np
import pyarrow as pa

from corpora.clean.measure import words_of
from corpora.compiled import Array, compiled
from corpora.dedup.signature import run_hash

# A run may count only if another, its answer, follows within this many words.
ANSWER_WITHIN = 40
RUN = np.dtype(
    [
        *((name, "<u8") for name in ("hash", "answer")),
        *((name, "<i4") for name in ("opening", "length", "answer_length", "item")),
    ]
)
_OPENING_BITS = 22
_SHIFT = np.uint64(64 - _OPENING_BITS)


def runs_in(words: Array, length: int, step: int = 1) -> Array:
    """A RUN for every `step`th stretch of 2 to 63 words."""
    starts = np.arange(0, len(words) - length + 1, step)
    runs = np.zeros(len(starts), RUN)
    runs["hash"], runs["length"] = hashes_at(words, starts, length), length
    runs["opening"] = hashes_at(words, starts, 2) >> _SHIFT
    return runs


@compiled
def hashes_at(words: Array, starts: Array, length: int) -> Array:
    hashes = np.empty(len(starts), np.uint64)
    for index, start in enumerate(starts):
        hashes[index] = run_hash(words, start, start + length)
    return hashes


class RunFinder:
    def __init__(self, runs: Array) -> None:
        self._runs = runs[np.argsort(runs["hash"], kind="stable")]
        self._hashes = np.array(self._runs["hash"])
        # The lengths of the runs that open with each pair of words spare nearly every look-up.
        self._lengths = np.zeros(1 << _OPENING_BITS, np.uint64)
        np.bitwise_or.at(self._lengths, runs["opening"], 1 << runs["length"].astype(np.uint64))

    def find(self, texts: pa.LargeStringArray) -> tuple[Array, Array]:
        """For each text: the item of the first run in it, or -1; and how many runs it has."""
        return _find(*words_of(texts), self._runs, self._hashes, self._lengths)[:2]

    def hashes_in(self, texts: pa.LargeStringArray) -> Array:
        """Those of the runs that any of the texts has."""
        seen_in = _find(*words_of(texts), self._runs, self._hashes, self._lengths)[2]
        return np.asarray(self._hashes[seen_in >= 0])


@compiled
def _find(
    words: Array, ends: Array, runs: Array, hashes: Array, lengths: Array
) -> tuple[Array, Array, Array]:
    items, counts = np.full(len(ends) - 1, -1), np.zeros(len(ends) - 1, np.int64)
    seen_in = np.full(len(runs), -1, np.int32)
    for document in range(len(items)):
        own = words[ends[document] : ends[document + 1]]
        for at in range(len(own) - 1):
            wanted, length = lengths[run_hash(own, at, at + 2) >> _SHIFT], 0
            while wanted and at + length <= len(own):
                index = _run_at(own, at, at + length, runs, hashes) if wanted & np.uint64(1) else -1
                if index >= 0 and seen_in[index] != document:
                    if not counts[document]:
                        items[document] = runs[index]["item"]
                    seen_in[index], counts[document] = document, counts[document] + 1
                wanted, length = wanted >> np.uint64(1), length + 1
    return items, counts, seen_in


@compiled
def _run_at(words: Array, start: int, stop: int, runs: Array, hashes: Array) -> int:
    digest = run_hash(words, start, stop)
    for index in range(np.searchsorted(hashes, digest), len(hashes)):
        if hashes[index] != digest:
            break
        size = runs[index]["answer_length"]
        for at in range(stop, min(stop + ANSWER_WITHIN, len(words) - size) + 1):
            if run_hash(words, at, at + size) == runs[index]["answer"]:
                return index
    return -1
