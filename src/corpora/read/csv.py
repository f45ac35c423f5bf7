"""CSV and TSV: a document in each row, under a header that names the text column."""

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy

from corpora.errors import InputError, listing
from corpora.read.files import InputFile
from corpora.read.pieces import MAX_DOCUMENT_BYTES, Piece, Row
from corpora.read.side_table import FILE_KEYS
from corpora.read.spool import replayed, spooled
from corpora.tables import HEADER_WITHIN, SEPARATORS

_SAMPLE_BYTES, _LAYOUT_BYTES = 1 << 20, 1 << 16
# A column whose cells are this long on average is taken for prose.
_PROSE_CHARACTERS = 40
_ABSTRACT_CHARACTERS = 300
_DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": separator, "skipinitialspace": separator != "\t"} for separator in SEPARATORS),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
]


def cut(file: InputFile, scratch: Path) -> list[Piece]:
    return spooled(file, _rows(file), scratch)


def read(file: InputFile, piece: Piece, scratch: Path) -> Iterator[Row]:
    """Rows are numbered from the first under the header, without the empty ones."""
    return replayed(scratch / piece.part) if piece.part else _rows(file)


def _rows(file: InputFile) -> Iterator[Row]:
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    encoding, sample = _beginning(file)
    if not (layout := _layout(sample, file)):
        if prose := _prose_column(sample):
            raise InputError(
                f"{file.place}: no column is named '{file.text_field}', and '{prose}' seems to "
                f"hold the text. Set the source's `text: {prose}`, or move the file out of it."
            )
        columns = listing((" ".join(name.split())[:40] for name in _widest(sample)[0]), 6)
        detail = f"a table with no prose and no column '{file.text_field}'; it has {columns}"
        yield Row(1, {}, 0, ("not_text", detail))
        return
    dialect, above = layout
    with file.open() as stream:
        lines = io.TextIOWrapper(file.unpacked(stream), encoding, newline="")
        reader = csv.reader(_bounded(file, lines), strict=True, **dialect)
        try:
            yield from _under_header(file, reader, above)
        except csv.Error as error:
            raise InputError(
                f"{file.place}, line {reader.line_num}: {error}. The file is cut short, or a cell "
                'has a " that is not doubled; save it again, or set `format: tsv` if '
                "its cells are parted by tabs and never quoted."
            ) from None


def _bounded(file: InputFile, lines: io.TextIOWrapper) -> Iterator[str]:
    while line := lines.readline(MAX_DOCUMENT_BYTES):
        if len(line) == MAX_DOCUMENT_BYTES:
            raise InputError(f"{file.place}: a line is over 32 MiB. Split that document.")
        yield line


def _under_header(file: InputFile, reader: Any, above: int) -> Iterator[Row]:
    header = next(islice(reader, above, None))
    names = [name.strip() or f"column_{n}" for n, name in enumerate(header, 1)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{file.place}: two columns are named '{twice[0]}'. Rename one.")
    number, width = 0, len(names)
    for cells in reader:
        if not any(map(str.strip, cells)) or cells == header:  # Joined files repeat their header.
            continue
        number += 1
        if len(cells) > width and any(map(str.strip, cells[width:])):
            fault = f"line {reader.line_num} has {len(cells)} cells for {width} columns; quote them"
            yield Row(number, {}, 0, ("invalid_csv", fault))
        else:
            fields = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            yield Row(number, fields, sum(map(len, cells)))


def _beginning(file: InputFile) -> tuple[str, str]:
    """The file's encoding, and its first lines."""
    with file.open() as stream:
        data = file.unpacked(stream).read(_SAMPLE_BYTES)
        if len(data) == _SAMPLE_BYTES:
            data = data[: data.rfind(b" ") + 1] or data
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = file.encoding or ftfy.guess_bytes(data[:2] if is_utf16 else data)[1]
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    return encoding, data[:_LAYOUT_BYTES].decode(encoding, "ignore")


def _grid(sample: str, dialect: dict[str, Any]) -> tuple[list[list[str]], bool]:
    """The first rows, and whether their quotes are sound."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(sample, newline=""), strict=True, **dialect)
        rows.extend(islice(reader, 4 * HEADER_WITHIN))
        return rows, True
    return rows, len(sample) > _LAYOUT_BYTES // 4 and reader.line_num >= sample.count("\n")


def _layout(sample: str, file: InputFile) -> tuple[dict[str, Any], int] | None:
    """The dialect, and how many rows stand above the header."""
    found = []
    for order, dialect in enumerate(_DIALECTS):
        if file.stated_format == "tsv" and "quoting" not in dialect:
            continue
        rows, sound = _grid(sample, dialect)
        for above, cells in enumerate(rows[:HEADER_WITHIN]):
            if file.text_field.casefold() in (cell.strip().casefold() for cell in cells):
                # A lone column has no separator to tell by; the right one leaves no cell over.
                spills = any(len(row) > len(cells) == 1 for row in rows[above:])
                plain = "quoting" in dialect and _quotes_are_text(rows[above:-1], sample)
                found.append((len(cells) == 1, not plain, not sound, spills, order, above))
                break
    return (_DIALECTS[min(found)[-2]], min(found)[-1]) if found else None


def _quotes_are_text(rows: list[list[str]], sample: str) -> bool:
    """A writer that quotes does so only for a cell with a tab, a line end or a doubled quote."""
    return '"' in sample and '""' not in sample and len({len(row) for row in rows if row}) == 1


def _widest(sample: str) -> list[list[str]]:
    """The table under the dialect that gives most rows of one width, from its header on."""
    tables: list[list[list[str]]] = [[[]]]
    for dialect in _DIALECTS:
        rows = [row for row in _grid(sample, dialect)[0] if any(row)]
        widths = list(map(len, rows))
        usual = max(set(widths), key=widths.count, default=0)
        tables.append([row for row in rows if len(row) == usual] or [[]])
    return max(tables, key=lambda table: (len(table[0]) > 1 and len(table) > 1, len(table)))


def _prose_column(sample: str) -> str | None:
    header, *rows = _widest(sample)
    sizes = [sum(map(len, column)) / len(rows) for column in zip(*rows, strict=True)]
    longest = max(sizes, default=0)
    if longest < _ABSTRACT_CHARACTERS and any(name.strip().lower() in FILE_KEYS for name in header):
        return None  # A table about files, with a blurb for each.
    return header[sizes.index(longest)].strip()[:40] if longest >= _PROSE_CHARACTERS else None


def text_column(file: InputFile) -> str | None:
    """The column that the file's own `text_field` names, or else the one that holds prose."""
    sample = _beginning(file)[1]
    return file.text_field if _layout(sample, file) else _prose_column(sample)
