"""`corpora study`."""

from pathlib import Path

import click

import judge
from corpora.cli.options import as_json, slurm_nodes
from corpora.errors import InputError
from judge.cli.options import needs, show, warn
from judge.cli.slurm import submit_this_command
from judge.study import STEPS


@click.command()
@click.argument("study_file", metavar="STUDY")
@click.option("--out", required=True, metavar="DIR", help="The study's folder. A rerun resumes.")
@click.option("--until", type=click.Choice(STEPS), default=STEPS[-1], help="The last step to take.")
@click.option("--workers", type=click.IntRange(1), help="For the builds.  [default: all cores]")
@click.option("--slurm", is_flag=True, help="Submit it as a job that requeues itself.")
@slurm_nodes
@as_json
@needs("judge")
def study(
    study_file: str,
    out: str,
    until: str,
    workers: int | None,
    slurm: bool,
    slurm_nodes: int | None,
    as_json: bool,
) -> None:
    """Build corpora, train on them, measure the models, and report which corpus is better.

    \b
    Example:
      corpora study pipelines/demo-study.yaml --out out/demo-study
    """
    from corpora.disk import claimed

    settings = judge.Study.load(study_file)
    if slurm:
        settings.recipes()
        if not (resources := settings.slurm or settings.load_run().slurm):
            raise InputError(
                f"{study_file}: --slurm needs a `slurm` block, here or in the run file."
            )
        with claimed(Path(out), "study"):
            pass
        return submit_this_command(resources, Path(out, "slurm.sh"), as_json)
    from corpora.cli import display
    from judge.report import tables

    with display.progress() as progress:
        findings = judge.run_study(
            settings, out, until=until, workers=workers, progress=progress, slurm_nodes=slurm_nodes
        )
    if as_json:
        return display.print_json(findings)
    if not findings.verdict:
        return click.echo(f"Done up to the step '{until}'. Without --until, the command goes on.")
    show(*tables.bits(findings.bits))
    warn(*(tables.doubts(findings.ratings) if findings.ratings else ()), *findings.cautions)
    for line, sentences in zip(findings.verdict, findings.evidence.values(), strict=True):
        click.secho(line, bold=True)
        click.echo("".join(f"  {sentence}\n" for sentence in sentences), nl=False)
    return click.echo(f"\nThe report is {Path(out, 'report.html')}.")
