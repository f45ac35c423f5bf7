"""The few places of a text where personal data can be, so that patterns need search no others."""

import numpy as np
import pyarrow as pa

from corpora.compiled import Array, compiled, in_place, text_array, text_buffers

# No sign reaches further than this from its nearest digit, except within one word.
_BEFORE, _AFTER = 12, 16
_ZERO, _COLON, _AT, _SPACE, _NEWLINE = map(ord, "0:@ \n")


def suspect_places(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """For each text, the words around its digits, at signs and IPv6 groups, a place a line."""
    return text_array(*_places(*text_buffers(texts)))


@in_place
def _next_mark(data: Array, at: int, end: int) -> int:
    while at < end and np.uint8(data[np.uint64(at)] - _ZERO) > _AT - _ZERO:
        at += 1
    return at


@in_place
def _follows_hex_group(data: Array, at: int, start: int) -> bool:
    letters = 0
    for before in range(max(at - 4, start), at):
        letters += 0x61 <= data[before] | 0x20 <= 0x66
    return letters == 4


@compiled
def _places(data: Array, offsets: Array) -> tuple[Array, Array]:
    out = np.empty(offsets[-1] - offsets[0] + len(offsets), np.uint8)
    ends, filled = np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        start, end = offsets[text], offsets[text + 1]
        copied, following = start, _next_mark(data, start, end)
        while following < end:
            at, following = following, _next_mark(data, following + 1, end)
            byte = data[np.uint64(at)]
            if _COLON < byte < _AT:
                continue
            if at + _AFTER < copied or (byte == _COLON and not _follows_hex_group(data, at, start)):
                continue
            low, high = max(at - _BEFORE, copied), max(min(at + _AFTER, end), copied)
            while low > copied and data[low - 1] > _SPACE:
                low -= 1
            while high < end and data[high] > _SPACE:
                high += 1
            if low > copied:
                out[filled] = _NEWLINE
                filled += 1
            for position in range(low, high):
                out[np.uint64(filled + position - low)] = data[np.uint64(position)]
            filled, copied = filled + high - low, high
        ends[text + 1] = filled
    return out[:filled], ends
