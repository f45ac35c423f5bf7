"""Workers that die, disks that fill, interruptions, and inputs made to exhaust a machine."""

import errno
import json
import os
import resource
import signal
import subprocess
from functools import partial

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from runs import wait_until
from samples import COMMAND, FATAL_BLOCK, corpora, jsonl, processes_with, prose, published

from corpora.errors import secrets_in, without_secrets


@pytest.fixture
def pooled(project, monkeypatch):
    monkeypatch.setattr("corpora.engine.local.IN_PROCESS_BYTES", 0)
    project.write("fatal.py", FATAL_BLOCK.encode())
    steps = [{"block": "fatal.py:Fatal", "options": {"lives": str(project.write("deaths", b""))}}]
    project.source("good", [prose(n) for n in range(50)])
    project.source("bad", [prose(-n) for n in range(1, 50)], steps=steps)
    return project


@pytest.mark.slow
def test_a_task_that_keeps_dying_is_named_and_one_that_stops_is_forgiven(pooled):
    pooled.write("deaths", b"xxxx")
    message = pooled.refused(1, workers=2)
    assert "bad.jsonl, from row 1 killed its worker 3 times" in message
    status = corpora("status", pooled.out)
    assert status.exit_code == 1 and "its worker died (3 of 3 tries)" in status.stdout
    pooled.build(workers=2)
    assert pooled.outcomes() == ["selected"] * 99 and not (pooled.folder / "deaths").read_bytes()


def test_status_names_a_failed_task_and_clean_frees_the_working_files(project):
    project.source("cut", jsonl(map(prose, range(20)))[:-50])
    project.refused()
    status = json.loads(corpora("status", project.out, "--json").stdout)
    (failure,) = status["failures"]
    assert (status["state"], failure["stage"]) == ("failed", "scan") and "truncated" in failure[
        "error"
    ]
    project.write("cut.jsonl", map(prose, range(20)))
    project.build()
    assert "is finished" in corpora("status", project.out).stdout
    assert corpora("clean", project.out).exit_code == 0
    assert sum(path.stat().st_size for path in project.out.glob(".work/**/*")) < 10_000
    assert "up to date" in project.build().stdout
    assert corpora("clean", project.folder).exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process(project, sign):
    project.write("slow.py", FATAL_BLOCK.replace("return data", "time.sleep(600)").encode())
    steps = [{"block": "slow.py:Fatal", "options": {"lives": str(project.write("deaths", b""))}}]
    for name in "ab":
        project.source(name, prose(name, 800_000).encode(), path=f"{name}.html", steps=steps)
    command = [*COMMAND, "build", project.recipe(), "--out", project.out, "--workers", "2"]
    marked = os.environ | {"MARK": str(project.out)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=marked, start_new_session=True
    ) as build:
        wait_until(lambda: len(processes_with(project.out)) >= 6, 60)
        (os.killpg if sign == signal.SIGINT else os.kill)(build.pid, sign)
        errors = build.communicate(timeout=30)[1]
    assert build.returncode == 1 and "Stopped" in errors and "Traceback" not in errors
    wait_until(lambda: not processes_with(project.out), 5)
    assert "interrupted" in corpora("status", project.out).stdout


@pytest.mark.slow
@pytest.mark.parametrize("room", [300, 20_000, 150_000])
def test_a_full_disk_keeps_the_old_corpus(project, room):
    project.source("news", map(prose, range(20)))
    project.build()
    before = published(project.out)
    project.write("news.jsonl", map(prose, range(500)))
    command = [*COMMAND, "build", project.recipe(), "--out", project.out]
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill)
    assert run.returncode == 1 and "free space" in run.stderr and "Traceback" not in run.stderr
    assert published(project.out) == before
    project.build()
    project.build(out=project.folder / "clean")
    assert published(project.out) == published(project.folder / "clean")


def bomb(pattern, times=3000):
    return pa.compress(pattern * (2**20 // len(pattern)), "zstd", asbytes=True) * times


def parquet_bomb():
    table = pa.table({"text": ["a" * 2**24]})
    with pq.ParquetWriter(
        sink := pa.BufferOutputStream(), table.schema, compression="zstd"
    ) as writer:
        for _ in range(40):
            writer.write(table)
    return sink.getvalue().to_pybytes()


ALIASES = "name: [&a0 [x, x], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(60)) + "]"
HOSTILE = {
    "line.jsonl.zst": (lambda: bomb(b"a"), "200 times its size"),
    "blank.jsonl.zst": (lambda: bomb(b"\n"), "200 times its size"),
    "fewer.jsonl.zst": (lambda: bomb(b"\n", 400), "no documents"),
    "rows.csv.zst": (lambda: bomb(b"text\n1\n"), "200 times its size"),
    "book.txt.zst": (lambda: bomb(b"a"), "over 32 MiB"),
    "pages.parquet": (parquet_bomb, "200 times its size"),
    "deep.jsonl": (lambda: b'{"text": ' + b"[" * 10**7 + b"\n", "recursion limit"),
    "recipe.yaml": (ALIASES.encode, "aliases expand"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_input_is_refused_quickly_under_a_memory_cap(project, name):
    content, message = HOSTILE[name]
    project.source("in", path=name)
    command = [*COMMAND, "build", project.recipe(), "--out", project.out, "--workers", "1"]
    project.write(name, content())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert run.returncode == 2 and message in run.stderr, run.stderr


def test_a_fault_of_the_disk_blames_no_document(project, monkeypatch):
    def stale(self, stream):
        raise OSError(errno.ESTALE, "stale")

    project.source("books", prose(1).encode(), path="a.txt")
    with monkeypatch.context() as patch:
        patch.setattr("corpora.read.files.InputFile.unpacked", stale)
        assert "Check the file and its disk" in project.refused()
    project.build()
    (project.out / ".work" / "published.json").write_text("{")
    assert "up to date" in project.build().stdout


def test_remote_output_is_not_read_as_input(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    store = fsspec.filesystem("memory")
    store.pipe({"/faults/a.jsonl": jsonl([prose(1)]), "/faults/.old/a.jsonl": jsonl([prose(2)])})
    project.source("news", path="memory://faults")
    project.build(out="memory://faults/corpus")
    assert "up to date" in project.build(out="memory://faults/corpus").stdout
    assert (
        json.loads(store.cat("/faults/corpus/manifest.json"))["sources"]["news"]["documents"] == 1
    )


@pytest.mark.parametrize(
    "url", ["s3://id:se/cret@b/x", "abfs://c/x?sig=se/cret", "http://a:se%2Fcret@h:80/x"]
)
def test_secrets_are_recognised_in_any_scheme(url):
    assert "cret" not in without_secrets(f"cannot list {url}.")
    assert any("se/cret" in secret for secret in secrets_in([url]))
    assert without_secrets(plain := "http://h:80/a@b s3://b/part-?.jsonl") == plain
