"""Texts cut into short runs of lines, so that one odd character costs no more than its run."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpora.compiled import Array, compiled, in_place, text_array, text_buffers

MIN_BYTES, LONGEST_LINE = 256, 16_384
_NEWLINE, _SPACE, _A, _Z, _DELETE = map(ord, "\n az\x7f")


class Stretches(NamedTuple):
    texts: pa.LargeStringArray
    odd_characters: pa.LargeStringArray
    """Of each stretch, all but printable ASCII, and the character after each run of those."""
    firsts: Array
    """The first stretch of each text, and the number of all."""

    @classmethod
    def of(cls, texts: pa.LargeStringArray) -> "Stretches":
        data, offsets = text_buffers(texts)
        cuts, odd, odd_ends, firsts = _cut(data, offsets)
        return cls(text_array(data, cuts), text_array(odd, odd_ends), firsts)

    def joined(self, stretches: pa.LargeStringArray) -> pa.LargeStringArray:
        """The whole texts, of these stretches in place of their own."""
        data, ends = text_buffers(stretches)
        return text_array(data, ends[self.firsts])


@in_place
def _stretch_end(data: Array, start: int, end: int) -> int:
    """After a line end; or, within a very long line, between two ASCII letters."""
    at, limit = min(start + MIN_BYTES, end), min(start + MIN_BYTES + LONGEST_LINE, end)
    while at < limit and data[np.uint64(at - 1)] != _NEWLINE:
        at += 1
    if at == limit < end:
        at -= LONGEST_LINE // 2
        while at < end and data[at - 1] != _NEWLINE:
            if _A <= data[at - 1] <= _Z and _A <= data[at] <= _Z:
                break
            at += 1
    return at


@compiled
def _cut(data: Array, offsets: Array) -> tuple[Array, Array, Array, Array]:
    size = offsets[-1] - offsets[0]
    cuts = np.full(size // MIN_BYTES + len(offsets), offsets[0])
    odd, odd_ends = np.empty(size + 1, np.uint8), np.zeros(len(cuts), np.int64)
    firsts, made, filled = np.zeros(len(offsets), np.int64), 0, np.uint64(0)
    for text in range(len(offsets) - 1):
        while cuts[made] < offsets[text + 1]:
            stop, was_odd = _stretch_end(data, cuts[made], offsets[text + 1]), False
            for byte in data[cuts[made] : stop]:
                is_odd = (byte < _SPACE) | (byte >= _DELETE)
                odd[filled] = byte
                filled, was_odd = filled + np.uint64(is_odd | was_odd), is_odd
            made += 1
            cuts[made], odd_ends[made] = stop, filled
        firsts[text + 1] = made
    return cuts[: made + 1], odd[:filled], odd_ends[: made + 1], firsts
