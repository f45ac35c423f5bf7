"""The `corpora` command. Subcommands import their libraries only when they run."""

from typing import Any

import click

from corpora.cli.corpus import audit, build
from corpora.errors import CorporaError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CorporaError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="corpora")
def main() -> None:
    """Build representative pretraining corpora, and prove what went in.

    \b
    Example:
      corpora build pipelines/demo.yaml --out out/demo
      corpora audit out/demo
    """


main.add_command(build)
main.add_command(audit)
