"""The commands that answer for a corpus's documents."""

from typing import TYPE_CHECKING, Any

import click

import corpora
from corpora.cli.options import as_json, workers
from corpora.errors import listing

if TYPE_CHECKING:
    from corpora.provenance.diff import Difference
    from corpora.provenance.explain import Explanation
    from corpora.provenance.withdraw import Withdrawal

_url = click.option("--url", help="Its URL.")
_text = click.option("--text", metavar="FILE", help="A file with its text, or a passage of it.")
_CAUSES = 40


def _read(file: str | None) -> str | None:
    if file is None:
        return None
    from corpora.provenance.texts import given_text

    return given_text(file)


@click.command()
@click.argument("corpus", metavar="DIR")
@click.option(
    "--id", help="The document's id, the one that it had in its input, or its file's name."
)
@_url
@_text
@as_json
def explain(corpus: str, id: str | None, url: str | None, text: str | None, as_json: bool) -> None:
    """Tell whether a document is in a corpus, and why or why not; exit 1 if it is unknown.

    \b
    Example:
      corpora explain out/demo --text paragraph.txt
    """
    from corpora.cli import display

    result = corpora.explain_document(corpus, id=id, url=url, text=_read(text))
    if as_json:
        display.print_json(result)
    else:
        for document in result.documents:
            _print_story(document)
        if result.matches != len(result.documents) or not result.matches:
            click.echo(
                f"{result.matches or 'No'} documents match. {' '.join(result.notes)}".strip()
            )
    raise SystemExit(0 if result.matches else 1)


@click.command()
@click.argument("recipe")
@click.option("--id", help="The document's id, or the one that it had in its input.")
@_url
@click.option("--domain", help="A domain, with its subdomains.")
@click.option("--isbn", help="A book's ISBN.")
@_text
@click.option("--note", help="Who asked, or a ticket's number. It is stored as written.")
@click.option("--quotations/--no-quotations", default=True, help="Also documents that quote it.")
@click.option("--dry-run", is_flag=True, help="Tell what it would take out, and record nothing.")
@click.option("--search", multiple=True, metavar="DIR", help="Look here too for corpora and runs.")
@workers
@as_json
def withdraw(recipe: str, text: str | None, as_json: bool, **options: Any) -> None:
    """Keep a document, its near-copies and its quotations out of every later build.

    \b
    Example:
      corpora withdraw recipe.yaml --isbn 978-88-04-66823-7 --note "Publisher, 4 May"
      corpora build recipe.yaml --out out/corpus
    """
    from corpora.cli import display

    with display.progress() as progress:
        result = corpora.withdraw(recipe, text=_read(text), progress=progress, **options)
    if as_json:
        display.print_json(result)
    else:
        _print_withdrawal(result, options["dry_run"])


@click.command()
@click.argument("before", metavar="DIR")
@click.argument("after", metavar="DIR")
@as_json
def diff(before: str, after: str, as_json: bool) -> None:
    """Show what the second corpus gained and lost, and the changes behind it.

    \b
    Example:
      corpora diff out/january out/february
    """
    from corpora.cli import display

    (display.print_json if as_json else _print_difference)(corpora.diff_corpora(before, after))


@click.command()
@click.argument("corpus", metavar="DIR")
@click.option("--out", metavar="DIR", help="A new folder.  [default: DIR-export]")
@as_json
def export(corpus: str, out: str | None, as_json: bool) -> None:
    """Copy what may be shared: the text of sources with `share: true`, and the whole ledger.

    \b
    Example:
      corpora export out/demo --out out/demo-public
    """
    from corpora.cli import display

    result = corpora.export_corpus(corpus, out)
    if as_json:
        display.print_json(result)
        return
    lines = [f"Wrote {result.path}, with the text of {result.documents:,} documents."]
    lines += [f"Shared: {listing(result.shared)}"] * bool(result.shared)
    lines += [f"In the ledger alone: {listing(result.closed)}"] * bool(result.closed)
    click.echo("\n".join([*lines, *result.notes]))


def _place(row: dict[str, Any]) -> str:
    return f"{row['source']}, {row['source_file']}, row {row['source_row']}"


