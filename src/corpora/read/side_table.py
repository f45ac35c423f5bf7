"""A source's `metadata`: a table that adds fields, such as a licence, to each of its files."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpora.errors import InputError
from corpora.read.endings import kind_of
from corpora.tables import read_table

FILE_KEYS = ("file", "filename", "file_name", "file name", "path")


class SideTable:
    """A row names a file by its path, by the end of that, or by that without its ending."""

    def __init__(self, path: Path, text_field: str = "text") -> None:
        self._rows: dict[str, dict[str, Any]] = {}
        renamed = {"licence": "license", text_field.casefold(): f"table_{text_field}"}
        self._unused: dict[str, str] = {}
        for row in read_table(
            path, lambda names: not names.isdisjoint(FILE_KEYS), "file, and others"
        ):
            column = next((key for key in FILE_KEYS if key in row.values), FILE_KEYS[0])
            name = row.required(column)
            fields = {
                renamed.get(key, key): text
                for key in row.values
                if key and key != column and (text := _cell(row.values[key]))
            }
            if self._rows.setdefault(_plain(name), fields) != fields:
                raise InputError(f"{row.place}: '{name}' has another row that differs. Keep one.")
            self._unused[_plain(name)] = name

    def fields(self, name: str, folder: str) -> dict[str, Any]:
        """What the table says of the file `name` below `folder`, or of the archive it is in."""
        for key in _names(_plain(f"{folder}/{name}")):
            if key in self._rows:
                self._unused.pop(key, None)
                return self._rows[key]
        return {}

    @property
    def unused(self) -> list[str]:
        """The names that matched no file."""
        return list(self._unused.values())


def _cell(value: Any) -> str:
    """A spreadsheet stores whole numbers, years and ISBNs too, as floats."""
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if whole else value).strip()


def _plain(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name.replace("\\", "/")).casefold())


def _names(path: str) -> Iterator[str]:
    ends = [match.start() for match in re.finditer("/", path) if kind_of(path[: match.start()])]
    for whole in (path, *(path[:end] for end in reversed(ends))):
        for name in (whole, posixpath.splitext(whole)[0]):
            yield name
            yield from (name[match.end() :] for match in re.finditer("/", name))
