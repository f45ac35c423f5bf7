"""JSON Lines, plain or compressed."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
from pydantic_core import from_json

from corpora.errors import InputError
from corpora.read.files import InputFile
from corpora.read.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece, Row, piece_bytes

MAX_LINE_BYTES = 1 << 30
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*(?:\{|\Z)")
_BLOCK, _BUFFER = 1 << 20, 1 << 15


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    """Byte ranges of a plain file. A packed one allows no jumps, so it is unpacked into parts."""
    expected = file.unpacked_size()
    target = piece_bytes(expected)
    if expected < (3 if file.compression else 2) * target:
        return [Piece(expected)]
    pieces: list[Piece] = []
    offset, row = 0, 1
    with file.open() as stream:
        lines = _buffered(file, stream)
        while lines.peek(1):
            part = None if file.is_plain else f"{scratch.name}.{len(pieces)}.lz4"
            start, first_row = offset, row
            with pa.output_stream(scratch.with_name(part)) if part else nullcontext() as copy:
                for block in _whole_lines(file, lines, target):
                    file.require_sane_size(offset := offset + len(block))
                    row += block.count(b"\n")
                    if copy:
                        copy.write(block)
            pieces.append(Piece(offset - start, first_row, start, offset, part))
    return pieces


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[Row]:
    """One row for each line that is not blank."""
    with nullcontext() if piece.part else file.open() as stream:
        if piece.part:
            lines = io.BufferedReader(pa.input_stream(scratch / piece.part), _BLOCK)
        else:
            if stream and piece.start:
                stream.seek(piece.start)
            lines = _buffered(file, stream)
        number, left = piece.first_row, piece.weight if piece.stop else float("inf")
        while left > 0 and (line := lines.readline(MAX_DOCUMENT_BYTES + 1)):
            left -= len(line)
            if len(line) > MAX_DOCUMENT_BYTES:
                left -= sum(map(len, _rest_of_line(file, lines, line)))
                yield Row(number, {}, 0, TOO_LARGE)
            elif (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
                yield _parse(file, number, line)
            else:
                # A long run of empty lines is passed over at once.
                ahead = lines.peek(1)[: int(min(max(left, 0), _BLOCK))]
                empty = lines.read(ahead.rfind(b"\n", 0, len(ahead) - len(ahead.lstrip())) + 1)
                number, left = number + empty.count(b"\n"), left - len(empty)
            number += 1
    if piece.stop and left > 0:
        raise file.damaged("it became shorter during the build")


def _parse(file: InputFile, number: int, line: bytes) -> Row:
    if number == 1 and _ARRAY_OF_OBJECTS.match(line):
        raise InputError(
            f"{file.place}: this is one JSON array, and not JSON Lines. Write one object a line, "
            "as `jq -c '.[]'` does."
        )
    try:
        fields = from_json(line, cache_strings="keys")
    except ValueError as error:
        problem = str(error).replace(" line 1 column", " column").split(" at line")[0]
        if b"\0" in line[:4] or not _is_utf8(line):
            return Row(number, {}, 0, ("encoding", "not UTF-8; set `encoding` if all lines are so"))
        if b"}\r{" in line:
            raise InputError(f"{file.place}: its lines end in CR alone. Save it with LF.") from None
        if problem.startswith("EOF") and not line.endswith(b"\n") and line[:1] == b"{":
            raise file.damaged(f"it ends in the middle of line {number}") from None
        return Row(number, {}, 0, ("invalid_json", problem))
    if not isinstance(fields, dict):
        return Row(number, {}, 0, ("invalid_json", "each line must be one JSON object"))
    return Row(number, fields, len(line))


def _is_utf8(line: bytes) -> bool:
    try:
        # A line that was cut may end inside a character.
        codecs.getincrementaldecoder("utf-8")().decode(line.rstrip(b"\r\n"))
    except UnicodeDecodeError:
        return False
    return True


def _buffered(file: InputFile, stream: pa.NativeFile) -> io.BufferedReader:
    utf8 = pa.transcoding_input_stream(file.unpacked(stream), file.encoding or "utf-8", "utf-8")
    return io.BufferedReader(utf8, _BUFFER)


def _whole_lines(file: InputFile, lines: io.BufferedReader, size: int) -> Iterator[bytes]:
    last = b"\n"
    while size > 0 and (block := lines.read(min(size, _BLOCK))):
        size -= len(block)
        yield (last := block)
    yield from _rest_of_line(file, lines, last)


def _rest_of_line(file: InputFile, lines: io.BufferedReader, start: bytes) -> Iterator[bytes]:
    block, length = start, 0
    while not block.endswith(b"\n") and (block := lines.readline(_BLOCK)):
        length += len(block)
        if length > MAX_LINE_BYTES:
            raise InputError(
                f"{file.place}: a line is longer than 1 GiB, so this is not JSON Lines. "
                "Write one JSON object a line."
            )
        yield block
