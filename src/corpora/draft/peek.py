"""A look at the first documents of a file."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from corpora.errors import InputError
from corpora.read import archives, csv
from corpora.read.endings import ARCHIVES
from corpora.read.files import InputFile
from corpora.read.pieces import Piece
from corpora.read.survey import reader

_ROWS = 20
_USUAL = ("text", "content", "body", "raw_content", "testo")
_PROSE_CHARACTERS = 60


@dataclass
class Peek:
    text_field: str = "text"
    fields: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)
    problem: str = "it holds no prose"
    """Why there are no texts."""
    stops_a_build: bool = False


def peek(file: InputFile) -> Peek:
    try:
        if file.format not in ARCHIVES:
            return _first_documents(file)
        with TemporaryDirectory() as folder:
            members = islice(archives.members(file, Path(folder, "member"), []), _ROWS)
            return next((seen for seen in map(peek, members) if seen.texts), Peek())
    except InputError as error:
        return Peek(problem=str(error).removeprefix(f"{file.path}: "), stops_a_build=True)


def _first_documents(file: InputFile) -> Peek:
    if file.format == "csv":
        file = replace(file, text_field=csv.text_column(file) or "text")
    rows: list[dict[str, Any]] = []
    seen = Peek()
    with suppress(StopIteration):
        items = reader(file).read(file, Piece(file.size), Path())
        while len(rows) < _ROWS:
            if isinstance(item := next(items), pa.RecordBatch):
                rows += item.slice(0, _ROWS).to_pylist()
            else:
                rows.append(item.fields)
                seen.problem = item.fault[1] if item.fault else seen.problem
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    strings = {n: [v for v in values if isinstance(v, str)] for n, values in columns.items()}
    sizes = {
        name: sum(map(len, values)) / len(values) for name, values in strings.items() if values
    }
    named = next((n for usual in _USUAL for n in sizes if n.strip().lower() == usual), None)
    if (name := named or max(sizes, key=sizes.__getitem__, default=None)) and (
        named or sizes[name] >= _PROSE_CHARACTERS
    ):
        seen.text_field, seen.texts = (
            "text" if name.strip().lower() == "text" else name,
            list(filter(None, strings[name])),
        )
    seen.fields = {name.lower() for name, values in columns.items() if any(values)}
    return seen
