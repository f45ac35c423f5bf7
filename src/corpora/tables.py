"""Tables that people and programs exchange: JSON Lines, Parquet, CSV and spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ftfy

from corpora.errors import InputError, listing

if TYPE_CHECKING:
    import polars as pl

MAX_TABLE_BYTES = 1 << 30
WRITTEN_ENDINGS = (".jsonl", ".parquet", ".csv", ".xlsx")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"
_OPENING = r"'*\s*[=+\-@]|'*[\t\r]"
_FORMULA, _GUARDED_FORMULA = re.compile(f"^(?={_OPENING})"), re.compile(f"^'(?={_OPENING})")
_WHOLE = re.compile(r"(\d+)[.,]0{1,2}")
Numbered = Iterable[tuple[int, Sequence[Any]]]


@dataclass(frozen=True)
class Row:
    """A row's values under lower-case names, and where it is."""

    place: str
    values: dict[str, Any]

    def text(self, column: str) -> str:
        """A cell as trimmed text. 7, 7.0 and "7.0" are all "7"; an absent one is empty."""
        value = self.values.get(column)
        text = "" if value is None or value != value else str(value).strip()
        return whole[1] if text.endswith("0") and (whole := _WHOLE.fullmatch(text)) else text

    def required(self, column: str) -> str:
        if not (text := self.text(column)):
            raise InputError(f"{self.place}: '{column}' is empty. Fill it in, or delete the row.")
        return text


def _name(cell: Any) -> str:
    return str(cell).strip().casefold()


