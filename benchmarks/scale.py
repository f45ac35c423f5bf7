"""How time, memory and disk grow with the input.

    python benchmarks/scale.py [sizes] [short] [shapes] [workers]

It needs about 20 GB of free disk. The text is the test data's sentences, recombined.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil
from recombined import write_documents
from timing import machine

import corpora

TARGETS = {"ten times the input": 11, "two workers": 1.8, "of the ordinary rate": 0.5}


def size_of(folder):
    with suppress(subprocess.CalledProcessError, IndexError):
        return int(subprocess.run(["du", "-sb", folder], capture_output=True).stdout.split()[0])
    return 0


def peak_mb(process):
    with suppress(OSError, IndexError):
        return (
            int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            / 976.6
        )
    return 0


def build(label, scratch, sources, workers=2, design="coris"):
    """Prints a row of the table, and returns the seconds."""
    settings = {
        "language": "it",
        "design": design,
        "tokenizer": "tokenizer.json",
        "sources": sources,
    }
    (recipe := scratch / "recipe.yaml").write_text(json.dumps(settings))
    command = [
        "-m",
        "corpora",
        "build",
        recipe,
        "--out",
        out := scratch / "out",
        "--workers",
        workers,
    ]
    subprocess.run(["sync"])
    started, coordinator, worker, disk, looks = time.perf_counter(), 0, 0, 0, 0
    with (scratch / "log").open("w") as log:
        process = psutil.Popen([sys.executable, *map(str, command)], stdout=log, stderr=log)
    while process.poll() is None:
        with suppress(psutil.Error):
            coordinator = max(coordinator, peak_mb(process))
            worker = max([worker, *map(peak_mb, process.children())])
        if (looks := looks + 1) % 15 == 0:
            # What the write stage makes is the corpus itself.
            stages = (path for path in out.glob(".work/stages/*") if path.name != "write")
            disk = max(disk, sum(map(size_of, stages)))
        time.sleep(0.2)
    seconds = time.perf_counter() - started
    assert not process.returncode, (scratch / "log").read_text()
    disk = max(disk, size_of(out / ".work"))
    counts = json.loads((out / "manifest.json").read_bytes())["counts"]
    documents, text = (sum(row[key] for row in counts) for key in ("documents", "bytes"))
    allowed = sum(size_of(source["path"]) for source in sources) + 1000 * documents
    print(
        f"| {label} | {text / 1e9:.2f} | {documents:,} | {seconds:.0f} | {worker:.0f} of 1000 | "
        f"{coordinator:.0f} of {1000 + documents / 1e4:.0f} | "
        f"{disk / 1e9:.2f} of {allowed / 1e9:.2f} | "
        f"{(size_of(out) - size_of(out / '.work')) / 1e9:.2f} |"
    )
    print(
        *(f"{s.stage} {s.seconds:.1f}," for s in corpora.build_status(out).stages), file=sys.stderr
    )
    shutil.rmtree(out)
    return seconds


def verdict(name, ratio):
    print(f"{name}: {ratio:.2f} (target {TARGETS[name]})")


def generated(scratch, count, size):
    shutil.rmtree(scratch / "in", ignore_errors=True)
    return write_documents(scratch / "in", count, size)


def as_one_file(sources):
    """Each section's name becomes a field, and the shards are joined."""
    with (path := Path(sources[0]["path"]).with_name("all.jsonl")).open("wb") as file:
        for source in sources:
            for shard in sorted(Path(source["path"]).iterdir()):
                pl.read_ndjson(shard).with_columns(section=pl.lit(source["name"])).write_ndjson(
                    file
                )
                shard.unlink()
    return [{"name": "all", "path": str(path), "section": {"column": "section"}, "kind": "edited"}]


def as_small_files(sources):
    for shard in [shard for source in sources for shard in Path(source["path"]).iterdir()]:
        (folder := shard.with_suffix("")).mkdir()
        for number, text in enumerate(pl.read_ndjson(shard)["text"]):
            (folder / f"{number}.txt").write_text(text)
        shard.unlink()
    return sources


def main(scratch, parts):
    first = {"language": "it", "design": "coris", "sources": generated(scratch, 5000, 5000)}
    corpora.build_corpus(corpora.Recipe.parse(first), scratch / "first")
    shutil.copy(scratch / "first" / "tokenizer.json", scratch)
    print(machine())
    print("| input | GB | documents | s | worker, MB | coordinator, MB | .work, GB | corpus, GB |")
    sources = generated(scratch, 100_000, 5000)
    small = build("0.5 GB", scratch, sources)
    if "shapes" in parts:
        verdict(
            "of the ordinary rate", small / build("small files", scratch, as_small_files(sources))
        )
    if "sizes" in parts:
        large = build("5 GB", scratch, sources := generated(scratch, 1_000_000, 5000))
        verdict("ten times the input", large / small)
        if "workers" in parts:
            verdict("two workers", build("5 GB, one worker", scratch, sources, workers=1) / large)
        if "shapes" in parts:
            verdict(
                "of the ordinary rate", large / build("one file", scratch, as_one_file(sources))
            )
    if "short" in parts:
        few, many = (build("short", scratch, generated(scratch, n, 300)) for n in (10**6, 10**7))
        verdict("ten times the input", many / few)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:] or ["sizes", "short", "shapes", "workers"])
