"""Kills a build, or one of its workers, at random moments.

    python benchmarks/soak.py [KILLS] [SEED]

The folder holds the corpus of one recipe while that of another is built over it. After a kill an
audit may pass only on one of the two, whole; and a rerun must give the files of a clean build.
"""

import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
from recombined import write_documents

import corpora
import corpora.engine.local

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from samples import published

# Builds are forked from a process that has only imported them, which saves most of each start.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["corpora.build.run"])


def build_quietly(recipe, out, workers):
    """With workers however small the input is."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    corpora.engine.local.IN_PROCESS_BYTES = 0
    corpora.build_corpus(recipe, out, workers=workers)


def start(recipe, out, workers):
    (build := PROCESSES.Process(target=build_quietly, args=(recipe, out, workers))).start()
    return build


def status_of(build):
    build.join(120)
    return build.exitcode


def workers_of(build):
    children = [
        c for t in Path(f"/proc/{build.pid}/task").glob("*/children") for c in t.read_text().split()
    ]
    return [int(c) for c in children if b"popen_loky" in Path(f"/proc/{c}/cmdline").read_bytes()]


def shards(out):
    return {name: data for name, data in published(out).items() if name != "report.html"}


def recipes(scratch):
    sources = write_documents(scratch / "in", 700, 1000)
    for path in list((scratch / "in" / "press").iterdir()):
        with pa.output_stream(f"{path}.gz") as packed:
            packed.write(path.read_bytes()[: path.stat().st_size // 4].rpartition(b"\n")[0])
    for seed in (0, 1):
        settings = {
            "language": "it",
            "design": "coris",
            "size": 200_000,
            "tokenizer": {"train": 300},
        }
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
        assert status_of(build) == 0
        lasts[workers] = time.monotonic() - started
    while seen.total() < kills:
        workers = chance.choice((1, 1, 1, 2))
        build = fresh_start(workers)
        time.sleep(chance.uniform(0, lasts[workers]))
        if not build.is_alive():
            continue
        try:
            os.kill(victim := chance.choice([build.pid, *workers_of(build)]), signal.SIGKILL)
        except OSError:  # It has just ended.
            status_of(build)
            continue
        assert status_of(build) in (0, -signal.SIGKILL * (victim == build.pid))
        stages = corpora.build_status(out).stages
        try:
            passed = corpora.audit_corpus(out).passed
        except corpora.InputError:
            passed = False
        files = shards(out)
        state = "old" if files == old_files else "new" if files == new_files else "partial"
        assert passed == (state != "partial"), state
        corpora.build_corpus(new, out, workers=1)
        assert shards(out) == new_files
        where = (
            f"build in {stages[-1].stage if stages else 'start'}"
            if victim == build.pid
            else "worker"
        )
        seen[where, state] += 1
        print(seen.total(), where, state, file=sys.stderr)
    for (where, state), count in sorted(seen.items()):
        print(f"{count:3} kills of the {where}: left the {state} corpus")
    print(f"All {kills} reruns gave the files of a clean build.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))
