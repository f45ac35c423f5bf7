"""How much of a document repeats: lines, paragraphs, n-grams and words."""

from typing import NamedTuple

import numpy as np

from corpora.clean.words import MAX_MEASURED, Cuts, extend
from corpora.compiled import Array, compiled, in_place, inlined, signed

SEGMENT = 100


class Tables(NamedTuple):
    """Room for finding equal hashes, reused from one document to the next."""

    slots: Array
    crowds: Array
    hashes: Array
    positions: Array
    first: Array
    counts: Array

    @classmethod
    def for_bytes(cls, size: int) -> "Tables":
        room = min(size, MAX_MEASURED) + 8
        numbers = (np.empty(room, np.uint32) for _ in range(3))
        slots, crowds = np.empty(8 * room, np.uint32), np.empty(16 * room, np.uint8)
        return cls(slots, crowds, np.empty(room, np.uint64), *numbers)


@inlined
def _bits_for(slots: int) -> int:
    bits = 3
    while 1 << bits < slots:
        bits += 1
    return bits


@in_place
def match(hashes: Array, tables: Tables) -> int:
    """Note where each hash first occurs, and there how often. Returns how many are distinct."""
    slots, first, counts = tables.slots, tables.first, tables.counts
    bits = _bits_for(4 * len(hashes))
    slots[: 1 << bits] = 0
    shift, mask, one = np.uint64(64 - bits), np.uint64((1 << bits) - 1), np.uint64(1)
    distinct = 0
    for index in range(len(hashes)):
        slot = hashes[index] >> shift
        while slots[slot] and hashes[slots[slot] - one] != hashes[index]:
            slot = (slot + one) & mask
        if not slots[slot]:
            slots[slot], counts[index] = index + 1, 0
            distinct += 1
        first[index] = earliest = slots[slot] - one
        counts[earliest] += 1
    return distinct


@compiled
def _repeats(hashes: Array, lengths: Array, tables: Tables) -> tuple[float, int]:
    distinct = match(hashes, tables)
    characters = 0
    for index in range(len(hashes)):
        characters += lengths[index] * (tables.first[index] != index)
    return (len(hashes) - distinct) / max(len(hashes), 1), characters


@compiled
def repeated_lines(cuts: Cuts, lines: int, tables: Tables) -> tuple[float, int, float, int]:
    """The share of lines that repeat an earlier one and their characters; then of paragraphs."""
    lines = min(lines, MAX_MEASURED)
    share, characters = _repeats(cuts.lines[:lines], cuts.line_lengths[:lines], tables)
    # Lines are merged into paragraphs in place.
    paragraphs = 0
    for line in range(lines):
        digest, length = cuts.lines[line], cuts.line_lengths[line]
        if cuts.opens_paragraph[line]:
            cuts.lines[paragraphs], cuts.line_lengths[paragraphs] = digest, length
            paragraphs += 1
        else:
            cuts.lines[paragraphs - 1] = extend(cuts.lines[paragraphs - 1], digest)
            cuts.line_lengths[paragraphs - 1] += length + 1
    merged = _repeats(cuts.lines[:paragraphs], cuts.line_lengths[:paragraphs], tables)
    return share, characters, merged[0], merged[1]


@compiled
def _top_gram(cuts: Cuts, n: int, candidates: int, tables: Tables) -> int:
    start, most = 0, 1
    for index in range(candidates):
        if tables.counts[tables.first[index]] > most:
            start, most = tables.positions[index], tables.counts[index]
    return int((cuts.token_ends[start + n] - cuts.token_ends[start] + n - 1) * most)


@compiled
def _duplicate_grams(cuts: Cuts, n: int, candidates: int, tables: Tables) -> int:
    seen = np.zeros(candidates, np.bool_)
    characters = resume = 0
    for index in range(candidates):
        start = tables.positions[index]
        if start >= resume:
            if seen[tables.first[index]]:
                characters += cuts.token_ends[start + n] - cuts.token_ends[start]
                resume = start + n
            seen[tables.first[index]] = True
    return characters


@in_place
def _without_lone(candidates: int, tables: Tables) -> int:
    """Drop candidates that are alone in a slot. Having no branch, it is quicker than `match`."""
    hashes, positions, crowds = tables.hashes, tables.positions, tables.crowds
    bits = _bits_for(8 * candidates)
    crowds[: 1 << bits], shift, kept = 0, np.uint64(64 - bits), np.uint64(0)
    for index in range(candidates):
        crowds[hashes[index] >> shift] = 1 + (crowds[hashes[index] >> shift] > 0)
    for index in range(candidates):
        hashes[kept], positions[kept] = hashes[index], positions[index]
        kept += np.uint64(crowds[hashes[index] >> shift] > 1)
    return signed(kept)


@compiled
def repeated_grams(cuts: Cuts, tokens: int, tables: Tables, characters: Array) -> None:
    """Characters in the commonest 2- to 4-gram, then in repeats of 5- to 10-grams.

    An n-gram can repeat only where the shorter one within it does, so each round looks at fewer.
    """
    tokens = min(tokens, MAX_MEASURED)
    hashes, positions = tables.hashes, tables.positions
    candidates = max(tokens - 1, 0)
    for index in range(candidates):
        hashes[index] = extend(cuts.tokens[index], cuts.tokens[index + 1])
        positions[index] = index
    characters[:] = 0
    for n in range(2, min(tokens, 10) + 1):
        candidates = _without_lone(candidates, tables)
        match(hashes[:candidates], tables)
        if n <= 4:
            characters[n - 2] = _top_gram(cuts, n, candidates, tables)
        elif candidates:
            characters[n - 2] = _duplicate_grams(cuts, n, candidates, tables)
        kept = 0
        for index in range(candidates):
            start = positions[index]
            hashes[kept], positions[kept] = extend(hashes[index], cuts.tokens[start + n]), start
            kept += (tables.counts[tables.first[index]] > 1) & (start + n < tokens)
        candidates = kept


@compiled
def distinct_share(words: Array, tables: Tables) -> float:
    """The share of distinct words in a segment, averaged over up to 16 spread through the text.

    Unlike the share over the whole text, it does not fall as a text gets longer.
    """
    length = min(len(words), SEGMENT)
    segments = min(max(len(words) // SEGMENT, 1), 16)
    distinct = 0
    for segment in range(segments):
        start = (len(words) - length) * (2 * segment + 1) // (2 * segments)
        distinct += match(words[start : start + length], tables)
    return distinct / (segments * length) if length else 1.0
