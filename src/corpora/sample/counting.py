"""Which documents have to be tokenised: those that a quota or a cap may reach, and no others."""

import math

import numpy as np

from corpora.compiled import Array
from corpora.sample.fates import NOT_COUNTED
from corpora.store.catalog import Catalog
from corpora.tokens.count import TokenCounter

# A queue is counted this far past its need, for the documents that close the last gap.
_MARGIN, _SPARE_DOCUMENTS = 1.05, 50
# A round asks for more than that, so that a poor estimate seldom costs another.
_ASKED = 1.2


class Counting:
    """Each round follows from the data alone, so the result does not depend on what is cached."""

    def __init__(self, catalog: Catalog, decisions: Array, counter: TokenCounter) -> None:
        self._bytes, self._tokens, self._counter = (
            catalog.rows["bytes"],
            decisions["tokens"],
            counter,
        )
        self._tokens[:] = NOT_COUNTED
        self._rate = 3 / math.log2(max(counter.vocabulary, 8))
        """Tokens a byte, for a queue of which nothing is counted."""
        self._waiting = np.zeros(len(decisions), bool)

    def also(self, documents: Array) -> None:
        """Count these with the next round."""
        self._waiting[documents] = True

    def count(self) -> bool:
        """Run a round. Returns whether there was anything to count."""
        self._waiting &= self._tokens == NOT_COUNTED
        if any_left := bool(self._waiting.any()):
            self._counter.count(self._waiting, self._tokens)
            tokens, size = (
                x.sum(where=self._waiting, dtype=float) for x in (self._tokens, self._bytes)
            )
            self._rate = tokens / size
        return any_left

    def estimates(self, queue: Array) -> Array:
        """Tokens where they are counted; elsewhere what its bytes suggest."""
        tokens, sizes = self._tokens[queue], self._bytes[queue]
        known = tokens != NOT_COUNTED
        rate = self._rate
        if known.any():
            rate = tokens.sum(where=known, dtype=float) / max(
                sizes.sum(where=known, dtype=float), 1
            )
        return np.where(known, tokens, sizes * np.float32(rate)).astype(np.float32)

    def reach(self, queue: Array, need: float) -> int:
        """How far into a queue a need may reach. The next round counts what that lacks."""
        running = np.cumsum(self.estimates(queue), dtype=float)
        enough, asked = np.searchsorted(running, (need * _MARGIN, need * _ASKED)) + _SPARE_DOCUMENTS
        if (self._tokens[queue[:enough]] == NOT_COUNTED).any():
            self.also(queue[:asked])
        return int(enough)

    def counted(self, queue: Array) -> Array:
        return np.asarray(queue[self._tokens[queue] != NOT_COUNTED])
