"""What the terminal shows: progress on stderr, results on stdout."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
import humanize
from pydantic_core import to_json
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from corpora.errors import listing
from corpora.progress import Progress

if TYPE_CHECKING:
    from corpora.audit.summary import Summary

_ALWAYS_SHOWN = ("rejected", "duplicate", "surplus", "selected")
_OUTCOMES = ("unreadable", "withdrawn", "rejected", "duplicate", "heldout", "surplus", "selected")
_LOG_SECONDS = 30


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display

    def start(self, stage: str, total: int) -> None:
        self._task = self._display.add_task(stage, total=total, items=False)

    def count(self, stage: str, total: int) -> None:
        self._task = self._display.add_task(stage, total=total, items=True)

    def advance(self, amount: int) -> None:
        self._display.advance(self._task, amount)


class _Lines(Progress):
    """For a log file: a line now and then."""

    def start(self, stage: str, total: int) -> None:
        self._stage, self._total, self._done = stage, total, 0
        self._started = self._reported = time.monotonic()
        self._items = False

    def count(self, stage: str, total: int) -> None:
        self.start(stage, total)
        self._items = True

    def advance(self, amount: int) -> None:
        self._done += amount
        now = time.monotonic()
        rate = self._done / max(now - self._started, 1e-6)
        if self._done >= self._total:
            state = f"done in {now - self._started:.1f} s"
        elif now - self._reported >= _LOG_SECONDS:
            left = humanize.naturaldelta((self._total - self._done) / rate)
            speed = f"{rate:,.1f}" if self._items else humanize.naturalsize(rate)
            state = f"{self._done / self._total:.0%}, {speed}/s, {left} left"
        else:
            return
        self._reported = now
        click.echo(f"{self._stage}: {state}", err=True)


class _Rate(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        seconds = task.finished_time or task.elapsed
        if task.fields["items"]:
            return Text(f"{task.completed:,.0f}/{task.total:,.0f}")
        worth_showing = seconds and task.completed >= 1e6
        return Text(f"{task.completed / (seconds or 1) / 1e6:,.1f} MB/s" if worth_showing else "")


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars on a terminal, plain lines elsewhere."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        _Rate(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=console, speed_estimate_period=600) as display:
        yield _Bars(display)


def printable(text: str) -> str:
    """Text from the data, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def print_json(result: Any) -> None:
    click.echo(to_json(result, indent=2))


def print_table(
    headers: list[str], rows: list[list[str]], total: list[str] | None = None, labels: int = 1
) -> None:
    """Print a table whole, however narrow the terminal, with its cells as plain text."""
    table = Table(box=box.SIMPLE, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.show_footer = total is not None
    for number, header in enumerate(headers):
        footer = Text(total[number] if total else "")
        table.add_column(Text(header), footer, justify="right" if number >= labels else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=1000).print(table)


def print_summary(summary: "Summary") -> None:
    sections = summary.sections
    present = {outcome for section in sections for outcome in section.outcomes}
    outcomes = [outcome for outcome in _OUTCOMES if outcome in present or outcome in _ALWAYS_SHOWN]
    counts = [[s.read, *(s.outcomes.get(o, 0) for o in outcomes), s.tokens] for s in sections]
    print_table(
        ["section", "read", *outcomes, "tokens", "share", "target"],
        [
            [s.section, *(f"{n:,}" for n in row), f"{s.share:.2f}%", _percent(s.target)]
            for s, row in zip(sections, counts, strict=True)
        ],
        ["total", *(f"{sum(column):,}" for column in zip(*counts, strict=True)), "", ""],
    )
    click.echo()
    if summary.unique_tokens != summary.tokens:
        click.echo(f"Unique tokens, without repeats: {summary.unique_tokens:,}")
    if summary.rejections:
        reasons = (f"{reason} {count:,}" for reason, count in summary.rejections.items())
        click.echo(f"Rejected by: {listing(reasons, 8)}")
    for note in summary.notes:
        click.echo(printable(note))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2f}%"
