"""Workers, reruns, interruptions, and who may write to a folder."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import COMMAND, corpora, jsonl, prose, published

from corpora.store.folder import CorpusFolder


@pytest.fixture(scope="module")
def many_texts():
    return [prose(n, 1000) for n in range(2400)]


@pytest.mark.parametrize(
    "name", ["big.jsonl", "big.jsonl.gz", "groups.parquet", "one-group.parquet"]
)
def test_one_large_file_is_shared_among_workers(project, many_texts, name):
    path = project.folder / name
    if name.endswith(".parquet"):
        rows = 100 if name == "groups.parquet" else None
        pq.write_table(pa.table({"text": many_texts}), path, row_group_size=rows)
    else:
        content = jsonl(many_texts)
        path.write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
    project.source("big", path=name)
    settings = {"heldout": "1%", "size": "1M"}
    project.build(workers=1, out=project.folder / "alone", **settings)
    project.build(workers=4, **settings)
    assert published(project.out) == published(project.folder / "alone")
    assert project.table("ledger")["source_row"].to_list() == list(range(1, 2401))
    data = project.table("data")
    assert data["text"].to_list() == [many_texts[row - 1] for row in data["source_row"]]
    receipts = [json.loads(p.read_bytes()) for p in project.out.glob(".work/*/scan/*/done.json")]
    assert len(receipts) >= 4 and len({receipt["process"] for receipt in receipts}) >= 2
    assert not list(project.out.glob(".work/*/survey/*/scratch"))
    project.build(filters={"edited": {"min_words": 5}}, **settings)
    assert project.table("data").equals(data)


def test_every_update_equals_a_clean_build(project):
    project.write("news/b.jsonl", [prose(n, 40 + n) for n in range(60)])
    project.source("news", path="news")
    project.source("laws", [prose(f"law {n}") for n in range(30)], section="legal")
    settings = {"tokenizer": {"train": 400}, "heldout": "5%"}

    def equals_a_clean_build():
        before = published(project.out)
        log = project.build(**settings).stderr
        project.build(out=project.folder / "clean", **settings)
        assert before != published(project.out) == published(project.folder / "clean")
        shutil.rmtree(project.folder / "clean")
        return log

    equals_a_clean_build()
    project.sources[0]["filters"] = {"min_words": 50}
    equals_a_clean_build()
    path = project.folder / "laws.jsonl"
    times = path.stat()
    path.write_bytes(path.read_bytes().replace(b" di ", b" da "))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    equals_a_clean_build()
    project.write("news/a.jsonl", [prose("first")])
    equals_a_clean_build()
    project.sources.pop()
    assert "scan" not in equals_a_clean_build()

    stamps = {path: path.stat().st_mtime_ns for path in project.out.rglob("*.parquet")}
    again = project.build(**settings)
    assert again.stderr == "" and "up to date" in again.stdout
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


@pytest.fixture
def built(project):
    project.source("news", [prose(n) for n in range(20)])
    project.build()
    return project


def test_a_rerun_mends_damaged_output_and_working_files(built):
    whole = published(built.out)
    shard = next((built.out / "data").rglob("*.parquet"))
    shard.write_bytes(bytes(shard.stat().st_size))
    next(built.out.glob(".work/*/scan/*/documents.arrows")).write_bytes(b"cut")
    built.build()
    assert published(built.out) == whole


def test_a_failed_build_leaves_the_old_corpus(built):
    whole = published(built.out)
    built.refused(1, size="1B")
    assert published(built.out) == whole


@pytest.mark.parametrize("renames", range(8))
def test_publishing_that_is_cut_short_is_completed(built, monkeypatch, renames):
    built.build(out=built.folder / "clean", size=800)
    rename, left = Path.rename, iter(range(renames, -1, -1))

    def failing(path, target):
        if built.out in (path.parent, target.parent) and not next(left):
            raise OSError(28, "No space left on device")
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", failing)
        assert "No space left" in built.refused(1, size=800)
    assert corpora("audit", built.out).exit_code == 2
    built.build(size=800)
    assert published(built.out) == published(built.folder / "clean")


def test_someones_folder_is_refused(built):
    theirs = built.folder / "theirs"
    built.write("theirs/data/notes.txt", b"mine")
    assert "data" in built.refused(out=theirs)
    assert sorted(path.name for path in theirs.rglob("*")) == ["data", "notes.txt"]
    assert "is a file" in built.refused(out=theirs / "data" / "notes.txt")
    built.write("out/data/notes.txt", b"mine")
    assert "data/notes.txt" in built.refused(size=800)


def test_a_folder_in_use_is_refused(built):
    whole = published(built.out)
    command = [*COMMAND, "build", built.recipe(size=800), "--out", built.out]
    with CorpusFolder.claim(built.out):
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "Another build" in result.stderr
    assert published(built.out) == whole


def test_a_moved_corpus_passes_its_audit_and_can_be_updated(built):
    moved = built.out.rename(built.folder / "moved [1]")
    shutil.rmtree(moved / ".work")
    assert corpora("audit", moved, "--recount").exit_code == 0
    assert "up to date" in built.build(out=moved).stdout


def test_the_output_is_not_read_as_input(project):
    project.write("news/a.jsonl", [prose(1)])
    project.source("news", path="news")
    project.build(out=project.folder / "news" / "out")
    assert "up to date" in project.build(out=project.folder / "news" / "out").stdout


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("victim", ["worker", "build"])
def test_a_killed_process_causes_no_hang_and_no_loss(project, many_texts, victim):
    project.source("big", many_texts)
    command = [*COMMAND, "build", project.recipe(), "--out", project.out, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        while build.poll() is None and not list(project.out.glob(".work/*/scan/*")):
            time.sleep(0.01)
        children = Path(f"/proc/{build.pid}/task/{build.pid}/children").read_text().split()
        workers = [c for c in children if b"popen_loky" in Path(f"/proc/{c}/cmdline").read_bytes()]
        os.kill(int(workers[0]) if victim == "worker" else build.pid, signal.SIGKILL)
        # The pipe closes only when every worker has gone too.
        errors = build.communicate(timeout=60)[1]
    assert build.returncode == (0 if victim == "worker" else -signal.SIGKILL), errors
    project.build()
    assert project.table("data")["text"].to_list() == many_texts
