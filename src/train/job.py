"""A run from start to end: plan, claim the folder, train here or in ranks, and report."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from corpora.errors import CorporaError, InputError
from train.corpus import TokenCorpus
from train.folder import Metrics, RunFolder
from train.hardware import Hardware
from train.launch import launch_ranks
from train.plan import Plan, plan_run, refuse_obstacles
from train.ranks import Ranks
from train.run import Run
from train.signals import stop_on_signals

_PLOT_SECONDS = 60


class Watcher:
    """Reports nothing. Subclass it to follow a run."""

    def start(self, plan: Plan, step: int) -> None:
        """Training is about to go on after `step`, which is 0 for a new run."""

    def step(self, metrics: Metrics) -> None:
        """A step is done. `metrics` is its line of metrics.jsonl."""


@dataclass(frozen=True)
class Trained:
    """Where a run stands."""

    path: Path
    step: int
    model: Path | None
    """The exported model; None if the run was stopped before its end."""
    metrics: Metrics
    """The last line of metrics.jsonl."""
    up_to_date: bool = False
    """Whether it was already finished, so that nothing was trained."""
    signal: int | None = None
    """The signal that stopped it, if one did."""


def run_path(out: str | os.PathLike[str]) -> Path:
    if "://" in str(out):
        raise InputError(f"{out}: a run is written to a local folder. Give --out a path.")
    return Path(out).absolute()


def train_model(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    allow_changes: bool = False,
    watcher: Watcher | None = None,
    slurm_nodes: int | None = None,
) -> Trained:
    """Train a run's model in the folder `out`, or go on from its last checkpoint.

    `allow_changes` lets the length, schedule and optimizer settings differ from the checkpoint's.
    `slurm_nodes` is for a call inside a Slurm job: the ranks are spread over that many nodes.
    Raises `InputError` for a wrong run file, corpus or folder; `CorporaError` if training fails.
    """
    plan, path = plan_run(run, Hardware.here(slurm_nodes or 1)), run_path(out)
    refuse_obstacles(plan)
    try:
        with RunFolder.claim(path) as folder:
            step, finished = folder.position(plan, allow_changes)
            signals: list[int] = []
            if not finished:
                TokenCorpus(Path(plan.corpus)).verify()
                folder.prepare(plan, step)
                with (
                    stop_on_signals(folder.stop) as signals,
                    _reports(plan, folder, step, watcher or Watcher()) as tell,
                ):
                    _train(plan, folder, tell, slurm_nodes is not None)
                folder.stop.unlink(missing_ok=True)
            done = folder.model.exists()
            return Trained(
                path,
                step=plan.steps if done else max(folder.saved_steps(), default=0),
                model=folder.model if done else None,
                metrics=next(reversed(folder.read_metrics()), {}),
                up_to_date=finished,
                signal=signals[0] if signals and not done else None,
            )
    except OSError as error:
        raise CorporaError.of_disk(error, path) from None


def _train(plan: Plan, folder: RunFolder, tell: Callable[[Metrics], None], in_job: bool) -> None:
    if plan.layout.engine == "torch" and plan.layout.ranks == 1:
        from train.loop import run_rank

        run_rank(plan, folder, Ranks(torch.device(plan.hardware.device)), tell)
    else:
        launch_ranks(plan, folder, tell, in_job)


@contextmanager
def _reports(
    plan: Plan, folder: RunFolder, step: int, watcher: Watcher
) -> Iterator[Callable[[Metrics], None]]:
    """Passes each step's metrics to the watcher, TensorBoard and the plot."""
    from train.charts import Board, plot_losses

    watcher.start(plan, step)
    board = Board(folder.path / "tensorboard", step) if plan.run.tensorboard else None
    rows, plotted = folder.read_metrics(), time.monotonic()

    def tell(metrics: Metrics) -> None:
        nonlocal plotted
        rows.append(metrics)
        watcher.step(metrics)
        if board:
            board.add(metrics)
        if time.monotonic() - plotted > _PLOT_SECONDS:
            plot_losses(rows, folder.path / "loss.png")
            plotted = time.monotonic()

    try:
        yield tell
    finally:
        if board:
            board.close()
        if rows:
            plot_losses(rows, folder.path / "loss.png")
