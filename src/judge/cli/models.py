"""`corpora eval` and `corpora generate`."""

from typing import Any

import click

import judge
from corpora.cli.options import as_json
from judge.cli.options import needs, show, validated
from judge.cli.slurm import slurm_file, submit_from_file

models = click.argument("models", metavar="MODEL...", nargs=-1, required=True)


@click.command("eval")
@models
@click.option(
    "--tasks",
    multiple=True,
    help="ita-bench, lm-eval's tasks, task folders or files of questions, separated by commas.  "
    "[default for Italian: ita-bench]",
)
@click.option("--out", metavar="FILE", help="A table of the scores. With it, a rerun resumes.")
@click.option("--limit", type=click.IntRange(1), help="Only each task's first questions.")
@click.option("--batch-size", type=click.IntRange(1), default=16, show_default=True)
@click.option(
    "--dtype",
    type=click.Choice(["auto", "float32", "bfloat16", "float16"]),
    default="auto",
    show_default=True,
)
@click.option("--language", help="Of local files of questions.  [default: the models', or it]")
@slurm_file
@as_json
@needs("judge")
def evaluate(
    models: tuple[str, ...],
    tasks: tuple[str, ...],
    out: str | None,
    slurm: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score models on benchmarks, side by side.

    A MODEL is a run's folder, a Hugging Face folder or a hub name; NAME=MODEL names it.

    \b
    Example:
      corpora eval out/run sapienzanlp/Minerva-350M-base-v1.0 --tasks ita-bench,xcopa_it
    """
    if slurm:
        return submit_from_file(slurm, out, as_json)
    from corpora.cli import display
    from corpora.tables import WRITTEN_ENDINGS
    from judge.models import common_language, find_models
    from judge.report import tables

    names = [name.strip() for given in tasks for name in given.split(",") if name.strip()]
    found = find_models(models)
    if not options["language"] and any(name.lower().endswith(WRITTEN_ENDINGS) for name in names):
        language = common_language(found)
        click.echo(f"Local questions are asked in '{language}'; --language changes that.", err=True)
    with display.progress() as progress:
        scores = judge.evaluate_models(found, names, out, progress=progress, **options)
    rows = [score.row() for score in scores]
    return display.print_json(rows) if as_json else show(tables.benchmarks(rows))


@click.command()
@models
@click.option("--out", required=True, metavar="FILE", help="The table of texts. A rerun resumes.")
@click.option(
    "--prompts",
    metavar="SET",
    help="paper, wide, paper-en, wide-en or a file.  [default: the paper's]",
)
@click.option("--samples", type=int, help="Texts for each task.  [default: the set's own]")
@click.option("--max-tokens", type=int, help="The longest text.  [default: 256]")
@click.option("--temperature", type=float, help="[default: 0.8]")
@click.option("--top-p", type=float, help="[default: 0.95]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--batch-size", type=int, help="Texts written at once.  [default: 50]")
@slurm_file
@as_json
@needs("judge")
def generate(
    models: tuple[str, ...], out: str, slurm: str | None, as_json: bool, **options: Any
) -> None:
    """Have models write texts for a set of tasks.

    A MODEL is a run's folder, a Hugging Face folder or a hub name; NAME=MODEL names it.

    \b
    Example:
      corpora generate balanced=out/run-a web=out/run-b --prompts wide --out texts.jsonl
    """
    settings = validated(judge.Generation, **options)
    if slurm:
        return submit_from_file(slurm, out, as_json)
    from corpora.cli import display

    with display.progress() as progress:
        texts = judge.generate_texts(models, out, settings, progress=progress)
    if as_json:
        return display.print_json({"path": out, "texts": len(texts)})
    return click.echo(f"Wrote {len(texts):,} texts to {out}, on prompts in '{texts[0].language}'.")
