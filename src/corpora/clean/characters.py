"""One table of what each character is, and the UTF-8 decoder that kernels read it with."""

from functools import cache

import numpy as np
import regex

from corpora.compiled import Array, inlined, signed

SPACE, LETTER, DIGIT, PUNCTUATION, UNSPACED, TERMINAL, APOSTROPHE, DASH = (1 << n for n in range(8))
WORDLIKE = LETTER | DIGIT
_TABLE_SIZE = 0x20000
_CLASSES = {
    SPACE: r"\s\u200b",
    LETTER: r"[\p{L}\p{M}--[\ufe00-\ufe0fʼ]]",
    DIGIT: r"\p{N}",
    PUNCTUATION: r"\p{P}$+<=>^`|~´►━",
    UNSPACED: r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\p{Tibetan}ー]&&[\p{L}\p{M}]",
    TERMINAL: r"\p{Sentence_Terminal}",
    APOSTROPHE: "'’ʼ",
    DASH: r"\p{Pd}",
}


@cache
def character_table() -> Array:
    """For each code point, its lower-case form in the high bits and its flags in the low eight."""
    points = np.arange(_TABLE_SIZE, dtype="<u4")
    everything = points.tobytes().decode("utf-32-le", "surrogatepass")
    table = points << 8
    for capital in regex.findall(r"\p{Changes_When_Lowercased}", everything):
        table[ord(capital)] = ord(capital.lower()[0]) << 8
    for flag, members in _CLASSES.items():
        for run in regex.finditer(f"(?V1)[{members}]+", everything):
            table[run.start() : run.end()] |= flag
    return table


@inlined
def read_character(data: Array, at: int, table: Array) -> tuple[int, int]:
    """The table's entry for the character at a byte position, and the position after it."""
    # Unsigned indexes spare numba its check for negative ones.
    lead = signed(data[np.uint64(at)])
    if lead < 0x80:
        return signed(table[np.uint64(lead)]), at + 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for offset in range(1, length):
        point = point << 6 | signed(data[np.uint64(at + offset)]) & 0x3F
    if point < _TABLE_SIZE:
        return signed(table[np.uint64(point)]), at + length
    # The two planes past the table hold only Chinese characters.
    return point << 8 | (LETTER | UNSPACED if point < 0x40000 else 0), at + length
