"""The `corpora` command. Subcommands import their libraries only when they run."""

from importlib.metadata import entry_points
from typing import Any, cast

import click

from corpora.cli.audit import audit, plan
from corpora.cli.corpus import build, clean, init, status
from corpora.cli.provenance import diff, explain, export, withdraw
from corpora.cli.sections import sections
from corpora.errors import CorporaError
from corpora.garbage import seldom_collected

_PLUGINS = "corpora.commands"


class _Commands(click.Group):
    """Ours, and those that other packages name as entry points."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(entry_points(group=_PLUGINS).names)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            for entry in entry_points(group=_PLUGINS, name=cmd_name):
                return cast(click.Command, entry.load())
        return super().get_command(ctx, cmd_name)

    @seldom_collected()
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CorporaError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="corpora")
def main() -> None:
    """Build representative pretraining corpora, prove what went in, and train on them.

    \b
    Example:
      corpora build pipelines/demo.yaml --out out/demo
      corpora audit out/demo
    """


for command in (init, plan, build, status, clean, audit, explain, withdraw, diff, export, sections):
    main.add_command(command)
