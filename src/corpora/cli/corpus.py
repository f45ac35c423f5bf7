"""The commands that make a corpus."""

import signal
from typing import Any

import click

import corpora
from corpora.cli.options import as_json, workers
from corpora.errors import CorporaError, without_secrets


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--out", metavar="FILE", help="The recipe's file.  [default: DIR/recipe.yaml]")
@click.option("--language", metavar="CODE", help="The corpus's language.  [default: the files']")
@as_json
def init(folder: str, out: str | None, language: str | None, as_json: bool) -> None:
    """Look at a folder of sources, and write a commented recipe for it.

    With under 24 MB of files, it also tries whether they can meet the design.

    \b
    Example:
      corpora init delivery/
      corpora build delivery/recipe.yaml --out out/corpus
    """
    from corpora.cli import display

    with display.progress() as progress:
        draft = corpora.init_recipe(folder, out, language=language, progress=progress)
    if as_json:
        display.print_json(draft)
        return
    rows = [[s.name, s.section, s.kind, f"{s.files:,}"] for s in draft.sources]
    display.print_table(["source", "section", "kind", "files"], rows, labels=3)
    click.echo("\n".join(["", *draft.notes]))
    click.echo(
        f"Wrote {draft.path}. Read it, then run:\n  corpora plan {draft.path}\n"
        f"  corpora build {draft.path} --out out/corpus"
    )


_work = click.option("--work", metavar="DIR", help="Where a corpus for object storage is built.")


@click.command()
@click.argument("recipe")
@click.option(
    "--out", required=True, metavar="DIR", help="The corpus's folder, or s3://BUCKET/PATH."
)
@workers
@click.option(
    "--executor",
    type=click.Choice(["local", "slurm", "ray"]),
    default="local",
    help="Where the stages run.",
)
@_work
@as_json
def build(recipe: str, out: str, as_json: bool, **options: Any) -> None:
    """Build a corpus from a recipe, or resume it, or update it.

    \b
    Example:
      corpora build pipelines/demo.yaml --out out/demo --workers 4
    """
    from corpora.cli import display

    # As on Ctrl-C, so that jobs on a cluster are cancelled.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with display.progress() as progress:
            built = corpora.build_corpus(recipe, out, progress=progress, **options)
    except KeyboardInterrupt:
        raise CorporaError("Stopped. Finished work is kept; the same command goes on.") from None
    finally:
        signal.signal(signal.SIGTERM, before)
    out = without_secrets(out)
    if as_json:
        display.print_json({"path": out, "up_to_date": built.up_to_date, "summary": built.summary})
        return
    display.print_summary(built.summary)
    click.echo(f"{out} is up to date; nothing to do." if built.up_to_date else f"Built {out}.")


@click.command()
@click.argument("out", metavar="DIR")
@_work
@as_json
def status(out: str, work: str | None, as_json: bool) -> None:
    """Show a build's stages, progress and failed tasks; exit 1 if it failed.

    \b
    Example:
      corpora status out/demo
    """
    from corpora.cli import display

    found = corpora.build_status(out, work=work)
    if as_json:
        display.print_json(found)
    else:
        rows = [
            [
                s.stage,
                f"{s.done:,} of {s.tasks:,}",
                f"{s.bytes_done / s.bytes:.0%}",
                f"{s.seconds:,.1f}",
            ]
            for s in found.stages
        ]
        if rows:
            display.print_table(["stage", "tasks", "done", "seconds"], rows)
        for task in found.failures:
            click.echo(display.printable(f"{task.stage}, {task.input}: {task.error}"))
        advice = " The same command goes on from there." * (found.state == "interrupted")
        click.echo(
            f"The build ({found.executor}) is {found.state}.{advice}".replace("is failed", "failed")
        )
        if found.error:
            click.echo(found.error)
    raise SystemExit(1 if found.state == "failed" else 0)


@click.command()
@click.argument("out", metavar="DIR")
@_work
def clean(out: str, work: str | None) -> None:
    """Delete a build's working files. The corpus stays, and the next change scans anew.

    \b
    Example:
      corpora clean out/demo
    """
    from humanize import naturalsize

    click.echo(f"Freed {naturalsize(corpora.clear_working_files(out, work=work))}.")
