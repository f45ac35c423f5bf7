"""Files that are parsed whole, such as books. One that fails is a single unreadable row."""

from collections.abc import Iterator
from pathlib import Path

from corpora.errors import CorporaError
from corpora.formats import MAX_MARKUP_BYTES, Fields, Unreadable, text
from corpora.formats.sandbox import parse_apart
from corpora.read.files import Damaged, InputFile
from corpora.read.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece, Row

# Most of a large book is pictures.
MAX_FILE_BYTES = 1 << 30
_LIMITS = {"text": MAX_DOCUMENT_BYTES} | dict.fromkeys(("pdf", "epub", "docx"), MAX_FILE_BYTES)
_BLOCK = 8 << 20


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    """The whole file."""
    return [Piece(file.size)]


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[Row]:
    """The file's documents, of which there is nearly always one."""
    try:
        documents = parsed(file)
    except Unreadable as refusal:
        yield Row(1, {}, 0, refusal.args)
        return
    for number, fields in enumerate(documents, 1):
        yield Row(number, fields, len(fields["text"]))


def parsed(file: InputFile) -> list[Fields]:
    """Raises `Unreadable`."""
    limit, blocks = _LIMITS.get(file.format, MAX_MARKUP_BYTES), []
    try:
        with file.open() as stream:
            unpacked, size = file.unpacked(stream), 0 if file.compression else file.size
            step = _BLOCK if file.compression or not size else size + 1
            while size <= limit and (block := unpacked.read(step)):
                blocks.append(block)
                size = sum(map(len, blocks))
    except Damaged:
        raise Unreadable("corrupt", "the file cannot be read to its end") from None
    if size > limit:
        raise Unreadable(TOO_LARGE[0], f"over {limit >> 20:,} MiB; split it into chapters")
    if file.format == "text":
        return text.parse(b"".join(blocks), file.encoding)
    try:
        return parse_apart(f"corpora.formats.{file.format}:parse", b"".join(blocks), file.encoding)
    except CorporaError as error:
        raise CorporaError(f"{file.place}: {error}") from None
