"""The order of the training data, as a function of the seed and a sequence's number.

Each section is an endless stream: passes over its documents, every pass in a new order, laid end
to end and cut into sequences. The sequences of a pass are shuffled too, so that a novel is spread
over the run. Sections take turns in proportion to their size, as seats are apportioned.
"""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

import numpy as np

from train.corpus import Array, Documents


def turns(weights: Array, start: int, stop: int) -> tuple[Array, Array]:
    """For the sequences numbered start to stop: the section of each, and its number there.

    A section's nth sequence is due at time (n + 1/2) / share, and sequences are taken as they
    fall due. No section is ever far from time x share, so only a margin around the range is sorted.
    """
    shares, margin = weights / weights.sum(), len(weights)
    firsts = np.maximum((start - margin) * shares - 1, 0).astype(np.int64)
    counts = ((stop + margin) * shares + 2).astype(np.int64) - firsts
    sections = np.repeat(np.arange(len(weights)), counts)
    numbers = np.arange(counts.sum()) + (firsts - (counts.cumsum() - counts))[sections]
    due = np.argsort((numbers + 0.5) / shares[sections], kind="stable")
    chosen = due[start - firsts.sum() : stop - firsts.sum()]
    return sections[chosen], numbers[chosen]


def _permutation(size: int, *seed: int) -> Array:
    # RandomState's output is frozen, so a run resumes in the same order under any numpy.
    order = np.arange(size, dtype=np.min_scalar_type(size))
    np.random.RandomState(np.random.MT19937(list(seed))).shuffle(order)
    return order


class _Stream:
    """One section. An epoch's nth pass holds the documents that have more than n repeats."""

    def __init__(self, documents: Documents, length: int, seed: tuple[int, int]) -> None:
        self._documents, self._length, self._seed = documents, length, seed
        sizes, repeats = np.diff(documents.bounds), documents.repeats
        passes = (int(sizes[repeats > level].sum()) for level in range(repeats.max()))
        *self._pass_starts, self.epoch_tokens = [0, *accumulate(passes)]
        self._packing = lru_cache(2)(self._pack)
        self._shuffled = lru_cache(2)(self._shuffle)

    def sequence(self, number: int) -> Array:
        """`length` inputs, and one more id as the last target."""
        turn = self._pass_at(number * self._length)
        first, order = self._shuffled(turn)
        position = (first + int(order[number - first])) * self._length
        stop, pieces = position + self._length + 1, []
        while position < stop:
            turn = self._pass_at(position)
            documents, ends = self._packing(turn)
            place = int(ends.searchsorted(position, "right"))
            while position < stop and place < len(ends):
                start = self._documents.bounds[int(documents[place]) + 1] - (ends[place] - position)
                size = int(min(ends[place], stop)) - position
                pieces.append(self._documents.read(start, start + size))
                position, place = position + size, place + 1
        return np.concatenate(pieces)

    def _pass_at(self, position: int) -> int:
        epoch, offset = divmod(position, self.epoch_tokens)
        return epoch * len(self._pass_starts) + bisect_right(self._pass_starts, offset) - 1

    def _start_of(self, turn: int) -> int:
        epoch, level = divmod(turn, len(self._pass_starts))
        return epoch * self.epoch_tokens + self._pass_starts[level]

    def _pack(self, turn: int) -> tuple[Array, Array]:
        """A pass's documents in order, and where each ends in the stream."""
        repeats = self._documents.repeats
        order = _permutation(len(repeats), *self._seed, turn, 0)
        order = order[repeats[order] > turn % len(self._pass_starts)]
        return order, self._start_of(turn) + np.diff(self._documents.bounds)[order].cumsum()

    def _shuffle(self, turn: int) -> tuple[int, Array]:
        """The first sequence that starts in a pass, and the order of all that do."""
        first, stop = (-(-self._start_of(n) // self._length) for n in (turn, turn + 1))
        return first, _permutation(stop - first, *self._seed, turn, 1)


class Sequences:
    """Every training sequence, by number. There is no state to save."""

    def __init__(self, sections: dict[str, Documents], length: int, seed: int) -> None:
        self._streams = [
            _Stream(documents, length, (seed, number))
            for number, documents in enumerate(sections.values())
        ]
        self._weights = np.array([stream.epoch_tokens for stream in self._streams])

    def read(self, start: int, stop: int) -> Array:
        """One row of length + 1 ids for each sequence."""
        sections, numbers = turns(self._weights, start, stop)
        rows = zip(sections.tolist(), numbers.tolist(), strict=True)
        return np.stack([self._streams[s].sequence(number) for s, number in rows], dtype=np.int64)
