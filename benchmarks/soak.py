"""Kills a build, or one of its workers, at random moments.

    python benchmarks/soak.py [KILLS] [SEED]

The folder holds the corpus of one recipe while that of another is built over it. After a kill an
audit may pass only on one of the two, whole; and a rerun must give the files of a clean build.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
from recombined import write_documents

import corpora

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from samples import published

# As the command, but with workers however small the input is, and with the time of its start.
BUILD = """
import sys, corpora.engine.local as local
from corpora import build_corpus
local.IN_PROCESS_BYTES = 0
print(flush=True)
build_corpus(sys.argv[1], sys.argv[2], workers=int(sys.argv[3]))
"""


def start(recipe, out, workers):
    command = [sys.executable, "-c", BUILD, recipe, out, str(workers)]
    build = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    build.stdout.readline()
    return build


def workers_of(build):
    children = [
        c for t in Path(f"/proc/{build.pid}/task").glob("*/children") for c in t.read_text().split()
    ]
    return [int(c) for c in children if b"popen_loky" in Path(f"/proc/{c}/cmdline").read_bytes()]


def shards(out):
    return {name: data for name, data in published(out).items() if name != "report.html"}


def recipes(scratch):
    sources = write_documents(scratch / "in", 2500, 1500)
    for path in list((scratch / "in" / "press").iterdir()):
        with pa.output_stream(f"{path}.gz") as packed:
            packed.write(path.read_bytes()[: path.stat().st_size // 4].rpartition(b"\n")[0])
    for seed in (0, 1):
        settings = {"language": "it", "design": "coris", "size": 10**6, "tokenizer": {"train": 300}}
        (path := scratch / f"{seed}.yaml").write_text(
            json.dumps(settings | {"seed": seed, "sources": sources})
        )
        corpora.build_corpus(path, scratch / f"clean-{seed}")
        yield path, shards(scratch / f"clean-{seed}")


def main(scratch, kills=100, seed=0):
    (old, old_files), (new, new_files) = recipes(scratch)
    chance, out, seen, lasts = random.Random(seed), scratch / "out", Counter(), {}

    def fresh_start(workers):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(old.with_name("clean-0"), out, ignore=shutil.ignore_patterns("stages"))
        return start(new, out, workers)

    for workers in (1, 2):
        build, started = fresh_start(workers), time.monotonic()
        assert build.wait() == 0
        lasts[workers] = time.monotonic() - started
    while seen.total() < kills:
        workers = chance.choice((1, 1, 2))
        build = fresh_start(workers)
        time.sleep(chance.uniform(0, lasts[workers]))
        if build.poll() is not None:
            continue
        victim = chance.choice([build.pid, *workers_of(build)])
        os.kill(victim, signal.SIGKILL)
        assert build.wait(120) == (-signal.SIGKILL if victim == build.pid else 0)
        stages = corpora.build_status(out).stages
        try:
            passed = corpora.audit_corpus(out).passed
        except corpora.InputError:
            passed = False
        state = {True: "old"}.get(
            shards(out) == old_files, "new" if shards(out) == new_files else "partial"
        )
        assert passed == (state != "partial"), state
        corpora.build_corpus(new, out, workers=1)
        assert shards(out) == new_files
        where = (
            f"build in {stages[-1].stage if stages else 'start'}"
            if victim == build.pid
            else "worker"
        )
        seen[where, state] += 1
    for (where, state), count in sorted(seen.items()):
        print(f"{count:3} kills of the {where}: left the {state} corpus")
    print(f"All {kills} reruns gave the files of a clean build.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))
