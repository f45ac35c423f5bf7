"""The Italian test data that the benchmarks run on. CORPORA_TEST_DATA names its folder.

The folder holds italian/SECTION/*.jsonl.zst, web/*.jsonl.zst and other-languages.jsonl.zst.
"""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa

CACHE = Path(__file__).parent / ".cache"


def data_folder():
    if "CORPORA_TEST_DATA" not in os.environ:
        sys.exit("Set CORPORA_TEST_DATA to the folder of test data.")
    return Path(os.environ["CORPORA_TEST_DATA"]).absolute()


def records(path):
    return [json.loads(line) for line in pa.input_stream(path).read().splitlines()]


def recipe(folder, kind="edited", **settings):
    """A recipe with one source for each section's folder."""
    sources = [
        {"name": path.name, "path": str(path), "section": path.name, "kind": kind}
        for path in sorted(folder.iterdir())
    ]
    return {"language": "it", "design": "coris", "sources": sources, **settings}
