"""What the training benchmarks share: a corpus, and a timed run of the command."""

import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from italian import CACHE, data_folder, recipe
from timing import cost

import corpora

WARM_UP_STEPS = 5


def italian_corpus():
    """The test data in the CORIS design, with a vocabulary that suits small models."""
    settings = recipe(data_folder() / "italian", name="italian", tokenizer={"train": 8192})
    settings["heldout"] = "2%"
    return corpora.build_corpus(corpora.Recipe.parse(settings), CACHE / "italian").path


@dataclass(frozen=True)
class Timed:
    wall: float
    """Of the whole command: start-up, compiling, the held-out measurement and export too."""
    metrics: list

    @property
    def stepping(self):
        return sum(row["seconds"] for row in self.metrics)

    @property
    def heldout_loss(self):
        return self.metrics[-1]["heldout_loss"]

    def median(self, key):
        return statistics.median(row[key] for row in self.metrics[WARM_UP_STEPS:])


def timed_run(settings, keep=None):
    """Run `corpora train` in a new folder, which is deleted unless `keep` names a place for it."""
    with tempfile.TemporaryDirectory() as folder:
        run, out = Path(folder, "run.yaml"), Path(folder, "out")
        run.write_text(json.dumps(settings))
        wall = cost(sys.executable, "-m", "corpora", "train", run, "--out", out).wall
        metrics = list(map(json.loads, (out / "metrics.jsonl").read_text().splitlines()))
        if keep:
            shutil.rmtree(keep, ignore_errors=True)
            shutil.move(out, keep)
    return Timed(wall, metrics)