def _print_story(story: "Explanation") -> None:
    from corpora.cli.display import print_table, printable
    from corpora.provenance.decisions import MEANINGS

    row = story.ledger
    cause = MEANINGS.get(row["reason"] or row["outcome"], row["reason"])
    facts = {
        "from": _place(row),
        **{
            name: row[name]
            for name in ("source_id", "url", "license", "section", "tokens", "repeats", "shard")
        },
        **story.fields,
        "has": story.match and f"{story.match:.0%} of the passage",
    }
    if other := story.survivor:
        facts["survivor"] = f"{other['id']} ({_place(other)}), which is {other['outcome']}"
    lines = [f"{row['id']} is {row['outcome']}: {cause}."]
    lines += [f"  {name:10} {value}" for name, value in facts.items() if value]
    lines += [
        f"  duplicate  {d['id']} ({_place(d)}) {d['detail'] or 'exact'}" for d in story.duplicates
    ]
    if more := story.duplicate_count - len(story.duplicates):
        lines.append(f"  and {more:,} more duplicates")
    click.echo("\n".join([*map(printable, lines), ""]))
    rows = [
        [
            d.step,
            "passed" if d.passed else "stopped",
            d.detail or "",
            *("" if n is None else f"{n:.10g}" for n in (d.value, d.threshold)),
        ]
        for d in story.decisions
    ]
    print_table(["decision", "", "", "value", "threshold"], rows, labels=3)
    click.echo()


def _print_withdrawal(result: "Withdrawal", dry_run: bool) -> None:
    verb = "Would record" if dry_run else "Recorded" if result.is_new else "Already recorded:"
    click.echo(f"{verb} {result.request} in {result.list}.")
    if not result.documents and not result.corpora:
        click.echo("No document was found that matches it. Later builds keep out any that does.")
    for holder in result.corpora:
        remedy = "Export it anew" if holder.is_export else "Build it again"
        click.echo(
            f"{holder.path} has such documents: {holder.documents:,}, and {holder.quoting:,} "
            f"quoting them; {holder.selected:,} selected. {remedy} to take them out."
        )
    for note in result.notes:
        click.echo(note)
    for run in result.runs:
        doubt = "may have been trained on it: its corpus is not here, or was built again since"
        click.echo(f"{run.path} {'was trained on it' if run.certain else doubt}.")
    if not result.runs:
        click.echo("No run found was trained on it.")
    click.echo(f"Looked for corpora and runs under {listing(map(str, result.searched))}.")


def _print_difference(result: "Difference") -> None:
    from corpora.cli.display import print_table, printable

    for title, changes in (("section", result.sections), ("source", result.sources)):
        rows = [
            [
                c.name,
                f"+{c.gained:,}",
                f"-{c.lost:,}",
                f"+{c.gained_tokens:,}",
                f"-{c.lost_tokens:,}",
                f"{c.tokens_before:,}",
                f"{c.tokens_after:,}",
            ]
            for c in changes
        ]
        print_table([title, "documents", "", "tokens", "", "before", "after"], rows)
        click.echo()
    if any(
        c.tokens_before + c.gained_tokens - c.lost_tokens != c.tokens_after for c in result.sections
    ):
        click.echo(
            "The rest of the change is in documents that both have, whose tokens or repeats differ."
        )
    for title, fates in (
        ("The lost are now", result.lost_as),
        ("The gained were", result.gained_from),
    ):
        if fates:
            click.echo(f"{title}: {listing(f'{fate} ({n:,})' for fate, n in fates.items())}")
    for title, causes in (("Recipe", result.recipe), ("Inputs", result.inputs)):
        for cause in causes[:_CAUSES]:
            was, now = ("absent" if v is None else v for v in (cause.before, cause.after))
            click.echo(printable(f"{title}: {cause.key}: {was} -> {now}"))
        if len(causes) > _CAUSES:
            click.echo(f"{title}: {len(causes) - _CAUSES:,} more changes; --json has them all.")
    if result.same:
        click.echo("The two corpora have the same content.")
