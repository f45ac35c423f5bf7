"""Submitting a measuring command to Slurm."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from corpora.errors import InputError

if TYPE_CHECKING:
    from corpora.resources import Slurm

slurm_file = click.option(
    "--slurm", metavar="FILE", help="Submit it as a job, with the `slurm` block of this YAML file."
)


def submit_from_file(file: str, out: str | None, as_json: bool) -> None:
    from corpora.resources import Slurm
    from corpora.settings import read_yaml

    data = read_yaml(Path(file))
    if not isinstance(data, dict) or "slurm" not in data:
        raise InputError(
            f"{file} has no `slurm` block. Add one, such as `slurm: {{partition: gpu, gpus: 1}}`."
        )
    if out is None:
        raise click.UsageError("--slurm needs --out.")
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    slurm = Slurm.checked(data["slurm"], f"{file}: slurm").model_copy(update={"nodes": 1})
    submit_this_command(slurm, Path(f"{out}.sh"), as_json)


def submit_this_command(slurm: "Slurm", script: Path, as_json: bool) -> None:
    """The job runs the same command in the same folder, without --slurm."""
    from corpora.cli.display import print_json
    from corpora.slurm import submit

    context = click.get_current_context()
    words, arguments = [str(context.command.name)], []
    for parameter in context.command.params:
        value = context.params[str(parameter.name)]
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(parameter, click.Argument):
                arguments.append(str(item))
            elif parameter.name != "slurm" and item is not None and item is not False:
                words.append(parameter.opts[0] + ("" if item is True else f"={item}"))
    submitted = submit(slurm, [*words, "--", *arguments], script.absolute(), Path.cwd())
    if as_json:
        print_json(submitted)
    else:
        click.echo(f"Submitted job {submitted.job}. Its output goes to {submitted.log}.")
