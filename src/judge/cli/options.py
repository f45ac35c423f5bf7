"""A measuring command's checks before its work, and its tables after."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from corpora.errors import CorporaError, require_extra

if TYPE_CHECKING:
    from corpora.settings import Settings
    from judge.report.tables import Table

_S = TypeVar("_S", bound="Settings")
_EXTRAS = {
    "stats": ("scipy", "matplotlib"),
    "judge": ("torch", "transformers", "lm_eval", "openai", "scipy"),
}


def needs(extra: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Check that an extra is installed, quieten its libraries, and explain a failed write."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def checked(**arguments: Any) -> None:
            require_extra(extra, *_EXTRAS[extra])
            os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
            os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
            try:
                command(**arguments)
            except BrokenPipeError:
                raise
            except OSError as error:
                raise CorporaError.of_disk(error, "A file") from None

        return checked

    return decorate


def validated(block: type[_S], **options: Any) -> _S:
    """Settings from a command's options."""
    return block.checked({k: v for k, v in options.items() if v is not None}, "options")


def show(*tables: "Table") -> None:
    from corpora.cli.display import print_table

    for table in tables:
        click.secho(table.title, bold=True)
        print_table(table.headers, table.rows, labels=table.labels)
        click.echo(f"{table.note}\n" if table.note else "")


def warn(*lines: str) -> None:
    for line in lines:
        click.secho(line, fg="red", bold=True)
