"""What the terminal shows of a run: progress on stderr, results on stdout."""

import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import click
import humanize
from rich import progress as bars
from rich.console import Console

from corpora.cli.display import print_table
from train.job import Trained, Watcher
from train.shape import MINERVA_VOCABULARY

if TYPE_CHECKING:
    from corpora.slurm import Submitted
    from train.folder import Metrics
    from train.plan import Plan

_LOG_SECONDS = 30


class _Line(Watcher):
    """A live line on a terminal; in a log file, a line now and then."""

    def __init__(self, live: bars.Progress) -> None:
        self._live, self._logged = live, -float("inf")
        self._recent: deque[Metrics] = deque(maxlen=21)

    def start(self, plan: "Plan", step: int) -> None:
        self._steps = plan.steps
        self._say(
            f"{f'Resuming after step {step:,}:' if step else 'Training'} {plan.parameters:,} "
            f"parameters for {plan.steps:,} steps\n"
            f"with {plan.layout}, in {plan.precision} on {plan.hardware.name}."
        )
        waiting = "compiling" if plan.compile else "starting"
        self._task = self._live.add_task(waiting, total=plan.steps, completed=step)

    def step(self, metrics: "Metrics") -> None:
        self._recent.append(metrics)
        # Medians, so that the step that compiled does not count for long.
        seconds, rate, mfu = (
            statistics.median(row[key] for row in self._recent)
            for key in ("seconds", "tokens_per_second", "mfu")
        )
        step = metrics["step"]
        left = timedelta(seconds=round((self._steps - step) * seconds))
        line = (
            f"step {step:,}/{self._steps:,}  loss {metrics['loss']:.3f}  {rate:,.0f} tokens/s  "
            f"MFU {mfu:.0%}  {left} left"
        )
        self._live.update(self._task, completed=step, description=line)
        if self._live.disable and time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self._say(line)
        if "heldout_loss" in metrics:
            loss, bits = metrics["heldout_loss"], metrics["bits_per_byte"]
            self._say(f"step {step:,}: held-out loss {loss:.3f}, {bits:.3f} bits per byte")

    def _say(self, line: str) -> None:
        self._live.console.print(line, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def watching() -> Iterator[Watcher]:
    console = Console(stderr=True)
    columns = (bars.BarColumn(), "{task.description}")
    live = bars.Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
    with live:
        yield _Line(live)


def print_plan(plan: "Plan") -> None:
    run, hardware = plan.run, plan.hardware
    parameters = f"{plan.parameters:,} with this corpus's vocabulary of {plan.vocabulary:,}"
    if plan.vocabulary != MINERVA_VOCABULARY:
        parameters += f" ({run.model.parameters(MINERVA_VOCABULARY):,} with Minerva's)"
    modes = {"compiled": plan.compile, "activation checkpointing": plan.activation_checkpointing}
    facts = {
        "parameters": parameters,
        "steps": f"{plan.steps:,} of {run.batch_size:,} x {run.sequence_length:,} tokens",
        "tokens": f"{plan.steps * run.step_tokens:,}; epochs: {plan.epochs:,.2f}",
        "layout": f"{plan.layout}, on {hardware.name}",
        "micro-batches": f"{plan.micro_batches:,} a step, of size {plan.micro_batch_size}",
        "precision": ", ".join([plan.precision, *(name for name, on in modes.items() if on)]),
        "memory": f"about {humanize.naturalsize(plan.memory)} a device",
    }
    for name, value in facts.items():
        click.echo(f"{name:14} {value}")
    click.echo()
    print_table(
        ["section", "share", "tokens", "passes"],
        [
            [name, f"{section.share:.2f}%", f"{section.tokens:,}", f"{section.passes:,.2f}"]
            for name, section in plan.sections.items()
        ],
    )
    for obstacle in plan.obstacles:
        click.echo(f"\nIt cannot run here. {obstacle}")


def print_submitted(submitted: "Submitted | None") -> None:
    if submitted is None:
        click.echo("The run is finished; nothing to do.")
    else:
        click.echo(f"Submitted job {submitted.job}. Its output goes to {submitted.log}.")


def print_trained(trained: Trained) -> None:
    if trained.model is None:
        click.echo(f"Stopped. The same command goes on after step {trained.step:,}.")
        return
    last = trained.metrics
    if sections := last.get("sections"):
        print_table(
            ["held-out", "tokens", "loss", "bits per byte"],
            [
                [name, f"{row['tokens']:,}", f"{row['loss']:.4f}", f"{row['bits_per_byte']:.4f}"]
                for name, row in sections.items()
            ],
            ["by share", "", f"{last['heldout_loss']:.4f}", f"{last['bits_per_byte']:.4f}"],
        )
        click.echo()
    state = "Already finished" if trained.up_to_date else f"Trained {trained.step:,} steps"
    click.echo(f"{state}. The model is in {trained.model}.")
