"""Slurm, Ray and S3, each real and on the loopback interface."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import fsspec
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from runs import wait_until
from samples import (
    COMMAND,
    FATAL_BLOCK,
    corpora,
    jsonl,
    processes_with,
    prose,
    published,
    rewritten,
    serving,
)
from slurm_cluster import ask, free_port, needs_slurm, slurm_cluster
from werkzeug.serving import make_server

pytestmark = pytest.mark.slow
PASSWORD = "sesamo-7Q"
SETTINGS = {"design": {"press": 50, "legal": 50}, "heldout": "2%", "slurm": {"partition": "main"}}


@pytest.fixture
def sources(project):
    project.out = project.folder / "a corpus"
    texts = [prose(n, 30 + n % 90) for n in range(900)]
    project.source("news", [*texts[:400], rewritten(texts[89], 1)])
    project.source("laws", texts[400:800], section="legal")
    project.write("served/more.jsonl", texts[800:])
    with serving(project.folder / "served", PASSWORD) as address:
        project.source("served", path=f"http://me:{PASSWORD}@{address}/more.jsonl")
        yield project


def same_as_local(project, out, **settings):
    project.build(out=project.folder / "local", **SETTINGS | settings)
    assert published(out) == published(project.folder / "local")


def run_on(executor, project, **settings):
    """One task kills its worker once, and the build must not mind."""
    project.write("fatal.py", FATAL_BLOCK.encode())
    project.write("deaths", b"x")
    options = {"lives": str(project.folder / "deaths")}
    project.sources[1]["steps"] = [{"block": "fatal.py:Fatal", "options": options}]
    command = [*COMMAND, "build", project.recipe(**SETTINGS | settings), "--out", project.out]
    run = subprocess.run(
        [*command, "--executor", executor, "--workers", "2"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    status = json.loads(corpora("status", project.out, "--json").stdout)
    assert (status["state"], status["executor"]) == ("finished", executor)
    assert "laws.jsonl" in status["failures"][0]["input"]
    files = [path for path in project.out.rglob("*") if path.is_file()]
    assert PASSWORD not in run.stderr and not any(
        PASSWORD.encode() in f.read_bytes() for f in files
    )
    same_as_local(project, project.out, **settings)


@needs_slurm
def test_slurm(sources, tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm")):
        run_on("slurm", sources)
        assert "JobName=corpora-build" in ask("scontrol", "show", "jobs")

        sources.write("fatal.py", FATAL_BLOCK.replace("return data", "time.sleep(600)").encode())
        command = [
            *COMMAND,
            "build",
            sources.recipe(**SETTINGS),
            "--out",
            sources.out,
            "--executor",
            "slurm",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as build:
            wait_until(lambda: list(sources.out.glob(".work/stages/scan/*.started")), 60)
            assert "is running" in corpora("status", sources.out).stdout
            build.send_signal(signal.SIGINT)
        wait_until(lambda: not ask("squeue", "-h") and not processes_with(sources.out), 60)

        settings = SETTINGS | {"slurm": {"partition": "none"}}
        refused = corpora(
            "build", sources.recipe(**settings), "--out", sources.out, "--executor", "slurm"
        )
        assert refused.exit_code == 1 and "`slurm` block" in refused.stderr


@contextmanager
def ray_cluster(monkeypatch):
    # With this, Ray keeps to the loopback address and does not look for another.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        options = [
            "--head",
            "--block",
            f"--port={port}",
            "--node-ip-address=127.0.0.1",
            "--num-cpus=2",
        ]
        options += ["--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={folder}"]
        options += ["--object-store-memory=100000000", "--no-monitor", "--memory=8000000000"]
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as head:
            try:
                wait_until(lambda: list(Path(folder).glob("*/sockets/raylet")), 60)
                yield f"127.0.0.1:{port}", Path(folder)
            finally:
                head.terminate()
                head.wait()
                for process in processes_with(folder):
                    os.kill(process, signal.SIGKILL)


def test_ray(sources, monkeypatch):
    with ray_cluster(monkeypatch) as (address, folder):
        run_on("ray", sources, ray={"address": address, "memory": "1G"})
        logs = [path for path in folder.rglob("*") if path.is_file()]
        assert logs and not any(PASSWORD.encode() in path.read_bytes() for path in logs)


class Flaky:
    """S3 behind a proxy that fails on request."""

    def __init__(self):
        self.inner, self.fails = (
            DomainDispatcherApplication(create_backend_app),
            lambda request: False,
        )

    def __call__(self, request, respond):
        if not self.fails(request):
            return self.inner(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond("502 Bad Gateway", [("Content-Length", "0")])
        return []


@pytest.fixture
def s3(monkeypatch, tmp_path):
    server = make_server("127.0.0.1", 0, proxy := Flaky(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_MAX_ATTEMPTS": "1"}
    variables |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}", "NO_PROXY": "127.0.0.1"}
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("corpora.remote.PAUSES", (0, 0, 0))
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    (store := fsspec.filesystem("s3")).mkdir("data")
    yield store, proxy
    server.shutdown()


def test_s3(project, s3):
    store, proxy = s3
    store.pipe(
        {"data/in/a.jsonl": jsonl(map(prose, range(200))), "data/in/b.txt": prose(-1).encode()}
    )
    project.source("news", path="s3://data/in")
    project.source("laws", [prose(n) for n in range(300, 500)], section="legal")
    requests = iter(range(10**6))
    proxy.fails = lambda request: next(requests) % 7 == 0
    project.build(out=(out := "s3://data/corpus"), **SETTINGS)
    proxy.fails = lambda request: False
    store.invalidate_cache()
    store.get(f"{out}/", str(copy := project.folder / "copy"), recursive=True)
    (copy / ".made-by-corpora").unlink()
    same_as_local(project, copy)
    assert "up to date" in project.build(out=out, **SETTINGS).stdout

    # While the store is out of reach, no document is blamed and the old corpus stays.
    store.pipe("data/in/b.txt", prose(-2).encode())
    for part in ("b.txt", ".next"):
        proxy.fails = lambda request, part=part: part in request["PATH_INFO"]
        assert "cannot be reached" in project.refused(1, out=out, **SETTINGS)
        proxy.fails = lambda request: False
        assert "same content" in corpora("diff", out, copy).stdout
        assert corpora("audit", out).exit_code == 0
    project.build(out=out, **SETTINGS | {"heldout": 0})
    assert corpora("audit", out).exit_code == 0
    assert (
        corpora("explain", out, "--text", project.write("q.txt", prose(-2).encode())).exit_code == 0
    )
    assert "Freed" in corpora("clean", out).stdout
    store.invalidate_cache()
    store.rm(store.glob(f"{out}/data/press/*")[0])
    assert corpora("audit", out).exit_code == 1
    store.pipe("data/theirs/notes.txt", b"Mine")
    assert "no build made" in project.refused(out="s3://data/theirs")
