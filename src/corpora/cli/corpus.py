"""The commands that make and check a corpus."""

import click

import corpora

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
# A job's script sets it.
slurm_nodes = click.option("--slurm-nodes", type=int, envvar="CORPORA_SLURM_NODES", hidden=True)


@click.command()
@click.argument("recipe")
@click.option("--out", required=True, metavar="DIR", help="The corpus's folder.")
@click.option("--workers", type=click.IntRange(1), help="Processes to use.  [default: all cores]")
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


@click.command()
@click.argument("corpus", metavar="DIR")
@click.option("--recount", is_flag=True, help="Tokenise every document again.")
@click.option("--checksums/--no-checksums", default=True, help="Verify each file's SHA-256.")
@as_json
def audit(corpus: str, recount: bool, checksums: bool, as_json: bool) -> None:
    """Check a corpus's shares and integrity; exit 1 on a breach.

    \b
    Example:
      corpora audit out/demo --recount
    """
    from corpora.cli import display

    result = corpora.audit_corpus(corpus, checksums=checksums, recount=recount)
    if as_json:
        display.print_json(result)
    else:
        display.print_summary(result.summary)
        display.print_checks(result)
    raise SystemExit(0 if result.passed else 1)
