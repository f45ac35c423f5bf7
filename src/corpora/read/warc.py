"""WARC and WET: each response or conversion record is a document."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from corpora.formats import Unreadable
from corpora.formats.sandbox import parse_apart
from corpora.read.files import InputFile
from corpora.read.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece, Row
from corpora.read.spool import replayed, spooled

_PARSERS = {
    "text/html": "corpora.formats.html:parse_page",
    "application/xhtml+xml": "corpora.formats.html:parse_page",
    "application/pdf": "corpora.formats.pdf:parse",
    "text/plain": "corpora.formats.text:parse",
}


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    return spooled(file, _records(file), scratch)


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[Row]:
    for row in replayed(scratch / piece.part) if piece.part else _records(file):
        if payload := row.fields.pop("payload", None):
            try:
                (parsed,) = parse_apart(*payload)
                row = Row(row.number, parsed | row.fields, len(parsed["text"]))
            except Unreadable as refusal:
                row = row._replace(fault=refusal.args)
        yield row


class _Forward:
    """FastWARC asks a stream for its position, which a compressed one cannot tell."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._position = stream, 0

    def read(self, size: int = -1) -> bytes:
        data: bytes = self._stream.read(size if size >= 0 else None)
        self._position += len(data)
        return data

    def close(self) -> None:
        pass

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        if (offset, whence) not in ((0, 1), (self._position, 0)):
            raise OSError("this stream cannot seek")
        return self._position


def _records(file: InputFile) -> Iterator[Row]:
    from fastwarc.warc import ArchiveIterator, WarcRecordType

    with file.open() as stream:
        # Arrow unpacks it, because Arrow notices a stream that is cut short.
        records = ArchiveIterator(
            _Forward(file.unpacked(stream)),
            parse_http=False,
            stream_detect=False,
            fsspec_args=False,
        )
        wanted = (WarcRecordType.response, WarcRecordType.conversion, WarcRecordType.resource)
        number = 0
        for record in records:
            length = record.content_length
            if is_document := record.record_type in wanted and length <= MAX_DOCUMENT_BYTES:
                block = record.reader.read()
            if (len(block) if is_document else record.reader.consume()) < length:
                raise file.damaged(f"it ends inside a record, after document {number:,}")
            if record.record_type in wanted:
                number += 1
                yield _row(number, record, block if is_document else None)


def _row(number: int, record: Any, block: bytes | None) -> Row:
    headers = record.headers
    fields = {
        "id": record.record_id,
        "url": headers.get("WARC-Target-URI", "").strip("<>") or None,
        "crawl_date": headers.get("WARC-Date"),
    }
    if block is None:
        return Row(number, fields, 0, TOO_LARGE)
    kind, charset = headers.get("Content-Type", "").partition(";")[0].strip(), None
    if kind == "text/plain":
        return Row(number, fields | {"text": block.decode(errors="replace")}, len(block))
    if record.is_http:
        try:
            record.set_bytes_content(block)
            record.parse_http(auto_decode="all", quirks_mode=True)
            block = record.reader.read(MAX_DOCUMENT_BYTES + 1)
        except (OSError, ValueError) as error:
            return Row(number, fields, 0, ("corrupt", f"the response is damaged: {error}"))
        if len(block) > MAX_DOCUMENT_BYTES:
            return Row(number, fields, 0, TOO_LARGE)
        if (status := record.http_headers.status_code) != 200:
            return Row(number, fields, 0, ("not_text", f"HTTP status {status}"))
        kind = (record.http_content_type or "text/html").lower()
        # Servers announce Latin-1 by default, whatever the page is in.
        with suppress(LookupError):
            stated = codecs.lookup(record.http_charset or "").name
            charset = None if stated in ("iso8859-1", "cp1252", "ascii") else stated
    if kind not in _PARSERS:
        return Row(number, fields, 0, ("not_text", f"content of type {kind[:80]}"))
    return Row(number, fields | {"payload": (_PARSERS[kind], block, charset)}, len(block))
