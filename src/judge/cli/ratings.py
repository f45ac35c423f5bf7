"""`corpora judge`, `corpora sheet` and `corpora compare`."""

from typing import Any

import click

import judge
from corpora.cli.options import as_json
from judge.cli.options import needs, show, validated, warn
from judge.cli.slurm import slurm_file, submit_from_file

texts = click.argument("texts", metavar="TEXTS...", nargs=-1, required=True)
rubrics = click.option(
    "--rubrics",
    multiple=True,
    help="it, en, a folder or a file.  [default: by the texts' language]",
)


@click.command("judge")
@texts
@click.option("--out", required=True, metavar="FILE", help="The table of ratings. A rerun resumes.")
@click.option("--gguf", metavar="FILE", help="A judge to run here.")
@click.option("--url", help="An OpenAI-compatible server, such as http://127.0.0.1:8080/v1.")
@click.option("--model", help="The server's name for its model.")
@click.option("--key-variable", metavar="NAME", help="The environment variable with its API key.")
@click.option("--name", help="What tables call the judge.")
@click.option("--corpus", metavar="DIR", help="Test the judge on this corpus's held-out text.")
@rubrics
@click.option("--concurrency", type=int, help="Requests in flight.  [default: 4]")
@click.option("--requests-per-minute", type=float, help="The most to send.")
@click.option("--remote", is_flag=True, help="The loopback URL leads to another machine.")
@click.option("--context", type=int, help="A GGUF's longest prompt, in tokens.  [default: 4096]")
@click.option("--min-probability", type=float, help="On the five scores together.  [default: 0.1]")
@slurm_file
@as_json
@needs("judge")
def rate(
    texts: tuple[str, ...],
    out: str,
    corpus: str | None,
    rubrics: tuple[str, ...],
    slurm: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Have a language model rate texts for fluency, coherence and relevance.

    \b
    Example:
      corpora judge texts.jsonl --gguf llama-3.3-70b.gguf --corpus out/italiano --out ratings.jsonl
    """
    settings = validated(judge.Judge, **options)
    if slurm:
        return submit_from_file(slurm, out, as_json)
    from corpora.cli import display
    from judge.report import tables

    with display.progress() as progress:
        judged = judge.judge_texts(
            texts, [settings], out, corpus=corpus, rubrics=rubrics, progress=progress
        )
    scored = sum(rating["score"] is not None for rating in judged.ratings)
    if as_json:
        counts = {"scores": scored, "missing": len(judged.ratings) - scored}
        display.print_json(
            {"path": out, **counts, "checks": judged.checks, "unchecked": judged.unchecked}
        )
    else:
        show(tables.judged(judged.ratings), *[tables.checks(judged.checks)] * bool(judged.checks))
        warn(*(f"{name} was NOT CHECKED: {why}." for name, why in judged.unchecked.items()))
        if failed := [check.criterion for check in judged.checks if not check.passed]:
            warn(f"{settings.label} FAILED its check on {', '.join(failed)}. Ignore those ratings.")
        click.echo(f"Wrote {len(judged.ratings):,} ratings to {out}, {scored:,} with a score.")
    raise SystemExit(0 if scored else 1)


@click.group()
def sheet() -> None:
    """Have people rate texts, on a blinded spreadsheet.

    \b
    Example:
      corpora sheet export texts.jsonl --count 120 --out sheet.xlsx
      corpora sheet import anna.xlsx marco.csv --key sheet.key.jsonl --out people.csv
    """


@sheet.command("export")
@texts
@click.option("--out", required=True, metavar="FILE", help="The sheet: .xlsx or .csv.")
@click.option("--count", type=click.IntRange(1), help="Texts on the sheet.  [default: all]")
@rubrics
@click.option("--seed", type=int, default=0, help="Decides the choice and the order.")
@needs("stats")
def export_sheet(texts: tuple[str, ...], out: str, **options: Any) -> None:
    """Write a shuffled sheet that names no model, and its key.

    \b
    Example:
      corpora sheet export texts.jsonl --count 120 --out sheet.xlsx
    """
    key = judge.export_sheet(texts, out, **options)
    click.echo(f"Give each rater a copy of {out}. Keep {key} from them; the import needs it.")


@sheet.command("import")
@click.argument("sheets", metavar="SHEET...", nargs=-1, required=True)
@click.option("--key", required=True, metavar="FILE", help="The key that the export wrote.")
@click.option("--out", required=True, metavar="FILE", help="The table of ratings.")
@needs("stats")
def import_sheets(sheets: tuple[str, ...], key: str, out: str) -> None:
    """Turn filled sheets into ratings. A rater is named by the file, or as NAME=SHEET.

    \b
    Example:
      corpora sheet import anna.xlsx marco=sheet-2.csv --key sheet.key.jsonl --out people.csv
    """
    ratings = judge.import_sheets(sheets, key, out)
    missing = sum(rating["score"] is None for rating in ratings)
    click.echo(f"Wrote {len(ratings):,} ratings to {out}; {missing:,} were left empty.")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--report", metavar="FILE", help="Write an HTML page too.")
@as_json
@needs("stats")
def compare(files: tuple[str, ...], report: str | None, as_json: bool) -> None:
    """Compare models by their ratings, and raters with each other.

    \b
    Example:
      corpora compare ratings.jsonl people.csv --report ratings.html
    """
    from corpora.cli.display import print_json
    from corpora.tables import writable
    from judge.report import tables

    comparison = judge.compare_ratings(files)
    if report:
        from judge.report.page import write_report
        from judge.study.findings import Findings

        write_report(writable(report, [".html"]), Findings("Ratings", ratings=comparison))
    if as_json:
        print_json(comparison)
    else:
        show(*tables.ratings(comparison))
        warn(*tables.doubts(comparison))
