"""From the lines of printed pages to running text: no heads or page numbers, whole paragraphs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from corpora.formats.lines import BREAK, joined

_NUMBER = re.compile(r"\d{1,5}")
_BARE_NUMBER = re.compile(r"\W*(?:\d{1,4}|[ivxl]{1,6})\W*")
# "Art. 3" on the third page is no page number.
_HEADING = re.compile(r"(?i)(?!p\.|p[aá]g|seite|str)[^\W\d]+\.? \d+\.?")
_ITEM = re.compile(r"[•▪◦■] ?|(?:[a-z]\)|\d{1,3}[.)]|[-–—]) ")
_SENTENCE_ENDS = tuple('.!?:;…»”")。！？؟।')
_EDGE_LINES, _NEIGHBOURS = 2, 4


class Line(NamedTuple):
    """In points, from the page's lower left corner."""

    text: str
    left: float
    right: float
    foot: float
    size: float
    indented: bool
    """By spaces, as on a typewriter."""


def running_text(pages: list[list[Line]]) -> str:
    """Lines keep the order in which the file draws them, which follows its columns."""
    pages = _without_heads(pages)
    sizes = Counter[float]()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    if not sizes:
        return ""
    body = sizes.most_common(1)[0][0]
    steps = [a.foot - b.foot for page in pages for a, b in pairwise(page) if a.size == body]
    leading = median([step for step in steps if step > body / 2] or [1.2 * body]) / (body or 1)

    paragraphs: list[list[str]] = []
    # Each type size has an open paragraph, so that notes and captions do not close the body's.
    unfinished: dict[int, tuple[list[str], Line, float, int]] = {}
    for page in pages:
        rights, above = [line.right for line in page], None
        for number, line in enumerate(page):
            kind = 0 if abs(line.size - body) < 0.06 * body else round(line.size)
            paragraph, last, room, position = unfinished.get(kind, ([], line, 0, 0))
            interrupted = position != len(paragraphs)
            step = (last.foot - line.foot) / (leading * line.size or 1) if above is last else 0
            if not paragraph or not _continues(last, line, room, step, interrupted):
                paragraphs.append(paragraph := [])
            paragraph.append(line.text)
            around = rights[max(number - _NEIGHBOURS, 0) : number + _NEIGHBOURS + 1]
            # A line of the next column ends far beyond this one's margin.
            limit = line.right + max(line.right - line.left, 10 * line.size) * 0.9
            margin = max(right for right in around if right <= max(limit, line.right))
            unfinished[kind] = (paragraph, line, margin - line.right, len(paragraphs))
            if line.size > 1.06 * body:
                unfinished = {kind: unfinished[kind]}
            above = line
    return joined(paragraphs)


def _continues(last: Line, line: Line, room: float, step: float, interrupted: bool) -> bool:
    """`room` is what the last line left unused, and `step` the distance down to this, in lines."""
    if last.text.endswith(BREAK):
        return not interrupted or not line.text[:1].isupper()
    ended = last.text.rstrip("’'").endswith(_SENTENCE_ENDS)
    if len(last.text) < 20 or (_ITEM.match(line.text) and (ended or line.text[0] in "•▪◦■")):
        return False
    if ended and _HEADING.fullmatch(line.text) and not line.text[0].islower():
        return False
    letter = (line.right - line.left) / (len(line.text) or 1)
    spare = room - letter * (len(line.text.partition(" ")[0]) + 2)
    if line.text[:1].islower() and not ended:
        return spare < 0.3 * (last.right - last.left)
    if step > 1.35 or spare > 0 or line.indented or (interrupted and ended):
        return False
    shift = line.left - last.left
    set_in = 0.6 * line.size < shift < 5 * line.size
    return not (ended and (set_in or (room > letter and line.text[:1] in "«“‘—–")))


def _without_heads(pages: list[list[Line]]) -> list[list[Line]]:
    """A head recurs at one height on nearby pages, unchanged or with a number that keeps step."""
    seen: dict[tuple[object, ...], list[tuple[int, Line]]] = defaultdict(list)
    heads = set()
    for number, page in enumerate(pages):
        by_height = sorted(page, key=lambda line: line.foot)
        for line in {*by_height[:_EDGE_LINES], *by_height[-_EDGE_LINES:]}:
            for form in _forms(line.text, number):
                seen[round(line.foot / 4), *form].append((number, line))
        for line, inner in (by_height[:2], by_height[:-3:-1]) if len(page) > 1 else ():
            if _BARE_NUMBER.fullmatch(line.text) and abs(line.foot - inner.foot) > 1.6 * inner.size:
                heads.add((number, line))
    for places in seen.values():
        near = [pair for pair in pairwise(places) if 0 < pair[1][0] - pair[0][0] <= 2]
        if len(near) >= (1 if len(pages) <= 4 else 2) and 3 * len(near) >= len(places):
            heads.update(places)
    return [[line for line in page if (n, line) not in heads] for n, page in enumerate(pages)]


def _forms(text: str, page: int) -> Iterator[tuple[object, ...]]:
    yield (text,)
    for match in () if _HEADING.fullmatch(text) else _NUMBER.finditer(text):
        yield text[: match.start()], int(match[0]) - page, text[match.end() :]
