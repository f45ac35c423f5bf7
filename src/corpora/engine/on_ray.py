"""Stages on a Ray cluster, through datatrove's executor."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from datatrove.executor import RayPipelineExecutor

from corpora.engine.cluster import ClusterExecutor, Jobs
from corpora.engine.job import SECRETS
from corpora.errors import CorporaError, InputError, require_extra
from corpora.resources import Ray

_PASSED = ("AWS_", "HF_", "FSSPEC_")
_LONGEST_WAIT = 600


class _Pipeline(RayPipelineExecutor):  # type: ignore[misc]
    def save_executor_as_json(self, indent: int = 4) -> None:
        """It would hold the passwords."""

    def run_quietly(self) -> None:
        with suppress(Exception):  # What it leaves undone is tried again, or reported.
            self.run()


class RayExecutor(ClusterExecutor):
    def __init__(
        self, work: Path, workers: int | None, secrets: Sequence[str], settings: Ray
    ) -> None:
        require_extra("ray", "ray")
        import ray

        self._settings, self._connected_here = settings, not ray.is_initialized()
        self._threads: list[threading.Thread] = []
        if self._connected_here:
            _connect(settings.address)
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        room = [
            min(own.get("CPU", 0) // settings.cpus, own.get("memory", 0) // settings.memory_bytes)
            for own in (node["Resources"] for node in nodes if node["Alive"])
        ]
        super().__init__(work, workers or max(int(sum(room)), 1), secrets)
        # With `workers` given, the cluster may be one that grows on demand.
        if not any(room) and not workers:
            self.close(kill=True)
            raise InputError("No Ray node has the `cpus` and `memory` of one job. Lower them.")

    def _start(self, folder: Path, jobs: int) -> Callable[[], bool]:
        settings = self._settings
        # A Ray worker has the environment of `ray start`, and not that of this command.
        variables = {name: value for name, value in os.environ.items() if name.startswith(_PASSED)}
        pipeline = _Pipeline(
            [Jobs(folder, variables | {SECRETS: json.dumps(self._secrets)})],
            tasks=jobs,
            workers=self.workers,
            logging_dir=str(folder),
            cpus_per_task=settings.cpus,
            mem_per_cpu_gb=settings.memory_bytes / settings.cpus / 2**30,
            time=settings.seconds,
        )
        self._threads.append(thread := threading.Thread(target=pipeline.run_quietly, daemon=True))
        thread.start()
        last_active = time.monotonic()

        def is_running() -> bool:
            """datatrove waits for ever for a job whose actor could not start."""
            nonlocal last_active
            if len(list(folder.glob("*.log"))) > len(list(folder.glob("*.ended"))):
                last_active = time.monotonic()
            return thread.is_alive() and time.monotonic() < last_active + _LONGEST_WAIT

        return is_running

    def close(self, kill: bool) -> None:
        import ray

        for thread in () if kill else self._threads:
            thread.join(30)
        if self._connected_here:
            ray.shutdown()
        super().close(kill)


def _connect(address: str | None) -> None:
    import ray

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address or "auto", log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionError:
        raise CorporaError(
            f"No Ray cluster answers{f' at {address}' if address else ''}. Start one with "
            "`ray start --head`, or set `ray: {address: HOST:PORT}` in the recipe."
        ) from None
