"""Plain text files: one document each."""

from collections.abc import Iterator
from pathlib import Path

import ftfy

from corpora.errors import InputError
from corpora.read.files import InputFile
from corpora.read.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece, Row


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    """The whole file."""
    return [Piece(file.size)]


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[Row]:
    """The file's one row."""
    try:
        with file.open() as stream:
            limit = MAX_DOCUMENT_BYTES + 1 if file.compression else piece.weight
            data = file.unpacked(stream).read(min(limit, MAX_DOCUMENT_BYTES + 1))
    except InputError:
        yield Row(1, {}, 0, ("corrupt", "the file cannot be read to its end"))
        return
    if len(data) > MAX_DOCUMENT_BYTES:
        yield Row(1, {}, 0, TOO_LARGE)
        return
    try:
        text = data.decode(file.encoding) if file.encoding else ftfy.guess_bytes(data)[0]
        text.encode()
    except UnicodeError:
        yield Row(1, {}, 0, ("encoding", "not in the expected encoding; set `encoding`"))
        return
    yield Row(1, {"text": text}, len(data))
