"""ISBNs, in the one form in which they are stored and compared."""

import re
from collections.abc import Iterable, Iterator

from stdnum import isbn

_ANNOUNCED = re.compile(r"ISBN(?:[- ]?1[03])?[: ]+(\d[\d -]{8,15}[\dXx])")
_LIKE_ONE = re.compile(r"(?<!\d)(?:97[89][ -]?)?(?:\d[ -]?){9}[\dXx](?!\d)")
_FRONT_MATTER = 6000


def standard_isbn(text: str) -> str | None:
    """Thirteen digits, if the text is a valid ISBN in any spelling."""
    number = re.sub(r"(?i)^(urn:)?isbn(-1[03])?:?", "", text.strip())
    return str(isbn.compact(number, convert=True)) if isbn.is_valid(number) else None


def isbns_in(text: str) -> Iterator[str]:
    """Every valid one among other words and numbers."""
    return filter(None, map(standard_isbn, _LIKE_ONE.findall(text)))


def first_isbn(identifiers: Iterable[str]) -> str | None:
    return next(filter(None, map(standard_isbn, identifiers)), None)


def printed_isbn(text: str) -> str | None:
    """The ISBN on a book's copyright page. Later ones belong to the works that it cites."""
    return first_isbn(_ANNOUNCED.findall(text[: min(_FRONT_MATTER, len(text) // 2 + 500)]))
