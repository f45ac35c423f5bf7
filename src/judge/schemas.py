"""JSON Schemas of a study file and of a set of prompts. `make schemas` stores them."""

import sys
from pathlib import Path
from typing import Any

from corpora.schemas import in_dialect, store
from judge.study.settings import Study
from judge.writing.prompts import PromptSet


def schemas() -> dict[str, dict[str, Any]]:
    """Each schema by name."""
    return in_dialect(
        {"study": Study.model_json_schema(), "prompts": PromptSet.model_json_schema()}
    )


if __name__ == "__main__":
    store(schemas(), Path(sys.argv[1]))
