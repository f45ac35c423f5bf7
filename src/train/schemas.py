"""JSON Schemas of a run file and of training.json. `make schemas` stores them."""

import sys
from pathlib import Path
from typing import Any

from corpora.schemas import in_dialect, store
from train.checkpoints import Record
from train.run import Run


def schemas() -> dict[str, dict[str, Any]]:
    """Each schema by name."""
    return in_dialect({"run": Run.model_json_schema(), "training": Record.model_json_schema()})


if __name__ == "__main__":
    store(schemas(), Path(sys.argv[1]))
