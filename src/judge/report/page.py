"""One HTML page that needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from corpora.disk import write_whole
from judge.report import plots, tables
from judge.study.findings import Findings
from judge.writing.texts import Text

_SAMPLE_TASKS = 6


def write_report(
    path: Path,
    findings: Findings,
    metrics: dict[str, list[list[dict[str, Any]]]] | None = None,
    texts: Sequence[Text] = (),
) -> None:
    """The parts that `findings` has. `metrics` is each arm's and seed's metrics.jsonl."""
    parts: dict[str, list[Any]] = {}
    if findings.checks:
        parts["The judges' check"] = [tables.checks(findings.checks)]
    if findings.bits:
        parts["Held-out text"] = [
            plots.bits_differences(findings.bits),
            *tables.bits(findings.bits),
        ]
    if ratings := findings.ratings:
        raters = dict.fromkeys(mean.rater for mean in ratings.means)
        parts["Ratings"] = [
            *(plots.mean_ratings(ratings, r) for r in raters),
            *tables.ratings(ratings),
        ]
    if findings.benchmarks:
        parts["Benchmarks"] = [tables.benchmarks(findings.benchmarks)]
    if findings.benchmark_contrasts:
        first = next(iter(findings.arms))
        parts["Benchmarks"].append(
            tables.benchmark_differences(findings.benchmark_contrasts, first)
        )
    if findings.arms:
        facts = tables.Table(
            "Every run", ["", ""], list(map(list, findings.training.items())), labels=2
        )
        parts["Corpora and training"] = [tables.corpora(findings.arms), facts]
    if metrics:
        curves = {arm: list(map(_curve, seeds)) for arm, seeds in metrics.items()}
        caption = (
            "A line for each seed: the plain mean over sections, where the tables weigh them. "
            "Points are of a sample of held-out text; the last, by default, of a larger one."
        )
        parts["Learning curves"] = [
            plots.learning_curves(curves),
            tables.Table("", [], [], caption),
        ]

    warnings = tables.doubts(ratings) if ratings else []
    warnings += [
        f"{judge} could not be checked: {why}." for judge, why in findings.unchecked.items()
    ]
    environment = Environment(
        loader=PackageLoader("judge", "report"), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html").render(
        findings=findings,
        warnings=warnings + findings.cautions,
        parts=parts,
        samples=_samples(texts),
    )
    write_whole(path, page)


def _curve(rows: list[dict[str, Any]]) -> list[tuple[float, float]]:
    """A run's overall figure weighs sections by its own arm's shares, so it would not compare."""
    return [
        (row["tokens"], fmean(figures["bits_per_byte"] for figures in row["sections"].values()))
        for row in rows
        if "sections" in row
    ]


def _samples(texts: Sequence[Text]) -> list[list[Text]]:
    """Each model's first text for some tasks, evenly spread; none is picked for its quality."""
    firsts: dict[str, dict[str, Text]] = {}
    for text in texts:
        firsts.setdefault(text.task, {}).setdefault(text.model, text)
    stride = max(len(firsts) // _SAMPLE_TASKS, 1)
    return [list(own.values()) for own in list(firsts.values())[::stride][:_SAMPLE_TASKS]]
