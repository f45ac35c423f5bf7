"""JSON Schemas of the files that users write and read. `make schemas` stores them."""

import json
import sys
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from corpora.clean.withdrawal_list import Request
from corpora.columns import DOCUMENT, LEDGER, Outcome
from corpora.recipe.model import Recipe
from corpora.store.manifest import Manifest

_NEVER_NULL = {"id", "text", "outcome", "source", "source_file", "source_row", "license"}


def schemas() -> dict[str, dict[str, Any]]:
    """Each schema by name."""
    ledger = _row("Ledger row", LEDGER)
    ledger["properties"]["outcome"]["enum"] = list(get_args(Outcome))
    named = {
        "recipe": Recipe.model_json_schema(),
        "manifest": Manifest.model_json_schema(),
        "withdrawal": Request.model_json_schema(),
        "document": _row("Document", DOCUMENT),
        "ledger": ledger | {"additionalProperties": False},
    }
    return in_dialect(named)


def in_dialect(named: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | schema for name, schema in named.items()}


def _row(title: str, columns: pa.Schema) -> dict[str, Any]:
    properties = {}
    for column in columns:
        kind = {pa.int64(): "integer", pa.float64(): "number"}.get(column.type, "string")
        properties[column.name] = {
            "type": kind if column.name in _NEVER_NULL else [kind, "null"],
            "description": column.metadata[b"description"].decode(),
        }
    return {"title": title, "type": "object", "properties": properties, "required": columns.names}


def store(named: dict[str, dict[str, Any]], folder: Path) -> None:
    for name, schema in named.items():
        (folder / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")


if __name__ == "__main__":
    store(schemas(), Path(sys.argv[1]))
