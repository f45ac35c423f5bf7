"""The commands that measure a corpus: before it is built, and after."""

from typing import TYPE_CHECKING

import click

import corpora
from corpora.cli.options import as_json, workers

if TYPE_CHECKING:
    from corpora.audit.foreign import Distance
    from corpora.audit.profile import Profile
    from corpora.audit.run import Audit
    from corpora.plan.run import Plan


@click.command()
@click.argument("recipe")
@workers
@as_json
def plan(recipe: str, workers: int | None, as_json: bool) -> None:
    """Estimate a build from a sample: supply, size, time, memory and disk.

    \b
    Example:
      corpora plan pipelines/demo.yaml
    """
    from corpora.cli import display

    with display.progress() as progress:
        result = corpora.plan_corpus(recipe, workers=workers, progress=progress)
    (display.print_json if as_json else _print_plan)(result)


@click.command()
@click.argument("corpus", metavar="DIR")
@click.option("--recount", is_flag=True, help="Tokenise every document again.")
@click.option("--checksums/--no-checksums", default=True, help="Verify each file's SHA-256.")
@click.option("--labels", multiple=True, metavar="SHEET", help="Its pages, labelled by you.")
@click.option("--reference", metavar="PATH", help="A corpus or any text to compare it with.")
@click.option("--design", metavar="D", help="For any data set: coris, or press=60,fiction=40.")
@click.option("--classifier", metavar="MODEL", help="With --design: what sorts its documents.")
@click.option("--text", default="text", metavar="FIELD", help="With --design: the text's field.")
@click.option("--section", default="section", metavar="FIELD", help="In place of --classifier.")
@click.option("--tolerance", default=0.1, metavar="POINTS", help="With --design.  [default: 0.1]")
@as_json
def audit(
    corpus: str,
    recount: bool,
    checksums: bool,
    labels: tuple[str],
    reference: str | None,
    design: str | None,
    classifier: str | None,
    text: str,
    section: str,
    tolerance: float,
    as_json: bool,
) -> None:
    """Check a corpus's shares and integrity, and write its report; exit 1 on a breach.

    With --design, tell how far any Parquet or JSON Lines data set is from a design.

    \b
    Example:
      corpora audit out/demo --recount
      corpora audit crawl/ --design coris --classifier sections.bin
    """
    from corpora.cli import display

    if design:
        if labels or reference or recount:
            raise click.UsageError("--labels, --reference and --recount do not go with --design.")
        fields = {"text": text, "section": section}
        distance = corpora.audit_dataset(
            corpus, _design(design), classifier=classifier, tolerance=tolerance, **fields
        )
        (display.print_json if as_json else _print_distance)(distance)
        raise SystemExit(0 if distance.passed else 1)
    if classifier:
        raise click.UsageError("--classifier needs --design.")
    result = corpora.audit_corpus(
        corpus, checksums=checksums, recount=recount, labels=labels, reference=reference
    )
    (display.print_json if as_json else _print_audit)(result)
    raise SystemExit(0 if result.passed else 1)


def _design(given: str) -> "str | dict[str, str]":
    pairs = [part.replace(":", "=").partition("=") for part in given.strip("{} ").split(",")]
    return {name.strip(): share.strip() for name, _, share in pairs} if pairs[0][1] else given


def _print_audit(audit: "Audit") -> None:
    from corpora.cli.display import print_summary

    print_summary(audit.summary)
    if audit.profile:
        _print_profile(audit.profile)
    click.echo()
    for check in audit.checks:
        verdict = click.style("FAILED", "red") if check.breaches else click.style("ok    ", "green")
        click.echo(f"{verdict} {check.name}")
        for breach in check.breaches:
            click.echo(f"         {breach}")
    if audit.report:
        click.echo(f"Wrote {audit.report}.")
    remedy = "Audit failed. Running the build again restores the corpus."
    click.echo("Audit passed." if audit.passed else remedy)


