"""Lines that were broken to fit a page become paragraphs again."""

import re
from collections.abc import Iterable, Sequence

# What a hyphen at the end of a line is replaced by, until the word is mended.
BREAK = "\ufffe"
_COMPOUND_TAIL = re.compile(r"-(\w{1,40})")
# As in "pre- e post-operatorio" or "pre- and post-war". No word is broken before its last letter.
_CONJUNCTION = re.compile(r"[^\W\d] |(?:and|or|to|et|und) \w+-")
_WORD = re.compile(r"\w{0,40}")
_WRAP_WIDTHS = range(45, 121)


def with_break(line: str) -> str:
    """The line with a closing hyphen marked, if that is inside a word."""
    if line[-1:] == "\xad" or (line[-1:] in ("-", "‐") and line[-2:-1].isalnum()):
        return line[:-1] + BREAK
    return line


def joined(paragraphs: Iterable[Sequence[str]]) -> str:
    """One line for each paragraph, with the words at each BREAK mended."""
    first, *rest = "\n".join(map(" ".join, paragraphs)).split(f"{BREAK} ")
    compounds = {
        (_word_before(part, match.start()), match[1].lower())
        for part in ((first, *rest) if rest else ())
        for match in _COMPOUND_TAIL.finditer(part)
    }
    parts = [first]
    for part in rest:
        # The hyphen is the word's own in "Roma-Bari", "416-bis", or if it is so written elsewhere.
        before = parts[-1]
        own = not before[-1:].isalpha() or not part[:1].isalpha()
        own = own or (part[0].isupper() and before[-1].islower())
        own = own or (_word_before(before, len(before)), _first_word(part)) in compounds
        waits = _CONJUNCTION.match(part)
        parts.append("- " + part if waits else "-" + part if own else part)
    return "".join(parts).replace(BREAK, "-").replace("\xad", "")


def _first_word(text: str) -> str:
    match = _WORD.match(text)
    return match[0].lower() if match else ""


def _word_before(text: str, end: int) -> str:
    return _first_word(text[max(end - 40, 0) : end][::-1])[::-1]


def unwrapped(text: str) -> str:
    """Hard-wrapped prose with its paragraphs rejoined. Any other text is left as it is."""
    lines = text.splitlines()
    if not (width := _wrap_width(lines)):
        return text
    paragraphs: list[list[str]] = []
    previous = ""
    for line in lines:
        if words := line.split():
            if not _continues(previous.rstrip(), line, words[0], width):
                paragraphs.append([])
            paragraphs[-1].append(with_break(" ".join(words)))
        previous = line
    return joined(paragraphs)


def _wrap_width(lines: list[str]) -> int | None:
    """Wrapped lines pile up just under one width, and break in the middle of sentences."""
    filled = [line for line in map(str.rstrip, lines) if line]
    if len(filled) < 6:
        return None
    width = sorted(map(len, filled))[len(filled) * 9 // 10]
    full = [line for line in filled if len(line) > 0.85 * width]
    open_ended = sum(line[-1].isalpha() or line[-1] == "-" for line in full)
    wrapped = len(full) > 0.45 * len(filled) and open_ended > 0.55 * len(full)
    lower_case = sum(not line.lstrip()[0].isupper() for line in filled) > 0.4 * len(filled)
    return width if width in _WRAP_WIDTHS and wrapped and lower_case else None


def _continues(previous: str, line: str, first_word: str, width: int) -> bool:
    if not previous or first_word in ("-", "*", "•") or _indent(line) > _indent(previous):
        return False
    room = width - len(previous) - len(first_word)
    in_sentence = first_word[0].islower() or previous[-1].isalpha() or previous[-1] == ","
    return room < (0.3 if in_sentence else 0.08) * width


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
