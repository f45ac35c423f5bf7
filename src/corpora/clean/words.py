"""The one walk over a document's characters. It cuts tokens and lines, and hashes them.

Tokens follow the conventions that the published thresholds were tuned on: a mark at the edge of a
word is a token of its own, `dell'` keeps its apostrophe, and `3.500,00` or a URL is one token.
"""

from typing import NamedTuple

import numpy as np

from corpora.clean.characters import (
    APOSTROPHE,
    DASH,
    DIGIT,
    LETTER,
    PUNCTUATION,
    SPACE,
    TERMINAL,
    UNSPACED,
    WORDLIKE,
    read_character,
)
from corpora.compiled import Array, in_place, inlined, signed

# Repetition is measured on this many tokens and lines at most, which bounds memory.
MAX_MEASURED = 1 << 20
SHORT_LINE = 30
_NEWLINE, _DOT, _COMMA, _HYPHEN, _HASH_SIGN, _ELLIPSIS, _BULLET = map(ord, "\n.,-#…•")
_SPACE, _A, _Z, _LOWER = *map(ord, " az"), 0x20
_PRIME = np.uint64(0x9E3779B97F4A7C15)


class Cuts(NamedTuple):
    """Room for one document's hashes, reused for the next."""

    tokens: Array
    token_ends: Array
    """Characters in the tokens before each position."""
    words: Array
    """The tokens that hold a letter or a digit."""
    lines: Array
    line_lengths: Array
    opens_paragraph: Array

    @classmethod
    def for_bytes(cls, size: int) -> "Cuts":
        room = min(size, MAX_MEASURED) + 1
        kinds = (np.uint64, np.int32, np.uint64, np.uint64, np.int32, np.bool_)
        sizes = (room, room, size + 1, room, room, room)
        return cls(*(np.empty(size, kind) for size, kind in zip(sizes, kinds, strict=True)))


class Tally(NamedTuple):
    """What the walk counted."""

    characters: int
    letters: int
    newlines: int
    tokens: int
    alphabetic: int
    words: int
    symbols: int
    """Tokens such as € that are neither words nor punctuation."""
    word_characters: int
    hash_signs: int
    ellipses: int
    lines: int
    punctuated_lines: int
    short_lines: int
    bullet_lines: int
    ellipsis_lines: int


@inlined
def extend(digest: np.uint64, value: int | np.uint64) -> np.uint64:
    """The hash of a sequence that is one value longer."""
    return np.uint64(
        ((digest << np.uint64(5) | digest >> np.uint64(59)) ^ np.uint64(value)) * _PRIME
    )


@inlined
def _is_word_part(entry: int) -> bool:
    return entry & WORDLIKE != 0 and entry & UNSPACED == 0


@inlined
def _joins(data: Array, at: int, end: int, table: Array, before: int) -> int:
    """If the marks at `at` lie inside a word, the position after them; otherwise `at`."""
    mark, after = read_character(data, at, table)
    position, following, marks = after, SPACE, 1
    while after < end and marks <= 3:
        following, after = read_character(data, position, table)
        if following & (WORDLIKE | SPACE):
            break
        position, marks = after, marks + 1
    if not _is_word_part(following) or marks > 3:
        return at
    if mark >> 8 == _COMMA:
        return position if marks == 1 and before & following & DIGIT else at
    if mark & DASH:
        return position if marks == 1 and before & DIGIT and following & LETTER else at
    if mark >> 8 == _DOT:
        return position if marks == 1 else at
    return position if mark >> 8 < 0x80 or mark >> 8 == 0x200C else at