def read_table(path: Path, fits: Callable[[set[str]], bool], expected: str) -> list[Row]:
    """The rows under a header that `fits`, on any sheet. Titles and empty rows are left out."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: over 1 GiB, too large for this table. Split it.")
        data, ending = path.read_bytes(), path.suffix.lower()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a table with {expected}.") from None
    if ending in (".jsonl", ".ndjson", ".json", ".parquet", ".pq"):
        rows = _parquet(path, data) if ending in (".parquet", ".pq") else _json_lines(path, data)
        seen = list(dict.fromkeys(name for row in rows for name in row.values))
        if fits(set(seen)):
            return rows
    else:
        seen, tables = [], []
        for place, grid in _sheets(path, data) if ending in _SPREADSHEETS else _csv(path, data):
            lines = ((n, cells) for n, cells in grid if any(str(cell).strip() for cell in cells))
            for _, (number, cells) in zip(range(HEADER_WITHIN), lines, strict=False):
                header = list(map(_name, cells))
                if fits(set(header)):
                    tables.append(_under(header, lines, place, number))
                    break
                seen = max(seen, header, key=len)
        if tables:
            return [row for table in tables for row in table]
    found = listing(name[:30] for name in seen) or "none"
    raise InputError(f"{path}: expected the columns {expected}, and found: {found}.")


def _under(header: list[str], lines: Numbered, place: str, header_number: int) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{place} {header_number}: two columns are named '{twice[0]}'. Keep one.")
    rows = []
    for number, cells in lines:
        if any(str(cell).strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place} {number}: more cells than the header has. Quote values that hold the "
                "separator, such as 3,5."
            )
        if list(map(_name, cells)) != header:  # Joined files repeat their header.
            rows.append(Row(f"{place} {number}", dict(zip(header, cells, strict=False))))
    return rows


def read_lines(path: Path) -> list[str]:
    try:
        return _decoded(path, path.read_bytes()).splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Correct the path.") from None


def _decoded(path: Path, data: bytes) -> str:
    try:
        return ftfy.guess_bytes(data)[0].removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.") from None


def _json_lines(path: Path, data: bytes) -> list[Row]:
    rows = []
    for number, line in enumerate(io.StringIO(_decoded(path, data), newline=None), 1):
        try:
            if line.strip():
                values = {_name(key): value for key, value in json.loads(line).items()}
                rows.append(Row(f"{path}, line {number}", values))
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"{path}, line {number}: not a JSON object. Write one whole object a line."
            ) from None
    return rows


def _parquet(path: Path, data: bytes) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(io.BytesIO(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not whole Parquet ({error}). Write it again.") from None
    records = table.rename_columns(list(map(_name, table.column_names))).to_pylist()
    return [Row(f"{path}, row {n}", values) for n, values in enumerate(records, 1)]


def _csv(path: Path, data: bytes) -> Iterable[tuple[str, Numbered]]:
    text = _decoded(path, data)
    csv.field_size_limit(MAX_TABLE_BYTES)

    def grid(separator: str) -> Numbered:
        lines = io.StringIO(text, newline=None)
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        ):
            yield number, [_GUARDED_FORMULA.sub("", cell) for cell in cells]

    return ((f"{path}, row", grid(separator)) for separator in SEPARATORS)


def _sheets(path: Path, data: bytes) -> Iterable[tuple[str, Numbered]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield f"{path}, sheet {name}, row", enumerate(grid, 1)
    except CalamineError as error:
        raise InputError(f"{path}: not a readable spreadsheet ({error}). Save it again.") from None


def writable(out: str | Path, endings: Sequence[str] = WRITTEN_ENDINGS) -> Path:
    """Refuses a name that cannot be written, before any work is done."""
    path = Path(out)
    if path.suffix.lower() not in endings or path.is_dir():
        raise InputError(f"{path}: give --out a file that ends in one of {listing(endings)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def replaceable(out: str | Path, columns: Sequence[str]) -> tuple[Path, list[Row]]:
    """A name that is free, or that of an earlier table with these columns; and its rows."""
    if not (path := writable(out)).exists() or not path.stat().st_size:
        return path, []
    try:
        return path, read_table(path, set(columns).issubset, "")
    except InputError:
        raise InputError(f"{path} holds something else. Give --out another file.") from None


def write_table(path: Path, rows: Sequence[dict[str, Any]], notes: Sequence[str] = ()) -> None:
    """Write all of it or none. A spreadsheet gets the notes on a second sheet."""
    partial, ending = path.with_name(f"{path.name}.partial"), path.suffix.lower()
    if ending == ".jsonl":
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        partial.write_text("".join(lines), "utf-8")
    elif ending == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(rows), partial)
    elif ending == ".csv":
        # Excel needs the byte order mark to see UTF-8.
        with partial.open("w", encoding="utf-8-sig", newline="") as file:
            lines_of_cells = [list(rows[0]), *(list(row.values()) for row in rows)]
            csv.writer(file).writerows(map(_guarded, cells) for cells in lines_of_cells)
    else:
        _write_spreadsheet(partial, rows, notes)
    partial.replace(path)


def _guarded(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def as_cell_text(column: "pl.Expr") -> "pl.Expr":
    """The same guard, for whole columns."""
    return column.str.replace(f"^({_OPENING})", "'${1}")


def _write_spreadsheet(path: Path, rows: Sequence[dict[str, Any]], notes: Sequence[str]) -> None:
    from xlsxwriter import Workbook

    with Workbook(path) as book:
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet, bold = book.add_worksheet("table"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(rows[0]):
            cells = [row[name] for row in rows]
            longest = max(len(str(cell or "")) for cell in [name, *cells])
            sheet.set_column(
                column, column, min(longest + 2, 90 if name == "text" else 40), wrapped
            )
            sheet.write_string(0, column, name, bold)
            for number, cell in enumerate(cells, 1):
                # Plain `write` would take some strings for formulas or links.
                write = sheet.write_string if isinstance(cell, str) else sheet.write
                write(number, column, cell)
        if notes:
            sheet = book.add_worksheet("instructions")
            sheet.set_column(0, 0, 110, wrapped)
            for number, note in enumerate(notes):
                sheet.write_string(number, 0, note)
