"""Plain text."""

import ftfy

from corpora.formats import Fields, Unreadable
from corpora.formats.gutenberg import without_licence
from corpora.formats.lines import unwrapped


def parse(data: bytes, encoding: str | None) -> list[Fields]:
    book = without_licence({"text": decoded(data, encoding)})
    return [book | {"text": unwrapped(book["text"])}]


def decoded(data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding) if encoding else ftfy.guess_bytes(data)[0]
        text.encode()
    except UnicodeError:
        raise Unreadable("encoding", "not in the expected encoding; set `encoding`") from None
    return text.removeprefix("\ufeff")