@inlined
def _cut_word(data: Array, at: int, end: int, table: Array) -> tuple[int, np.uint64, int, int]:
    """Returns the word's end, its hash, its characters and its letters."""
    digest, start = np.uint64(0), at
    # Most words are ASCII letters up to a space, and need no table.
    while at < end and _A <= data[np.uint64(at)] | _LOWER <= _Z:
        digest, at = extend(digest, data[np.uint64(at)] | _LOWER), at + 1
    length = letters = at - start
    if at == end or data[np.uint64(at)] == _SPACE:
        return at, digest, length, letters
    before, inside = signed(table[data[np.uint64(at - 1)]]) if length else 0, at
    while at < end:
        entry, after = read_character(data, at, table)
        if not _is_word_part(entry) and at >= inside:
            if entry & (SPACE | UNSPACED):
                break
            if entry & APOSTROPHE:
                # It is left out of the hash, so that curly and straight ones agree.
                if after < end and read_character(data, after, table)[0] & WORDLIKE:
                    at, length = after, length + 1
                break
            inside = _joins(data, at, end, table, before)
            if inside == at:
                if length == letters == 1 and entry >> 8 == _DOT and before >> 8 < 0x80:
                    at, length = after, 2
                break
        digest = extend(digest, entry >> 8)
        length, letters, before, at = length + 1, letters + (entry & LETTER != 0), entry, after
    return at, digest, length, letters


@in_place
def cut(data: Array, at: int, end: int, table: Array, cuts: Cuts) -> Tally:
    """Walk the bytes from `at` to `end`, filling `cuts`."""
    token_hashes, token_ends, word_hashes = cuts.tokens, cuts.token_ends, cuts.words
    characters = letters = newlines = tokens = alphabetic = words = symbols = 0
    word_characters = hash_signs = ellipses = 0
    lines = punctuated = short = bullets = trailing = 0
    after_gap, token_ends[0] = True, 0
    while at < end:
        line_start, line_tokens, line_hash = characters, tokens, np.uint64(0)
        is_ellipsis, last = False, 0
        while at < end:
            entry, after = read_character(data, at, table)
            point = entry >> 8
            if entry & SPACE:
                if point == _NEWLINE:
                    break
                at, characters = after, characters + 1
                continue
            length, digest, is_ellipsis = 1, extend(np.uint64(0), point), False
            if entry & WORDLIKE:
                found = 1
                if not entry & UNSPACED:
                    after, digest, length, found = _cut_word(data, at, end, table)
                word_hashes[np.uint64(words)] = digest
                words, word_characters = words + 1, word_characters + length
                letters, alphabetic = letters + found, alphabetic + (found > 0)
                last = TERMINAL if data[np.uint64(after - 1)] == _DOT else 0
            else:
                while point in (_DOT, _HYPHEN) and after < end and data[after] == point:
                    after, length, digest = after + 1, length + 1, extend(digest, point)
                is_ellipsis = point == _ELLIPSIS or (point == _DOT and length >= 3)
                ellipses += is_ellipsis
                hash_signs += point == _HASH_SIGN
                symbols += entry & PUNCTUATION == 0
                bullets += tokens == line_tokens and point in (_HYPHEN, _BULLET)
                last = entry
            if tokens < MAX_MEASURED:
                token_hashes[np.uint64(tokens)] = digest
                token_ends[np.uint64(tokens + 1)] = token_ends[np.uint64(tokens)] + length
            at, tokens, characters = after, tokens + 1, characters + length
            line_hash = extend(line_hash, digest)
            if at < end and data[np.uint64(at)] == _SPACE:
                at, characters = at + 1, characters + 1
        if tokens > line_tokens:
            if lines < MAX_MEASURED:
                cuts.lines[lines], cuts.line_lengths[lines] = line_hash, characters - line_start
                cuts.opens_paragraph[lines] = after_gap
            lines += 1
            punctuated += last & TERMINAL != 0
            short += characters - line_start <= SHORT_LINE
            trailing += is_ellipsis
        after_gap = tokens == line_tokens
        if at < end:
            at, characters, newlines = at + 1, characters + 1, newlines + 1
    return Tally(
        characters, letters, newlines, tokens, alphabetic, words, symbols, word_characters,
        hash_signs, ellipses, lines, punctuated, short, bullets, trailing,
    )  # fmt: skip
