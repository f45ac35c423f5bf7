"""The commands of the section classifier."""

from typing import TYPE_CHECKING

import click

import corpora
from corpora.cli.options import as_json, workers

if TYPE_CHECKING:
    from corpora.sections.scores import Evaluation

_labels = click.option(
    "--labels", multiple=True, metavar="SHEET", help="Pages from `sections sample`, labelled."
)


@click.group()
def sections() -> None:
    """Train and test the classifier that sorts web pages into sections.

    \b
    Example:
      corpora sections train recipe.yaml --out sections.bin
      corpora sections evaluate sections.bin recipe.yaml
    """


@sections.command()
@click.argument("recipe")
@click.option("--out", required=True, metavar="MODEL", help="The model's file.")
@_labels
@workers
@as_json
def train(recipe: str, out: str, labels: tuple[str], workers: int | None, as_json: bool) -> None:
    """Learn a classifier from a recipe's labelled sources.

    \b
    Example:
      corpora sections train recipe.yaml --out sections.bin --labels pages.csv
    """
    from corpora.cli import display

    with display.progress() as progress:
        card = corpora.train_sections(
            recipe, out, labels=labels, workers=workers, progress=progress
        )
    if as_json:
        display.print_json({"path": out, "sections": card.sections, "examples": card.examples})
        return
    display.print_table(["outlet", "pieces"], [[n, f"{k:,}"] for n, k in card.examples.items()])
    click.echo(f"\nWrote {out}, for {', '.join(card.sections)}.")
    click.echo(f"Test it with: corpora sections evaluate {out} {recipe}")


@sections.command()
@click.argument("model")
@click.argument("recipe")
@_labels
@workers
@as_json
def evaluate(
    model: str, recipe: str, labels: tuple[str], workers: int | None, as_json: bool
) -> None:
    """Measure a classifier with whole sources held out, or on labelled pages.

    \b
    Example:
      corpora sections evaluate sections.bin recipe.yaml
    """
    from corpora.cli import display

    with display.progress() as progress:
        result = corpora.evaluate_sections(
            model, recipe, labels=labels, workers=workers, progress=progress
        )
    (display.print_json if as_json else _print_evaluation)(result)


@sections.command()
@click.argument("origin", metavar="RECIPE_OR_CORPUS")
@click.option("--out", required=True, metavar="SHEET", help="A .csv, .xlsx or .jsonl file.")
@click.option("--count", default=300, show_default=True, type=click.IntRange(1, 100_000))
@workers
def sample(origin: str, out: str, count: int, workers: int | None) -> None:
    """Write a sheet of web pages for you to label.

    \b
    Example:
      corpora sections sample recipe.yaml --out pages.xlsx
    """
    from corpora.cli import display

    with display.progress() as progress:
        pages = corpora.sample_pages(origin, out, count=count, workers=workers, progress=progress)
    click.echo(
        f"Wrote {pages:,} pages to {out}. In the column `section`, write a section of the design "
        "or `other`; then pass the sheet as --labels."
    )


def _print_evaluation(result: "Evaluation") -> None:
    from corpora.cli.display import print_table

    scores = ((s, (s.precision, s.recall, s.f1)) for s in result.sections)
    rows = [[s.section, f"{s.documents:,}", *(f"{x:.2f}" for x in values)] for s, values in scores]
    print_table(["section", "documents", "precision", "recall", "F1"], rows)
    click.echo()
    rows = [[name, *(f"{n:,}" for n in row.values())] for name, row in result.confusion.items()]
    print_table(["true \\ predicted", *next(iter(result.confusion.values()))], rows)
    click.echo()
    rows = [
        [f"{b.confidence:.2f}", f"{b.accuracy:.2f}", f"{b.documents:,}"] for b in result.calibration
    ]
    print_table(["confidence", "accuracy", "documents"], rows, labels=0)
    click.echo()
    rows = [
        [o.outlet, o.taken_for, f"{o.documents:,}", f"{o.accuracy:.2f}"] for o in result.outlets
    ]
    print_table(["held out", "mostly taken for", "documents", "accuracy"], rows, labels=2)
    click.echo(
        f"\nMacro-F1 {result.macro_f1:.3f}; {result.macro_f1_by_outlet:.3f} with the same weight "
        f"for each outlet. Calibration error {result.calibration_error:.3f}."
    )
    precision = (
        f", and {result.confident_precision:.1%} of those are right" if result.coverage else ""
    )
    click.echo(f"{result.coverage:.1%} reach confidence {result.min_confidence:g}{precision}.")
    for note in result.notes:
        click.echo(note)
