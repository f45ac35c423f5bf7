"""The questions of the benchmarks that a recipe names, from files or through lm-eval."""

import string
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from corpora.errors import InputError
from corpora.tables import Row, read_lines, read_table

_ASKING = (
    *("premise", "question", "input", "prompt", "query", "ctx", "context", "passage", "sentence"),
    *("goal", "problem", "instruction", "hypothesis", "text"),
)
_ANSWERING = ("choice", "option", "answer", "ending", "sol", "target")
_TABLES = (".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".csv", ".tsv", ".xlsx", ".ods", ".txt")


class Item(NamedTuple):
    """One question."""

    place: str
    texts: list[str]
    answers: list[str]


def is_file(name: str) -> bool:
    return name.lower().endswith(_TABLES)


def load_items(name: str, folder: Path) -> list[Item]:
    """Raises `InputError`, also if the benchmark has no question."""
    if name.lower().endswith(".txt"):
        lines = enumerate(read_lines(folder / name), 1)
        rows = [Row(f"{name}, line {number}", {"text": line}) for number, line in lines]
    elif is_file(name):
        expected = f"of a benchmark, one of them {', '.join(_ASKING[:4])} or text"
        rows = read_table(folder / name, lambda names: any(map(_asks, names)), expected)
        rows = [Row(row.place.removeprefix(f"{folder}/"), row.values) for row in rows]
    else:
        # Tasks belong to the package that evaluates, which this one must not import.
        (tasks,) = entry_points(group="corpora.benchmarks", name="lm-eval")
        rows = tasks.load()(name, folder)
    if not (items := [item for item in map(_item, rows) if item.texts]):
        raise InputError(f"decontaminate: {name} holds no question. Name a benchmark that does.")
    return items


def _asks(column: str) -> bool:
    return column.rstrip("_0123456789").removesuffix("_a").removesuffix("_b") in _ASKING


def _item(row: Row) -> Item:
    texts, answers = list[str](), list[str]()
    for name, value in row.values.items():
        if _asks(name):
            texts += _strings(value)
        elif name.startswith(_ANSWERING) or name in list(string.ascii_lowercase):
            answers += _strings(value)
    return Item(row.place, texts, answers)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
