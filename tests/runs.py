"""Small training runs for the tests. Like the trainer, this needs none of the build's libraries."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
import yaml
from toy_corpus import learnable, write_corpus

import train

# Odd, so that tensor parallelism and the loss must pad it.
VOCABULARY = 67
SHAPE = {"layers": 2, "hidden": 32, "intermediate": 48, "heads": 4, "kv_heads": 2}
DEFAULTS = {
    "corpus": "corpus",
    "model": SHAPE,
    "sequence_length": 16,
    "batch_size": 8,
    "steps": 20,
    "optimizer": {"lr": 0.01, "weight_decay": 0.1, "embedding_lr_scale": 2, "clip": 0.8},
    "schedule": {"warmup": 3},
    "precision": "fp32",
    "compile": False,
    "parallel": {"dp": 1},
    "checkpoint_every": 10,
    "heldout_every": 5,
    "heldout_tokens": 10_000,
}


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Models this small gain nothing from threads, which crawl when tests share the cores."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


class StopAfter(train.Watcher):
    """Sends this process SIGTERM, so the step after this one is the last."""

    def __init__(self, step):
        self._step = step

    def step(self, metrics):
        if metrics["step"] == self._step:
            os.kill(os.getpid(), signal.SIGTERM)


class Lab:
    """A folder with a toy corpus, on which the default run lasts 1.5 epochs."""

    def __init__(self, folder, seed=0):
        self.folder = folder
        counts = {"press": 25, "fiction": 13, "legal": 6}
        self.sections = {s: learnable((seed, n), n, VOCABULARY) for s, n in counts.items()}
        self.heldout = {s: learnable((seed, n, 1), 3, VOCABULARY) for s, n in counts.items()}
        write_corpus(folder / "corpus", self.sections, self.heldout, vocabulary=VOCABULARY)

    def file(self, **settings):
        path = self.folder / "run.yaml"
        path.write_text(yaml.safe_dump(DEFAULTS | settings))
        return path

    def train(self, out="out", watcher=None, allow_changes=False, **settings):
        return train.train_model(
            self.file(**settings), self.folder / out, watcher=watcher, allow_changes=allow_changes
        )

    def start(self, out="out", **settings):
        command = ["-m", "corpora", "train", self.file(**settings), "--out", self.folder / out]
        return subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True)

    def metrics(self, out="out"):
        path = self.folder / out / "metrics.jsonl"
        return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []

    def series(self, key, out="out"):
        return [row[key] for row in self.metrics(out) if key in row]

    def checkpoints(self, out="out"):
        return sorted(int(p.name) for p in (self.folder / out / "checkpoints").glob("[!.]*"))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