def _print_profile(profile: "Profile") -> None:
    from corpora.cli.display import print_table, printable

    click.echo()
    variety = profile.makeup.variety
    numbers = [
        (v.effective_documents, v.effective_sources, v.effective_authors, v.effective_domains)
        for v in variety
    ]
    rows = [
        [
            v.section,
            " ".join(profile.key_words.get(v.section, [])[:5]),
            *(f"{n:,}" if n else "" for n in own),
        ]
        for v, own in zip(variety, numbers, strict=True)
    ]
    print_table(
        ["section", "key words", "effective: documents", "sources", "authors", "domains"],
        rows,
        labels=2,
    )
    for flag in (flag for v in variety for flag in v.flags):
        click.echo(printable(f"Flagged: {flag}"))
    if profile.likeness:
        click.echo()
        rows = [
            [
                x.section,
                x.against,
                *(f"{n:.3f}" for n in (x.distance, x.within_corpus, x.within_reference)),
                f"{x.ratio:.1f}",
            ]
            for x in profile.likeness
        ]
        print_table(
            ["section", "against", "distance", "own halves", "its halves", "ratio"], rows, labels=2
        )
    if profile.predicted:
        click.echo()
        rows = [
            [
                p.section,
                ""
                if not p.predicted
                else f"{p.labelled_pages} labelled"
                if p.verified
                else "unverified",
                f"{p.share:.2f}%",
                f"{p.predicted:.2f}%",
                "" if p.corrected is None else f"{p.corrected:.1f}% ({p.low:.1f} to {p.high:.1f})",
            ]
            for p in profile.predicted
        ]
        print_table(["section", "", "share", "predicted", "corrected, 95%"], rows, labels=2)
        if not all(p.verified for p in profile.predicted):
            click.echo(
                "To verify: `corpora sections sample DIR --out SHEET`, label it, and pass --labels."
            )


def _print_distance(result: "Distance") -> None:
    from humanize import naturalsize

    from corpora.cli.display import print_table

    rows = [
        [
            s.section,
            f"{s.documents:,}",
            naturalsize(s.bytes),
            f"{s.share:.2f}%",
            f"{s.target:.2f}%",
            f"{s.share - s.target:+.2f}",
        ]
        for s in result.sections
    ]
    print_table(["section", "documents", "text", "share", "target", "gap"], rows)
    click.echo(
        f"\n{result.distance:.1f}% of the sorted text would have to change section. A balanced "
        f"subset could use {result.usable:.1f}% of all text, limited by {result.limited_by}. "
        f"{result.unsorted:.1f}% got no section."
    )
    click.echo(" ".join(result.notes))


def _print_plan(plan: "Plan") -> None:
    from humanize import naturaldelta, naturalsize

    from corpora.cli.display import print_table, printable

    for rejection in plan.rejections:
        click.echo(f"{rejection.reason} would reject {rejection.share:.2f}% of the text, such as:")
        for example in rejection.examples:
            click.echo(
                printable("  {source} ({detail}): {text}".format_map(example).replace(" ()", ""))
            )
    rows = [
        [
            s.section,
            *(f"{n:,}" for n in (s.tokens.estimate, s.tokens.low, s.tokens.high)),
            f"{s.share:g}%" if s.share else "",
            f"{s.needed:,}" if s.needed else "",
        ]
        for s in plan.sections
    ]
    click.echo()
    print_table(["section", "supply, tokens", "low", "high", "target", "needed"], rows)
    size, limit = plan.feasible, f", limited by {plan.limited_by}" if plan.limited_by else ""
    click.echo(
        f"\nLargest corpus: {size.estimate:,} tokens ({size.low:,} to {size.high:,}){limit}.\n"
        f"Expect {naturaldelta(max(plan.seconds, 2))} with {plan.workers} "
        f"worker{'s' * (plan.workers > 1)}, "
        f"{naturalsize(plan.memory_bytes)} of memory, {naturalsize(plan.corpus_bytes)} for the "
        f"corpus and {naturalsize(plan.work_bytes)} of working files.\n"
        f"Read {naturalsize(plan.bytes_read)} of {naturalsize(plan.input_bytes)} "
        f"({plan.bytes_read / plan.input_bytes:.1%}), of about {plan.documents:,} documents."
    )
    for note in plan.notes:
        click.echo(note)
