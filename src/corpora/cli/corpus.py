"""The commands that make a corpus."""

import click

import corpora

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
workers = click.option(
    "--workers", type=click.IntRange(1), help="Processes to use.  [default: all cores]"
)
# A job's script sets it.
slurm_nodes = click.option("--slurm-nodes", type=int, envvar="CORPORA_SLURM_NODES", hidden=True)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--out", metavar="FILE", help="The recipe's file.  [default: DIR/recipe.yaml]")
@click.option("--language", metavar="CODE", help="The corpus's language.  [default: the files']")
@as_json
def init(folder: str, out: str | None, language: str | None, as_json: bool) -> None:
    """Look at a folder of sources, and write a commented recipe for it.

    \b
    Example:
      corpora init delivery/
      corpora build delivery/recipe.yaml --out out/corpus
    """
    from corpora.cli import display

    draft = corpora.init_recipe(folder, out, language=language)
    if as_json:
        display.print_json(draft)
        return
    rows = [[s.name, s.section, s.kind, f"{s.files:,}"] for s in draft.sources]
    display.print_table(["source", "section", "kind", "files"], rows, labels=3)
    click.echo("\n".join(["", *draft.notes]))
    click.echo(
        f"Wrote {draft.path}. Read it, then run: corpora build {draft.path} --out out/corpus"
    )


@click.command()
@click.argument("recipe")
@click.option("--out", required=True, metavar="DIR", help="The corpus's folder.")
@workers
@click.option(
    "--executor", type=click.Choice(["local"]), default="local", help="Where the stages run."
)
@as_json
def build(recipe: str, out: str, workers: int | None, executor: str, as_json: bool) -> None:
    """Build a corpus from a recipe, or resume it, or update it.

    \b
    Example:
      corpora build pipelines/demo.yaml --out out/demo --workers 4
    """
    from corpora.cli import display

    with display.progress() as progress:
        built = corpora.build_corpus(recipe, out, workers=workers, progress=progress)
    if as_json:
        display.print_json({"path": out, "up_to_date": built.up_to_date, "summary": built.summary})
        return
    display.print_summary(built.summary)
    click.echo(f"{out} is up to date; nothing to do." if built.up_to_date else f"Built {out}.")
