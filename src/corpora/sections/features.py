"""What the classifier sees of a text: its words, their endings and its typography, as numbers.

Each feature counts once in a piece, so that a topic's words weigh no more than the grammar's.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpora.clean.characters import (
    APOSTROPHE,
    DIGIT,
    LETTER,
    SPACE,
    UNSPACED,
    character_table,
    read_character,
)
from corpora.clean.words import extend
from corpora.compiled import Array, compiled, inlined, text_buffers

# Raise it when a feature changes, since a model's words are these numbers.
VERSION = 1
BITS = 20
PIECE_BYTES, MAX_PIECES = 2000, 8
_NEWLINE, _QUOTE, _ZERO, _LOWER, _CAPITAL = map(ord, "\n'0aA")
_WORD, _ENDING, _OPENING, _PAIR, _SHAPES = range(1, 6)


class Pieces(NamedTuple):
    """The features of each piece of some texts."""

    features: Array
    ends: Array
    """Where each piece's features end, after a leading zero."""
    sizes: Array
    firsts: Array
    """Each text's first piece, and then the number of pieces."""


def pieces_of(texts: pa.LargeStringArray, numbers: Array) -> Pieces:
    """`numbers` has a number for each feature that is wanted, and -1 for the others."""
    data, offsets = text_buffers(texts)
    sizes = np.diff(offsets)
    # A longer text is sampled in more places, one more for each doubling.
    counts = (
        np.log2(np.maximum(sizes / (0.75 * PIECE_BYTES), 1)).astype(int).clip(max=MAX_PIECES - 1)
    )
    counts += 1
    firsts = np.concatenate([[0], np.cumsum(counts)])
    owners = np.repeat(np.arange(len(sizes)), counts)
    lengths = np.minimum(sizes // counts, PIECE_BYTES)[owners]
    middles = sizes[owners] * (2 * (np.arange(len(owners)) - firsts[owners]) + 1)
    starts = offsets[owners] + (middles // (2 * counts[owners]) - lengths // 2).clip(0)
    stops = np.minimum(starts + lengths, offsets[owners + 1])
    found, ends = _features(data, starts, stops, character_table(), numbers)
    return Pieces(found, ends, sizes[owners], firsts)


@inlined
def _token(data: Array, at: int, end: int, table: Array) -> tuple[int, int, int, int, int, int]:
    """Returns its end, length and shape; and hashes of it, of its start and of its end."""
    entry, after = read_character(data, at, table)
    point = _QUOTE if entry & APOSTROPHE else _ZERO if entry & DIGIT else entry >> 8
    kind = 0 if entry & UNSPACED else entry & (LETTER | DIGIT)
    shape = point
    if entry & LETTER:
        lead = data[np.uint64(after - 1)]
        lowered = point if point < 0x80 else 0x80 | point & 0x3F
        shape = _LOWER if lead == lowered else _CAPITAL
    whole = opening = extend(np.uint64(0), point)
    ending, length = point, 1
    while kind and after < end:
        entry, following = read_character(data, after, table)
        if not entry & kind or entry & UNSPACED:
            break
        if length == 1 and shape == _CAPITAL and data[np.uint64(after)] <= 0x5A:
            shape += 1
        point, after, length = _ZERO if kind == DIGIT else entry >> 8, following, length + 1
        whole = extend(whole, point)
        opening = whole if length <= 5 else opening
        ending = (ending << 20 | point) & ((1 << 60) - 1)
    return after, length, shape, np.int64(whole), np.int64(opening), ending  # type: ignore[return-value]


@inlined
def _slot(kind: int, first: int, second: int) -> np.uint64:
    digest = extend(extend(extend(np.uint64(0), kind), first), second)
    return digest >> np.uint64(64 - BITS)


@compiled
def _features(
    data: Array, starts: Array, stops: Array, table: Array, numbers: Array
) -> tuple[Array, Array]:
    found = np.empty(3 * (stops - starts).sum() + 8, np.int32)
    ends = np.zeros(len(starts) + 1, np.int64)
    seen_in = np.full(numbers.max() + 2, -1, np.int32)
    slots = np.empty(3 * PIECE_BYTES + 8, np.uint64)
    filled = 0
    for piece, at in enumerate(starts):
        end, count, shapes, before = stops[piece], 0, 0, 0
        while at < end and data[at] & 0xC0 == 0x80:
            at += 1
        while at < end:
            entry, after = read_character(data, at, table)
            if entry & SPACE and entry >> 8 != _NEWLINE:
                at = after
                continue
            at, length, shape, whole, opening, ending = _token(data, at, end, table)
            shapes = (shapes << 20 | shape) & ((1 << 60) - 1)
            # Long words are paired by their last two letters, which tell their grammar.
            short = whole if length <= 4 else ending & ((1 << 40) - 1)
            slots[count], slots[count + 1] = _slot(_WORD, whole, 0), _slot(_SHAPES, shapes, 0)
            slots[count + 2], before = _slot(_PAIR, before, short), short
            count += 3
            if length > 4:
                slots[count], slots[count + 1] = (
                    _slot(_ENDING, ending, 0),
                    _slot(_OPENING, opening, 0),
                )
                count += 1 + (length > 5)
        for slot in slots[:count]:
            found[filled] = number = numbers[slot]
            filled += (number >= 0) & (seen_in[number + 1] != piece)
            seen_in[number + 1] = piece
        ends[piece + 1] = filled
    return found[:filled], ends
