"""Texts and small projects for the tests. All text comes from the model-written demo sample."""

import json
import os
import random
import re
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import yaml
from click.testing import CliRunner
from tokenizers import Tokenizer, models, pre_tokenizers

from corpora.batch import Batch
from corpora.cli import main

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "pipelines" / "demo"
COMMAND = [sys.executable, "-m", "corpora"]
DATA = Path(os.environ["CORPORA_TEST_DATA"]).absolute() if os.getenv("CORPORA_TEST_DATA") else None
needs_data = pytest.mark.skipif(DATA is None, reason="CORPORA_TEST_DATA is not set")


@cache
def demo(name):
    return [json.loads(line) for line in (DEMO / f"{name}.jsonl").read_bytes().splitlines()]


@cache
def _phrases():
    text = " ".join(row["text"] for name in ("press", "fiction", "academic") for row in demo(name))
    words = re.findall(r"[^\W\d]+", text.lower())
    return [words[start : start + 2] for start in range(len(words) - 1)]


def prose(seed, words=80):
    """Italian-looking text of exactly this many words, unlike that of any other seed."""
    chooser = random.Random(f"prose {seed}")
    chosen = [word for pair in chooser.choices(_phrases(), k=words // 2 + 1) for word in pair]
    sentences = [" ".join(chosen[at : min(at + 16, words)]) for at in range(0, words, 16)]
    return " ".join(sentence.capitalize() + "." for sentence in sentences)


def rewritten(text, changes, seed=0):
    """The text with some words, evenly spread, replaced."""
    words = text.split(" ")
    for number in range(changes):
        at = (len(words) * (2 * number + 1) // (2 * changes) + 7 * seed) % len(words)
        words[at] = prose(f"{seed} {number}", 2).split()[0].lower() + "mente"
    return " ".join(words)


def jaccard(left, right):
    sets = []
    for text in (left, right):
        words = re.findall(r"\w+", text.lower())
        sets.append({tuple(words[at : at + 5]) for at in range(max(len(words) - 4, 1))})
    return len(sets[0] & sets[1]) / len(sets[0] | sets[1])


def through(texts, *steps):
    """The kept text of each input, or None; and the reason for each that was dropped."""
    columns = {"number": np.arange(len(texts)), "text": pa.array(texts, pa.large_string())}
    batch = Batch(pa.record_batch(columns))
    for step in steps:
        step.apply(batch)
    kept = dict(zip(batch.documents["number"].to_pylist(), batch.texts.to_pylist(), strict=True))
    reasons = {
        number: reason
        for dropped in batch.dropped
        for number, reason in zip(
            dropped.documents["number"].to_pylist(), dropped.reasons, strict=True
        )
    }
    return [kept.get(n) for n in range(len(texts))], [reasons.get(n) for n in range(len(texts))]


def jsonl(rows):
    rows = ({"text": row} if isinstance(row, str) else row for row in rows)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def corpora(*arguments):
    """Run the command in this process. An exception that escapes it fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def published(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".work" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


# A datatrove block that kills its process once for each byte of the file `lives`.
FATAL_BLOCK = """
import os, time
from datatrove.pipeline.base import PipelineStep

class Fatal(PipelineStep):
    def __init__(self, lives):
        super().__init__()
        self.lives = lives

    def run(self, data, rank=0, world_size=1):
        if left := os.path.getsize(self.lives):
            os.truncate(self.lives, left - 1)
            os.kill(os.getpid(), 9)
        return data
"""


def processes_with(mark):
    """Those that have it in their command line or environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (
                os.fsencode(mark)
                in (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes()
            ):
                found.append(int(folder.name))
    return found


@contextmanager
def serving(folder, password):
    """The address of a web server for a folder, which asks for the user `me`."""

    class Guarded(SimpleHTTPRequestHandler):
        def send_head(self):
            if (
                self.headers["Authorization"]
                == f"Basic {b64encode(f'me:{password}'.encode()).decode()}"
            ):
                return super().send_head()
            return self.send_error(401)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Project:
    """A folder with inputs, a recipe, and a tokenizer that counts one token a word."""

    def __init__(self, folder):
        self.folder, self.out, self.sources = folder, folder / "out", []
        tokenizer = Tokenizer(models.WordLevel({"<unk>": 0, "</s>": 1}, "<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.save(str(folder / "words.json"))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else jsonl(content))
        return path

    def source(self, name, content=None, **settings):
        settings.setdefault("path", f"{name}.jsonl")
        if content is not None:
            self.write(settings["path"], content)
        self.sources.append({"name": name, "section": "press", "kind": "edited", **settings})

    def recipe(self, **settings):
        defaults = {"language": "it", "design": "natural", "tokenizer": "words.json", "heldout": 0}
        path = self.folder / "recipe.yaml"
        path.write_text(
            yaml.safe_dump(defaults | {"sources": self.sources} | settings, sort_keys=False)
        )
        return path

    def run(self, workers=1, out=None, **settings):
        return corpora(
            "build", self.recipe(**settings), "--out", out or self.out, "--workers", workers
        )

    def build(self, **settings):
        result = self.run(**settings)
        assert result.exit_code == 0, result.output
        return result

    def refused(self, code=2, **settings):
        result = self.run(**settings)
        assert result.exit_code == code, result.output
        return result.stderr

    def table(self, name, out=None):
        files = sorted(((out or self.out) / name).rglob("*.parquet"))
        return pl.concat(map(pl.read_parquet, files)).sort("source", "source_file", "source_row")

    def outcomes(self):
        return self.table("ledger")["outcome"].to_list()

    def manifest(self, out=None):
        return json.loads(((out or self.out) / "manifest.json").read_bytes())
