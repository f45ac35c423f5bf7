"""Each result as a table of text, which the terminal and the page both show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from judge.stats.clustered import SIGNIFICANCE, Estimate

if TYPE_CHECKING:
    from corpora.audit.summary import Summary
    from judge.raters.check import Check
    from judge.stats.compare import Comparison, Difference
    from judge.study.bits import BitsRow
    from judge.study.findings import Contrast

_STAR = "* holds after Holm's correction"


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    labels: int = 1
    """How many columns at the left hold names and not figures."""


def _number(value: float | None, form: str = ".2f") -> str:
    return "–" if value is None else format(value, form)


def _p(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _number(value, ".3f")


def _span(found: Estimate | None, form: str) -> str:
    if found is None or found.low is None:
        return _number(found.value if found else None, form)
    return (
        f"{found.value:{form}} [{found.low:{form}}, {found.high:{form}}]" + " *" * found.significant
    )


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def benchmarks(scores: Sequence[dict[str, Any]]) -> Table:
    models, cells = _distinct(score["model"] for score in scores), defaultdict(list)
    for score in scores:
        cells[score["task"], score["metric"]].append(score)

    def cell(own: list[dict[str, Any]]) -> str:
        scale = 100 if own[0]["metric"].startswith(("acc", "exact_match")) else 1
        errors = [score["standard_error"] for score in own]
        error = "" if None in errors else f" ± {scale * fmean(errors):.1f}"
        return f"{scale * fmean(score['value'] for score in own):.{1 if scale > 1 else 3}f}{error}"

    rows = [
        [
            task,
            metric,
            f"{own[0]['questions']:,}",
            _number(own[0]["chance"] and 100 * own[0]["chance"], ".1f"),
        ]
        + [cell([score for score in own if score["model"] == model]) for model in models]
        for (task, metric), own in cells.items()
    ]
    note = "Accuracies are in percent, ± the standard error over questions."
    note += " Seeds are averaged." * any(score["seed"] is not None for score in scores)
    return Table("Benchmarks", ["task", "metric", "questions", "chance", *models], rows, note, 2)


def benchmark_differences(contrasts: Sequence["Contrast"], first: str) -> Table:
    others = _distinct(contrast.other for contrast in contrasts)
    found = {(c.task, c.other): _span(c.difference.scaled(100), "+.1f") for c in contrasts}
    rows = [[t, *(found[t, o] for o in others)] for t in _distinct(c.task for c in contrasts)]
    note = f"Above zero, {first} is better. 95% intervals over questions and seeds; {_STAR}."
    return Table(
        "Differences in accuracy, in points",
        ["task", *(f"{first} − {o}" for o in others)],
        rows,
        note,
    )


def checks(found: Sequence["Check"]) -> Table:
    rows = [
        [
            c.rater,
            c.criterion,
            c.against,
            f"{c.wins} of {c.pairs}",
            str(c.ties),
            str(c.missing),
            _p(c.p),
            "passed" if c.passed else "FAILED",
        ]
        for c in found
    ]
    headers = [
        "judge",
        "criterion",
        "real text against",
        "real text won",
        "ties",
        "missing",
        "p",
        "result",
    ]
    note = (
        "A judge passes if the real text wins 70% of the pairs, and a sign test gives p under 0.05."
    )
    return Table("Can the judges tell real text from spoilt?", headers, rows, note, 3)


def judged(ratings: Sequence[dict[str, Any]]) -> Table:
    outcomes = defaultdict[str, Counter[str]](Counter)
    for rating in ratings:
        outcomes[rating["rater"]][rating["method"] or rating["missing"]] += 1
    kinds = ["weighted", "stated", "blocked", "too_long", "unparsable"]
    rows = [[rater, *(f"{counts[kind]:,}" for kind in kinds)] for rater, counts in outcomes.items()]
    note = "Blocked, too long and unparsable answers have no score."
    return Table("Answers", ["judge", *kinds], rows, note)


def doubts(comparison: "Comparison") -> list[str]:
    warnings = {
        "failed": "FAILED its check on {}: it did not tell real text from spoilt.",
        "unchecked": "was NOT CHECKED on {}: nothing shows that it can tell real text from spoilt.",
    }
    return [
        f"{rater} {warning.format(', '.join(criteria))}"
        for rater, states in comparison.doubts.items()
        for state, warning in warnings.items()
        if (criteria := [criterion for criterion in states if states[criterion] == state])
    ]


def ratings(comparison: "Comparison") -> list[Table]:
    """For each rater the means, the paper's grid and our tests; then the raters' agreement."""
    tables = []
    for rater in _distinct(mean.rater for mean in comparison.means):
        tables.append(_means(comparison, rater))
        if differences := [d for d in comparison.differences if d.rater == rater]:
            tables += [_clustered(differences, rater), _grid(differences, rater)]
    return tables + ([_agreement(comparison)] if comparison.correlations else [])


def _means(comparison: "Comparison", rater: str) -> Table:
    means = [mean for mean in comparison.means if mean.rater == rater]
    criteria = _distinct(mean.criterion for mean in means)
    rows = []
    for model in _distinct(mean.model for mean in means):
        own = {mean.criterion: mean for mean in means if mean.model == model}
        cells = [
            f"{_number(own[c].mean)} ± {_number(own[c].sd)}" if c in own else "–" for c in criteria
        ]
        counts = (sum(getattr(mean, key) for mean in own.values()) for key in ("texts", "missing"))
        rows.append([model, *cells, *(f"{count:,}" for count in counts)])
    return Table(
        f"{rater}: mean ± standard deviation", ["model", *criteria, "scores", "missing"], rows
    )


def _clustered(differences: list["Difference"], rater: str) -> Table:
    rows = [
        [
            f"{d.first} − {d.second}",
            d.criterion,
            _span(d.clustered, "+.2f"),
            _span(d.effect_size, "+.2f"),
            str(d.prompts),
            _p(d.t_test_p),
            _p(d.clustered.p if d.clustered else None),
            _p(d.clustered.p_holm if d.clustered else None),
        ]
        for d in differences
    ]
    headers = [
        "models",
        "criterion",
        "points",
        "effect size",
        "prompts",
        "t-test p",
        "clustered p",
        "Holm p",
    ]
    note = f"95% intervals over prompts and seeds; {_STAR}."
    return Table(f"{rater}: differences", headers, rows, note, 2)


def _grid(differences: list["Difference"], rater: str) -> Table:
    def mark(d: "Difference") -> str:
        arrow = "=" if not d.t else "←" if d.t > 0 else "↑"
        return (
            arrow + d.criterion[:3] + "*" * (d.t_test_p is not None and d.t_test_p < SIGNIFICANCE)
        )

    seconds = _distinct(d.second for d in differences)
    rows = [
        [
            first,
            *(
                " ".join(mark(d) for d in differences if (d.first, d.second) == (first, s))
                for s in seconds
            ),
        ]
        for first in _distinct(d.first for d in differences)
    ]
    note = "Arrows point to the better model; * is p < 0.05. This test ignores prompts and seeds."
    return Table(f"{rater}: the paper's t-tests", ["", *seconds], rows, note)


def _agreement(comparison: "Comparison") -> Table:
    criteria, pairs = list(comparison.alpha), defaultdict[str, dict[str, str]](dict)
    for c in comparison.correlations:
        pairs[f"Spearman: {c.first}, {c.second}"][c.criterion] = (
            f"{_number(c.spearman)} (n = {c.texts:,})"
        )
    rows = [
        [pair, *(own.get(criterion, "–") for criterion in criteria)] for pair, own in pairs.items()
    ]
    rows.append(["Krippendorff's alpha, all raters", *map(_number, comparison.alpha.values())])
    return Table("Agreement between raters", ["", *criteria], rows)


def bits(rows: Sequence["BitsRow"]) -> list[Table]:
    first, *others = models = _distinct(name for row in rows for name in row.bits_per_byte)
    levels = [
        [row.part, f"{row.documents:,}", *(_span(row.bits_per_byte.get(m), ".3f") for m in models)]
        for row in rows
    ]
    digits = max((found.decimals(3) for found in rows[0].differences.values()), default=3)
    gaps = [
        [row.part, *(_span(row.differences.get(m), f"+.{digits}f") for m in others)] for row in rows
    ]
    note = f"Below zero, {first} is better; {_STAR} within the row."
    return [
        Table(
            "Bits per byte",
            ["text", "documents", *models],
            levels,
            "Lower is better. 95% intervals over documents and seeds.",
        ),
        Table(
            "Differences in bits per byte",
            ["text", *(f"{first} − {m}" for m in others)],
            gaps,
            note,
        ),
    ]


def corpora(arms: dict[str, "Summary"]) -> Table:
    shares = {
        name: {s.section: s.share for s in arm.sections if s.tokens} for name, arm in arms.items()
    }
    sections = _distinct(section for own in shares.values() for section in own)
    rows = [
        [section, *(f"{own.get(section, 0):.1f}%" for own in shares.values())]
        for section in sections
    ]
    rows.append(["tokens", *(f"{arm.tokens:,}" for arm in arms.values())])
    rows.append(["unique tokens", *(f"{arm.unique_tokens:,}" for arm in arms.values())])
    rows.append(["fingerprint", *(arm.fingerprint[:12] for arm in arms.values())])
    return Table("What each arm was trained on", ["", *arms], rows)
